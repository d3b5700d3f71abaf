/* Whose events a capture takes: the board's, some processes' or a cgroup's. All of it may block. */
#pragma once

#include "daemon/perf/syscall.h"
#include "protocol/events.h"

struct gv_tids {
    GV_VECTOR(pid_t) list; /* sorted */
};

struct gv_scope {
    struct gv_tids roots; /* the processes that were named, or the command */
    /* Each root's folder in /proc, or -1. Unlike its id, that never passes to another process. */
    GV_VECTOR(int) folders;
    struct gv_tids older; /* the children that they had before, which are not followed */
    int cgroup;           /* a descriptor, or -1 */
};

void gv_tids_clear(struct gv_tids *tids);
bool gv_tids_has(const struct gv_tids *tids, pid_t tid);

/* `command` is followed unless it is 0. Clear the scope even if this fails. */
int gv_scope_init(struct gv_scope *scope, const struct gv_event_options *options, pid_t command,
                  struct gv_error *error);
void gv_scope_clear(struct gv_scope *scope);

/* Lists the threads of its processes, and of those that they have forked since. */
int gv_scope_threads(const struct gv_scope *scope, struct gv_tids *threads, struct gv_error *error);
/* Lists the processes that are in it now. False when out of memory. */
bool gv_scope_processes(const struct gv_scope *scope, struct gv_tids *processes);
/* Whether it had processes, and none is left. This does not block. */
bool gv_scope_gone(const struct gv_scope *scope);

/* Whether it is less than the whole board. */
static inline bool gv_scope_narrows(const struct gv_scope *scope)
{
    return scope->roots.list.count || scope->cgroup >= 0;
}
