/* A sample, with its type and its tasks looked up: what every analysis takes. */
#pragma once

#include "tools/model/model.h"

struct gv_event {
    uint64_t time;
    uint32_t cpu; /* or GV_NO_CPU */
    const struct gv_event_type *type;
    const struct gv_sample *sample; /* valid until the next event is asked for */
    struct gv_task *task;           /* who was running, or NULL if that is not known */

    /* However a switch was recorded, it looks like this. Either task may be NULL. */
    bool is_switch;
    enum gv_task_state state; /* of `task` */
    struct gv_task *next;
};

/* Follows each CPU, since a sample does not always say who was running. */
struct gv_resolver {
    struct gv_model *model;
    GV_VECTOR(struct gv_task *) running;
};

void gv_resolver_clear(struct gv_resolver *resolver);

/* Give it samples in time order. False when out of memory. */
bool gv_resolve(struct gv_resolver *resolver, const struct gv_sample *sample,
                struct gv_event *event);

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
