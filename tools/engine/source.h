/* A SOURCE: a file of any format that has an importer, standard input, or a board. query.h reads
 * it. */
#pragma once

#include "tools/engine/index.h"
#include "tools/import/importer.h"

struct gv_source_setup {
    const char *name; /* as the user wrote it; borrowed */
    /* For a TARGET; with no `options`, the name is a file's. A file refuses a join, a command,
     * and any option but --pair and --probe. */
    const struct gv_options *options;
    uint32_t join;
    struct gv_launch launch;
    int wake_fd;          /* see gv_link_new; a stream on standard input is read on to its end */
    const char *snapshot; /* read this snapshot of the TARGET, and no capture; or NULL */
    bool is_target;       /* even if a file has that name */
    const char *title;    /* what messages call a file, if not its name; borrowed */
    const struct gv_places *places; /* where the functions of probes are looked for, or NULL */
};

struct gv_source {
    const char *name;
    struct gv_model model;
    struct gv_link *link;   /* NULL for a file */
    struct gv_link *origin; /* of a snapshot that was fetched into one */
    struct gv_input file;

    const struct gv_importer *importer;
    void *importer_state;
    struct gv_import import;

    /* Whether it is a file whose epochs can be read alone. Only such a source takes several
     * queries. */
    bool seekable;
    struct gv_index index;
    const struct gv_query *first_pass; /* the query that is making the index, or NULL */
    /* A hash of the file's inode, size and times, under which the cache notes that it has no
     * damage; or 0. */
    uint64_t version;
    bool scan_begun;

    /* These may be changed before the first query. */
    size_t threads; /* that decode a seekable source */
    bool cached;    /* its index is looked for in the cache, and kept there */

    uint64_t scan_end; /* if it is not 0, a scan rests once the model has this size */
};

/* Whether a SOURCE names a board, and not a file or standard input. */
bool gv_source_is_target(const char *name);

/* Returns once the model has its opening. */
struct gv_source *gv_source_new(const struct gv_source_setup *setup, struct gv_error *error);
void gv_source_free(struct gv_source *source);
GV_DEFINE_AUTO(struct gv_source, gv_source_free)

/* Before the first query of a file: pairs its events as these options say, beside its own. */
int gv_source_add_spans(struct gv_source *source, const struct gv_span_options *spans,
                        struct gv_error *error);

/*
 * Has the importer read a little more, and returns as its `read` does. At the end it finishes the
 * model. Queries call this.
 */
int gv_source_read(struct gv_source *source, int timeout_ms, struct gv_error *error);

/*
 * Reads all of a seekable source but its samples into the model, until `deadline` by gv_now.
 * Returns 1 if more could be read at once, 0 if not, or -1. A query does this itself, so only a
 * caller that must stay responsive needs to, or one that has set `import.growing`.
 */
int gv_source_scan(struct gv_source *source, uint64_t deadline, struct gv_error *error);

/* A read has failed, so the next scan of this file must look for damage again. */
void gv_source_distrust(const struct gv_source *source);

/* Looks for the index of a source that has been scanned whole, and not yet queried, in the cache.
 * Returns whether it now has one. The first query does this itself. */
bool gv_source_load_index(struct gv_source *source);
