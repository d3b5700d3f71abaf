/* A typed event: a sample with its role and its tasks looked up. It is what every analysis takes.
 */
#pragma once

#include "protocol/sched_events.h"
#include "tools/model/model.h"

struct gv_event {
    uint64_t time;
    uint32_t cpu; /* or GV_NO_CPU */
    const struct gv_event_type *type;
    const struct gv_sample *sample; /* valid only while the event is being handled */
    struct gv_task *task;           /* who was running, or NULL if that is not known */

    /* However a switch was recorded, it looks like this. Either task may be NULL. */
    bool is_switch;
    enum gv_task_state state; /* of `task` */
    struct gv_task *next;

    enum gv_role role;       /* its type's, or GV_ROLE_OTHER if the record lacks its fields */
    enum gv_context context; /* of a wakeup; gv_event_context gives that of any tracepoint */
    struct gv_task *target;  /* the thread that a wakeup or a migration is about, or NULL */
};

enum gv_context gv_event_context(const struct gv_event *event);

/* A field's bytes, or its unsigned value. They are empty, and it is 0, if the event lacks it. */
struct gv_bytes gv_event_bytes(const struct gv_event *event, enum gv_field field);
uint64_t gv_event_number(const struct gv_event *event, enum gv_field field);

/* The task that it is listed under: the running one, or for a switch in alone, the one that comes.
 */
const struct gv_task *gv_event_subject(const struct gv_event *event);

/* The name that its subject had then. */
struct gv_comm {
    char text[GV_COMM_SIZE + 1];
};
struct gv_comm gv_event_comm(const struct gv_event *event);

/* The task that a tracepoint's field means by `tid`. */
struct gv_task *gv_model_raw_task(struct gv_model *model, int32_t tid, uint64_t time);

/* Makes events of samples. It follows each CPU, since a sample does not always say who was running.
 */
struct gv_resolver {
    struct gv_model *model;
    GV_VECTOR(struct gv_task *) running; /* by CPU, plus one */
};

void gv_resolver_clear(struct gv_resolver *resolver);
/* Give it samples in time order. The model infers from them what no record has said of a task. */
void gv_resolve(struct gv_resolver *resolver, const struct gv_sample *sample,
                struct gv_event *event);
