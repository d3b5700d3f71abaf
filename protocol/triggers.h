/* The capture options of the flight recorder. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/vector.h"
#include "protocol/capture.pb-c.h"

enum {
    GV_MAX_TRIGGERS = 64, /* a set of them is the bits of a word */
};

struct gv_trigger {
    Gv__Firing__Kind kind;
    const char *text;    /* as it was typed */
    const char *subject; /* a glob of markers, threads or spans, or a tracepoint */
    const char *filter;  /* of a tracepoint, or NULL */
    int32_t tid;         /* if not 0, this thread is meant, whatever its name */
    uint64_t limit;
};

static inline bool gv_trigger_is_on_threads(const struct gv_trigger *trigger)
{
    return trigger->kind == GV__FIRING__KIND__WAIT || trigger->kind == GV__FIRING__KIND__CYCLE;
}

struct gv_triggers {
    GV_VECTOR(struct gv_trigger) list;
    struct gv_arena arena;
};

void gv_triggers_clear(struct gv_triggers *triggers);
/* The set of those that watch threads. */
uint64_t gv_triggers_on_threads(const struct gv_triggers *triggers);

/* Setters for an option table: of a gv_triggers, and of a window's two times (uint64_t). The time
 * before is 0 for all that there is. */
int gv_set_trigger(void *field, const char *value, struct gv_error *error);
int gv_set_before(void *field, const char *value, struct gv_error *error);
int gv_set_after(void *field, const char *value, struct gv_error *error);
int gv_check_after(uint64_t after, struct gv_error *error);
