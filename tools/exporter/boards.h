/* The boards file: which boards to follow, and what to ask of each. docs/exporter.md has its keys.
 */
#pragma once

#include "tools/engine/source.h"
#include "tools/model/naming.h"

enum {
    GV_MOST_BOARDS = 1024,
    GV_MOST_THREADS = 32,
    GV_MOST_BUCKETS = 24,
    GV_MOST_LABELS = 16,
    /* For connecting, logging in and opening events. Nobody is here to give up by hand. */
    GV_BOARD_PATIENCE_MS = 20000,
};

struct gv_board_label {
    const char *name;
    const char *value;
};

/* Nothing here changes once the file is read, so any thread may look. */
struct gv_board {
    const char *name;
    const char *target;
    const char *key_file;            /* or NULL */
    uint64_t ask_every;              /* about its flight recorder; or 0 */
    bool one_link;                   /* all that its target can carry */
    int line;                        /* of its heading */
    GV_VECTOR(const char *) threads; /* globs */
    GV_VECTOR(const char *) spans;   /* globs */
    GV_VECTOR(uint64_t) buckets;     /* upper bounds, rising */
    GV_VECTOR(struct gv_board_label) labels;
    struct gv_options capture; /* the one that runs all the time */
    struct gv_options profile; /* but for its duration */
    struct gv_naming naming;   /* for its places */
    struct gv_arena arena;
};

static inline struct gv_source *gv_board_capture(const struct gv_board *board,
                                                 const struct gv_options *options, int wake_fd,
                                                 struct gv_error *error)
{
    struct gv_source_setup setup = {
        .name = board->target,
        .options = options,
        .places = &board->naming.places,
        .launch = {.key_file = board->key_file, .patience_ms = GV_BOARD_PATIENCE_MS},
        .wake_fd = wake_fd,
        .is_target = true,
    };
    return gv_source_new(&setup, error);
}

/* All zeroes is an empty list. */
struct gv_boards {
    GV_VECTOR(struct gv_board *) all;
    struct gv_arena arena;
};

/* Clear the list whatever the result. A mistake is named with its line. */
int gv_boards_read(struct gv_boards *boards, const char *path, struct gv_error *error);
void gv_boards_clear(struct gv_boards *boards);
