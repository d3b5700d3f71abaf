/*
 * The saved snapshots, kept within their limits and their disk. folder.h says which files those
 * are, and retention.h which of them makes room. Everything here blocks.
 */
#pragma once

#include <limits.h>

#include "daemon/flight/folder.h"
#include "daemon/flight/retention.h"
#include "protocol/control.pb-c.h"

struct gv_shelf {
    const char *folder;
    uint32_t most;
    uint64_t space;
    uint64_t interval; /* between two snapshots of one cause */
};

/* Creates the folder if it must, and makes sure that it can be written to. */
int gv_shelf_prepare(const struct gv_shelf *shelf, struct gv_error *error);

/* A snapshot on its way to the shelf. Set `fd` to -1, and leave the rest zeroes. */
struct gv_draft {
    int fd;
    char path[PATH_MAX];          /* empty unless there is a file to remove */
    struct gv_snapshot_name name; /* that it will have */
    uint64_t number;
    struct gv_firing_cause cause;
    uint64_t room;  /* it may grow to this size */
    bool disk_full; /* the disk sets that room, and not the shelf's limit */
    uint64_t size;
    uint64_t freed; /* by the snapshots that were removed since the disk was full */
};

/* Opens a draft. It fails if the saved snapshots that must stay leave it no place. */
int gv_shelf_begin(const struct gv_shelf *shelf, const Gv__Firing *cause, struct gv_draft *draft,
                   struct gv_error *error);
/* Appends to a draft. If the disk is full, saved snapshots make room. */
int gv_shelf_write(const struct gv_shelf *shelf, struct gv_draft *draft, struct gv_bytes bytes,
                   struct gv_error *error);
/* Syncs and names a draft, and only then removes what is past the limits. The draft stays open. */
int gv_shelf_keep(const struct gv_shelf *shelf, struct gv_draft *draft, struct gv_error *error);
void gv_draft_clear(struct gv_draft *draft);
/* Explains that a draft's room is too small for a snapshot that holds its cause. Returns -1. */
int gv_draft_fail_room(const struct gv_shelf *shelf, const struct gv_draft *draft,
                       struct gv_error *error);

/* Corrects the saved snapshots' dates after a step of the wall clock. */
void gv_shelf_redate(const struct gv_shelf *shelf);

/* Fills in the reply's `saved` and `disk_full`. */
int gv_shelf_list(const struct gv_shelf *shelf, Gv__SnapshotReply *reply, struct gv_arena *arena,
                  struct gv_error *error);

/* Returns a descriptor. `name` may be anything that a client sent: a name, a number or "last". */
int gv_shelf_open(const struct gv_shelf *shelf, const char *name, struct gv_snapshot_name *found,
                  struct gv_error *error);
