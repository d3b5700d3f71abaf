/* Follows the perf-PID.map files in which runtimes name the code that they generate. */
#pragma once

#include <sys/types.h>

#include "daemon/names/errand.h"

struct gv_jit_process {
    pid_t pid;
    pid_t inner_pid; /* in its own PID namespace, which is the one in the file's name */
    uid_t owner;
    int folder; /* its /tmp, kept so that a file written at exit is found; or -1 */
    ino_t inode;
    off_t offset; /* of the first line that was not sent */
    size_t total; /* the bytes that were read */
};

/* Set `errand.owner`, and leave the rest zero. */
struct gv_jit_maps {
    struct gv_errand errand;
    GV_VECTOR(pid_t) newcomers;
    uint64_t next_poll;
    bool closing; /* the last poll is due */
    bool closed;  /* it has begun */

    /* The worker's, while it runs. */
    GV_VECTOR(struct gv_jit_process) processes;
    struct gv_buffer packed; /* a Names message */
    size_t unvisited;        /* the first so many processes have yet to be read in this pass */
    bool more;               /* the next job is due at once */
};

void gv_jit_maps_clear(struct gv_jit_maps *maps);
/* The process has executable memory that no file backs. */
void gv_jit_maps_watch(struct gv_jit_maps *maps, pid_t pid);
/* Has a worker look for new lines, if that is due. */
void gv_jit_maps_poll(struct gv_jit_maps *maps, bool last);
