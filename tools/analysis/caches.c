#include "tools/analysis/caches.h"

void gv_caches_clear(struct gv_caches *caches)
{
    GV_EACH (cpu, &caches->cpus) {
        gv_cpuset_clear(&cpu->l2);
        gv_cpuset_clear(&cpu->llc);
        gv_cpuset_clear(&cpu->cluster);
    }
    GV_RELEASE(&caches->cpus);
}

/* A list that is empty or malformed tells nothing, and leaves `known` alone. */
static void add_list(struct gv_cpuset *set, bool *known, const char *list)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset more = {0};
    if (gv_cpuset_parse(&more, list, &(struct gv_error){0}) < 0)
        return;
    GV_EACH_CPU (cpu, &more) {
        gv_cpuset_add(set, (uint32_t)cpu);
        *known = true;
    }
}

static bool holds_data(const Gv__Cache *cache)
{
    return cache->level >= 2 && strcmp(cache->type, "Instruction") != 0;
}

static void take_description(struct gv_cpu_sharers *sharers, const Gv__Cpu *cpu)
{
    uint32_t last_level = 0;
    for (size_t i = 0; i < cpu->n_caches; i++)
        if (holds_data(cpu->caches[i]))
            last_level = GV_MAX(last_level, cpu->caches[i]->level);
    for (size_t i = 0; i < cpu->n_caches; i++) {
        const Gv__Cache *cache = cpu->caches[i];
        if (!holds_data(cache))
            continue;
        if (cache->level == 2)
            add_list(&sharers->l2, &sharers->has_l2, cache->cpus);
        if (cache->level == last_level)
            add_list(&sharers->llc, &sharers->has_llc, cache->cpus);
    }
    sharers->described = true;
    sharers->package = cpu->package;
    add_list(&sharers->cluster, &sharers->has_cluster, cpu->cluster_cpus);
}

/* Before Linux 6.0, ARM gives each cluster as a package. One package alone says nothing. */
static bool packages_are_clusters(const struct gv_caches *caches, const struct gv_model *model)
{
    const char *machine = model->summary->machine;
    if (strncmp(machine, "arm", 3) != 0 && strncmp(machine, "aarch64", 7) != 0)
        return false;
    bool same = false, different = false;
    const struct gv_cpu_sharers *last = NULL;
    GV_EACH (cpu, &caches->cpus) {
        if (!cpu->described || cpu->package < 0)
            continue;
        same |= last && last->package == cpu->package;
        different |= last && last->package != cpu->package;
        last = cpu;
    }
    return same && different;
}

static void choose_basis(struct gv_caches *caches, const struct gv_model *model)
{
    bool shared_cache = false, shared_cluster = false;
    GV_EACH (cpu, &caches->cpus) {
        shared_cache |= gv_cpuset_count(&cpu->llc) > 1;
        shared_cluster |= gv_cpuset_count(&cpu->cluster) > 1;
    }
    caches->by_package = !shared_cluster && packages_are_clusters(caches, model);
    caches->basis = shared_cache                           ? GV_BASIS_CACHES
                    : shared_cluster || caches->by_package ? GV_BASIS_CLUSTERS
                                                           : GV_BASIS_UNKNOWN;
}

void gv_caches_update(struct gv_caches *caches, const struct gv_model *model)
{
    size_t seen_before = caches->descriptions_seen;
    GV_EXTEND(&caches->cpus, model->cpus.count);
    for (size_t number = 0; number < model->cpus.count; number++) {
        const struct gv_cpu *cpu = &model->cpus.items[number];
        struct gv_cpu_sharers *sharers = &caches->cpus.items[number];
        for (; sharers->descriptions_seen < cpu->descriptions.count; caches->descriptions_seen++) {
            const Gv__Cpu *description = cpu->descriptions.items[sharers->descriptions_seen++].cpu;
            if (description->online)
                take_description(sharers, description);
        }
    }
    if (caches->descriptions_seen != seen_before)
        choose_basis(caches, model);
}

static enum gv_answer answer(bool shared, bool both_known)
{
    return shared ? GV_YES : both_known ? GV_NO : GV_UNKNOWN;
}

struct gv_sharing gv_caches_between(const struct gv_caches *caches, uint32_t a, uint32_t b)
{
    struct gv_sharing sharing = {GV_UNKNOWN, GV_UNKNOWN};
    if (a >= caches->cpus.count || b >= caches->cpus.count)
        return sharing;
    const struct gv_cpu_sharers *x = &caches->cpus.items[a], *y = &caches->cpus.items[b];
    /* Where no cache is shared, firmware has more likely left that out than built it so. */
    if (caches->basis == GV_BASIS_CACHES) {
        sharing.l2 =
            answer(gv_cpuset_has(&x->l2, b) || gv_cpuset_has(&y->l2, a), x->has_l2 && y->has_l2);
        sharing.llc = answer(gv_cpuset_has(&x->llc, b) || gv_cpuset_has(&y->llc, a),
                             x->has_llc && y->has_llc);
    } else if (caches->by_package) {
        bool known = x->described && y->described && x->package >= 0 && y->package >= 0;
        sharing.llc = answer(known && x->package == y->package, known);
    } else if (caches->basis == GV_BASIS_CLUSTERS) {
        sharing.llc = answer(gv_cpuset_has(&x->cluster, b) || gv_cpuset_has(&y->cluster, a),
                             x->has_cluster && y->has_cluster);
    }
    return sharing;
}

const char *gv_basis_name(enum gv_basis basis)
{
    return basis == GV_BASIS_CACHES     ? "caches"
           : basis == GV_BASIS_CLUSTERS ? "clusters"
                                        : "unknown";
}
