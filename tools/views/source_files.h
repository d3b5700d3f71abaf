/* The lines of source files on this host. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/map.h"
#include "common/vector.h"

struct gv_source_file {
    const char *path; /* where it was looked for */
    int64_t modified; /* in seconds; 0 if it was not found */
    GV_VECTOR(const char *) lines;
};

/* All zeroes has no mappings. */
struct gv_source_files {
    GV_VECTOR(const char *) mappings; /* each is OLD=NEW */
    struct gv_map by_name;
    struct gv_arena arena;
};

/* The setter of --source-map; `field` is a gv_source_files. */
int gv_set_source_mapping(void *field, const char *value, struct gv_error *error);
void gv_source_files_clear(struct gv_source_files *files);

/* `name` is as the debug information has it. The result has no lines if it cannot be read. */
const struct gv_source_file *gv_source_file(struct gv_source_files *files, const char *name);
