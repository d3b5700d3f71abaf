/* A profile's stacks, merged from the outermost frame in: what a flame graph draws. */
#pragma once

#include "tools/analysis/profile.h"

enum gv_call_kind {
    GV_CALL_ROOT,
    GV_CALL_THREAD, /* the root's children, one for each name that threads have */
    GV_CALL_CUT,    /* stands for the callers that a cut stack lacks */
    GV_CALL_USER,
    GV_CALL_KERNEL,
    GV_CALL_JIT,
    GV_CALL_INLINED,
    GV_CALL_UNKNOWN,
};

/* "user", "kernel" and so on. */
const char *gv_call_kind_name(enum gv_call_kind kind);

struct gv_call {
    const char *name;               /* not escaped */
    const struct gv_module *module; /* or NULL */
    enum gv_call_kind kind;
    struct gv_amount self;
    struct gv_amount total;
    struct gv_call *parent;
    struct gv_call *child; /* the first; they are sorted by name */
    struct gv_call *sibling;
    uint32_t id; /* dense, and above its parent's; the root is 0 */
};

/* It borrows from the profile. All zeroes is empty. */
struct gv_call_tree {
    struct gv_call *root;
    GV_VECTOR(struct gv_call *) leaves; /* where each of the profile's entries ends */
    struct gv_arena arena;
};

/* With `inlined`, inlined calls are frames of their own. */
void gv_call_tree_make(struct gv_call_tree *tree, const struct gv_profile *profile, bool inlined);
void gv_call_tree_clear(struct gv_call_tree *tree);

/* Visits each call before its children, with no recursion. NULL follows the last. */
const struct gv_call *gv_call_next(const struct gv_call *call);
