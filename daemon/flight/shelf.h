/*
 * The folder of saved snapshots. Only files named NUMBER-KIND.gav are ever listed, opened or
 * removed, and one has that name only once it is whole. Everything here blocks.
 */
#pragma once

#include <limits.h>

#include "common/arena.h"
#include "common/error.h"
#include "protocol/control.pb-c.h"

struct gv_shelf {
    const char *folder;
    uint32_t most;
    uint64_t space;
    uint64_t interval; /* the least between two that triggers cause, and between two others */
};

/* Creates the folder if it must, and makes sure that it can be written to. */
int gv_shelf_prepare(const struct gv_shelf *shelf, struct gv_error *error);

/* A snapshot on its way to the shelf. */
struct gv_draft {
    int fd;
    char path[PATH_MAX]; /* empty unless there is a file to remove */
    char name[32];       /* once it is kept */
};

/* Removes the oldest until `size` more bytes fit. `draft->fd` must be -1. */
int gv_shelf_begin(const struct gv_shelf *shelf, uint64_t size, struct gv_draft *draft,
                   struct gv_error *error);
/* Syncs and names it, and removes the oldest that are past the limits. It stays open. */
int gv_shelf_keep(const struct gv_shelf *shelf, struct gv_draft *draft, Gv__Firing__Kind kind,
                  struct gv_error *error);
void gv_draft_clear(struct gv_draft *draft);

/* Fills `reply->saved`. */
int gv_shelf_list(const struct gv_shelf *shelf, Gv__SnapshotReply *reply, struct gv_arena *arena,
                  struct gv_error *error);

struct gv_snapshot_name {
    char text[32];
};

/* Returns a descriptor. `name` may be anything that a client sent: a name, a number or "last". */
int gv_shelf_open(const struct gv_shelf *shelf, const char *name, struct gv_snapshot_name *found,
                  struct gv_error *error);
