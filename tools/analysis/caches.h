/*
 * What two CPUs share, by the capture's own topology. A list of sharers names only the CPUs that
 * were online when it was read, while sharing itself never changes; so two CPUs share what any
 * description of either has said that they do.
 */
#pragma once

#include "tools/model/model.h"

enum gv_answer {
    GV_UNKNOWN,
    GV_NO,
    GV_YES,
};

/* What stands for the last-level cache. */
enum gv_basis {
    GV_BASIS_UNKNOWN,
    GV_BASIS_CLUSTERS, /* the board lists no shared cache */
    GV_BASIS_CACHES,
};

struct gv_sharing {
    enum gv_answer l2;
    enum gv_answer llc;
};

struct gv_cpu_sharers {
    size_t descriptions_seen;
    bool described; /* while it was online */
    bool has_l2;
    bool has_llc;
    bool has_cluster;
    int32_t package;
    struct gv_cpuset l2;
    struct gv_cpuset llc;
    struct gv_cpuset cluster;
};

/* All zeroes knows nothing. */
struct gv_caches {
    enum gv_basis basis;
    bool by_package; /* the packages are the clusters */
    GV_VECTOR(struct gv_cpu_sharers) cpus;
    size_t descriptions_seen;
};

void gv_caches_clear(struct gv_caches *caches);
/* Takes in what the model has learnt since the last call. */
void gv_caches_update(struct gv_caches *caches, const struct gv_model *model);
struct gv_sharing gv_caches_between(const struct gv_caches *caches, uint32_t a, uint32_t b);

/* "caches", "clusters" or "unknown". */
const char *gv_basis_name(enum gv_basis basis);
