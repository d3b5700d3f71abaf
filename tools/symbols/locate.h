/* Finds, on the host, the files that belong to a binary of the board. */
#pragma once

#include "common/error.h"
#include "common/map.h"
#include "tools/symbols/elf_file.h"

/* What a capture knows of a mapped file. */
struct gv_file_identity {
    const char *path; /* on the board */
    struct gv_build_id build_id;
    uint64_t device;
    uint64_t inode;
};

/* Where to look. The strings are borrowed. */
struct gv_places {
    const char *sysroot;
    GV_VECTOR(const char *) debug_dirs; /* folders, searched to any depth, or single files */
    const char *vmlinux;
    bool trust_paths; /* where the capture has no build id, take a file by its path */
    bool code_only;   /* look no further for names, once the binary itself is found */
    bool no_fetch;    /* the user wants no file from the board */
    /* If set, the last resort for a binary: it tries to put the file into the cache. */
    void (*fetch)(void *context, const struct gv_file_identity *file);
    void *fetch_context;
};

struct gv_found {
    struct gv_elf *code;  /* or NULL */
    struct gv_elf *debug; /* the best source of names: maybe the same file, or NULL */
    char *mismatch;       /* a file that was in the right place and is another build */
    bool mismatch_given;  /* in a place that the user named */
    bool unverified;      /* taken by its path alone */
};

void gv_found_clear(struct gv_found *found);

/* Set `places`, and leave the rest zero. */
struct gv_locator {
    const struct gv_places *places;
    bool offline; /* do not ask debuginfod */
    struct gv_map index;
    struct gv_arena arena;
    bool indexed;
};

void gv_locator_clear(struct gv_locator *locator);
/* Refuses places that do not exist. */
int gv_places_check(const struct gv_places *places, struct gv_error *error);

/* These add to `found`, which starts as zeroes or with the code already there. */
void gv_locate(struct gv_locator *locator, const struct gv_file_identity *file,
               struct gv_found *found);
void gv_locate_kernel(struct gv_locator *locator, const struct gv_build_id *id, const char *release,
                      struct gv_found *found);

/* Where a file fetched from a board is kept. False if there is no home to keep it in. */
bool gv_cache_path(const struct gv_build_id *id, char *out, size_t size);
