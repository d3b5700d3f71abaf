/* Writes a part of a source in another format. Memory does not follow the number of events. */
#pragma once

#include "tools/analysis/profile.h"
#include "tools/engine/query.h"

/* Set the fields up to `output`, and leave the rest zeroes. All are borrowed. */
struct gv_export {
    struct gv_source *source;             /* no event has been taken from it */
    const struct gv_selection *selection; /* bound */
    struct gv_naming *naming;             /* bound to the source */
    struct gv_profile_options profile;    /* for the formats that hold one */
    int fd;                               /* a file, a pipe or a socket */
    const char *output;                   /* what errors call it */

    uint64_t events; /* how many were written */
    uint64_t size;   /* in bytes */

    /* For the formats. */
    struct gv_buffer out;
    struct gv_query query;
    const struct gv_export_handlers *handlers;
    void *writer;
};

void gv_export_clear(struct gv_export *export);

enum gv_export_trait {
    GV_EXPORT_TEXT = 1 << 0,
    GV_EXPORT_PROFILE = 1 << 1, /* it holds the stacks of one event, and no times */
    GV_EXPORT_NAMES = 1 << 2,   /* it holds the names of addresses */
};

struct gv_export_format {
    const char *name;
    const char *extension; /* with its dot */
    const char *summary;
    /* Reads the source to its end. */
    int (*write)(struct gv_export *export, struct gv_error *error);
    unsigned traits;
};

/* The last has no name. */
extern const struct gv_export_format gv_export_formats[];

const struct gv_export_format *gv_export_format_find(const char *name, struct gv_error *error);
