/* The part of a capture that a report is about: --from, --to, --cpu, --pid and --comm. */
#pragma once

#include "common/args.h"
#include "tools/model/event.h"

struct gv_moment {
    bool given;
    bool relative; /* to the capture's start, for certain */
    uint64_t value;
};

/* A setter for an option table. */
int gv_set_moment(void *field, const char *value, struct gv_error *error);

/* All zeroes selects everything, once it is bound. */
struct gv_selection {
    struct gv_moment given_from;
    struct gv_moment given_to;
    struct gv_cpuset cpus; /* empty for all; so are the next two */
    GV_VECTOR(int32_t) pids;
    GV_VECTOR(const char *) comms; /* globs; borrowed */
    bool descendants;              /* of the processes in `pids` are selected too */
    bool by_last_name; /* a task's earlier names, as the one it inherited, do not count */

    uint64_t from; /* set by gv_selection_bind */
    uint64_t to;   /* the first moment after it */
};

/* A bound selection of a whole capture. */
extern const struct gv_selection gv_everything;

void gv_selection_clear(struct gv_selection *selection);
/* Fills `copy` with what the options gave. It is not bound. */
void gv_selection_copy(struct gv_selection *copy, const struct gv_selection *given);
struct gv_option_group gv_selection_group(struct gv_selection *selection);

/* A time before the capture began can only be an offset from its start, and is taken as one. */
int gv_selection_bind(struct gv_selection *selection, const struct gv_model *model,
                      struct gv_error *error);

static inline bool gv_selection_has_cpu(const struct gv_selection *selection, uint32_t cpu)
{
    return !selection->cpus.words.count || gv_cpuset_has(&selection->cpus, cpu);
}

/* Whether its time and its CPU are selected. */
static inline bool gv_selection_covers(const struct gv_selection *selection,
                                       const struct gv_event *event)
{
    return event->time >= selection->from && event->time < selection->to &&
           gv_selection_has_cpu(selection, event->cpu);
}

/* A task is selected by its process's or its own id, and by any name that it has had. */
bool gv_selection_has_task(const struct gv_selection *selection, const struct gv_task *task);
/* A switch is selected by either of its tasks. */
bool gv_selection_has_event(const struct gv_selection *selection, const struct gv_event *event);
bool gv_selection_has_gap(const struct gv_selection *selection, const struct gv_gap *gap);
