/* A flame graph as one HTML file, which needs nothing beside it. */
#pragma once

#include "tools/analysis/diff.h"

struct gv_flame_graph {
    const struct gv_profile *profile;
    const struct gv_call_tree *tree;
    const struct gv_profile_hints *hints; /* or NULL */
    const char *title;                    /* or NULL */
    const char *subtitle;                 /* or NULL */
};

int gv_flame_graph_write(struct gv_buffer *out, const struct gv_flame_graph *page,
                         struct gv_error *error);
/* The differential one, of a diff that has a `root`. */
int gv_flame_diff_write(struct gv_buffer *out, const struct gv_diff *diff, const char *subtitle,
                        struct gv_error *error);
