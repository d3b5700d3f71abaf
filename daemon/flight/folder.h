/*
 * The files in the folder of snapshots. A file is the recorder's own only if it is named
 * NUMBER-KIND.gav, and its summary has that kind of cause and, if it has a number, that number. No
 * other file is ever changed or removed, but for abandoned drafts. Everything here blocks.
 */
#pragma once

#include <dirent.h>

#include "common/arena.h"
#include "common/error.h"
#include "common/vector.h"
#include "protocol/capture.pb-c.h"

struct gv_snapshot_name {
    char text[32];
};

struct gv_snapshot_name gv_snapshot_name(uint64_t number, Gv__Firing__Kind kind);
/* What a snapshot is called until it is whole. */
struct gv_snapshot_name gv_draft_name(uint64_t number);

struct gv_snapshot_file {
    struct gv_snapshot_name name;
    uint64_t number;
    uint64_t size;
    Gv__Firing *cause; /* NULL if it cannot be read, and so may be anybody's */
    Gv__Clocks clocks; /* the moment of the cause */
    bool this_boot;
};

/* The folder, locked against other threads and daemons, with what it holds. */
struct gv_folder {
    DIR *directory;
    GV_VECTOR(struct gv_snapshot_file) own;        /* oldest first */
    GV_VECTOR(struct gv_snapshot_file) unreadable; /* named as snapshots are */
    GV_VECTOR(uint64_t) foreign_numbers;           /* of the other files with such a name */
    uint64_t last_number;                          /* of its own snapshots and live drafts */
    struct gv_arena arena;
};

/* `folder` must be zeroes. It must be closed after a failure too. */
int gv_folder_open(struct gv_folder *folder, const char *path, struct gv_error *error);
void gv_folder_close(struct gv_folder *folder);

/* A number that is above those of its snapshots, and that no file has. */
uint64_t gv_folder_next_number(const struct gv_folder *folder);

/* These return a descriptor, or -1 with errno set. A draft is private, and locked while open. */
int gv_folder_read(const struct gv_folder *folder, const char *name);
int gv_folder_create_draft(const struct gv_folder *folder, uint64_t number);

/*
 * Corrects the dates of this boot's snapshots by the wall clock as it is now, and replaces each
 * file whose date has moved with a corrected copy. A file that cannot be copied stays as it is.
 */
void gv_folder_redate(struct gv_folder *folder);
