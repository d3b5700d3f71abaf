/* The files that a capture saw mapped. These, and no others, may be fetched. */
#pragma once

#include <sys/types.h>

#include "common/arena.h"
#include "common/error.h"
#include "common/map.h"
#include "common/vector.h"
#include "daemon/system/build_id.h"
#include "protocol/control.pb-c.h"

/* One view of the file system, such as a container's, and a process that has it. */
struct gv_root {
    pid_t pid;
    dev_t device;
    ino_t inode;
    ino_t mount_namespace;
};

/* Spares reading a file twice. Files change, so it is for one pass. All zeroes is empty. */
struct gv_file_ids {
    struct gv_map ids;               /* by device and inode */
    GV_VECTOR(struct gv_root) roots; /* listed when a file is first out of reach */
    bool has_roots;
    struct gv_arena arena;
};

void gv_file_ids_clear(struct gv_file_ids *ids);
/*
 * Sets a mapping's build id from its file, which may have been deleted or replaced, or lie in a
 * container. It blocks. The id lies in `ids`, and is empty if there is none or it is out of reach.
 */
void gv_file_ids_fill(struct gv_file_ids *ids, Gv__Mapping *mapping);

/* Shared by a capture and its clients' links, which outlive it. Only the loop may use it. */
struct gv_mapped_files *gv_mapped_files_new(void);
struct gv_mapped_files *gv_mapped_files_share(struct gv_mapped_files *files);
void gv_mapped_files_release(struct gv_mapped_files *files);

/* Those without a build id, and any past a limit, are left out. */
void gv_mapped_files_add(struct gv_mapped_files *files, const Gv__Mapping *mapping);
/* The newest mapping with this build id, or NULL. It lasts until the next addition. */
const Gv__Mapping *gv_mapped_files_find(const struct gv_mapped_files *files, struct gv_bytes id);

/* Opens the file of a mapping that has a build id, if it is still that build. It blocks. */
int gv_mapped_file_open(const Gv__Mapping *mapping, struct gv_error *error);
