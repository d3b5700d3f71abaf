/* Compares the shares of functions and of stacks. Two builds have nothing in common but names. */
#include <math.h>

#include "tools/analysis/diff.h"

/* Between runs a function's own time may change by this much, and any share by the next. */
#define TIME_FLOOR 0.15
#define LEAST_SHARE 0.01
/* Interrupts and preemptions follow what else the board does, and land on whoever runs. */
#define LEAST_KERNEL_SHARE 0.02

struct function {
    const char *name;
    enum gv_call_kind kind;
    struct gv_diff_part self;
    struct gv_diff_part total;
    const struct gv_profile_entry *in_total; /* the last, so that recursion counts once */
};

/* What a call of one side's tree was merged into. */
struct place {
    struct gv_diff_call *call;
    struct function *function; /* NULL for a thread and the like */
};

struct merger {
    struct gv_diff *diff;
    bool has_stacks;
    struct gv_call_tree trees[GV_SIDES];
    GV_VECTOR(struct place) places[GV_SIDES]; /* by a call's id */
    struct gv_map calls;
    struct gv_map functions;
    bool by_block; /* the second pass, once it is known which parts need a series */
};

static void merger_clear(struct merger *merger)
{
    for (size_t side = 0; side < GV_SIDES; side++) {
        gv_call_tree_clear(&merger->trees[side]);
        GV_RELEASE(&merger->places[side]);
    }
    gv_map_clear(&merger->calls);
    gv_map_clear(&merger->functions);
}

/* Leaves out what a rebuild changes: offsets, and the suffixes of a compiler's clones. */
static const char *lasting_name(struct gv_arena *arena, const struct gv_call *call)
{
    static const char *const suffixes[] = {" [clone ",   ".isra.", ".constprop.", ".part.",
                                           ".lto_priv.", ".llvm.", ".cold"};
    if (call->kind == GV_CALL_UNKNOWN)
        return gv_arena_printf(arena, "[unnamed in %s]", call->module->name);
    size_t length = strlen(call->name);
    for (size_t i = 0; call->module && call->kind != GV_CALL_JIT && i < GV_LENGTH(suffixes); i++) {
        const char *found = strstr(call->name, suffixes[i]);
        if (found && found > call->name)
            length = GV_MIN(length, (size_t)(found - call->name));
    }
    return call->name[length] ? gv_arena_copy(arena, call->name, length) : call->name;
}

/* Finds what has that key, or makes it of zeroes. */
static void *obtain(struct merger *merger, struct gv_map *map, uint64_t key, size_t size)
{
    void *found = gv_map_get(map, key);
    if (found)
        return found;
    found = gv_arena_zeroed(&merger->diff->arena, size);
    gv_map_put(map, key, found);
    return found;
}

static void merge_call(struct merger *merger, size_t side, const struct gv_call *call)
{
    const char *name = lasting_name(&merger->diff->arena, call);
    GV_EXTEND(&merger->places[side], (size_t)call->id + 1);
    struct place *places = merger->places[side].items, *place = &places[call->id];
    struct gv_diff_call *parent = call->parent ? places[call->parent->id].call : NULL;
    /* If only one side has callers, each thread has its innermost frames alone. */
    for (const struct gv_call *up = call->parent; up && !merger->has_stacks && up->parent;
         up = up->parent)
        parent = places[up->id].call;
    uint64_t key = gv_name_key(name);
    place->call = obtain(merger, &merger->calls, key + (uintptr_t)parent * 0x9e3779b97f4a7c15ULL,
                         sizeof(*place->call));
    if (call->module) {
        place->function = obtain(merger, &merger->functions, key, sizeof(*place->function));
        *place->function = (struct function){name, call->kind};
    }
    if (place->call->name)
        return;
    *place->call = (struct gv_diff_call){name, call->module ? call->module->name : NULL, call->kind,
                                         .sibling = parent ? parent->child : NULL};
    *(parent ? &parent->child : &merger->diff->root) = place->call;
}

static double share_of(const struct merger *merger, const struct gv_diff_part *part, size_t side)
{
    return (double)part->samples[side] / (double)merger->diff->sides[side]->profile.total.samples;
}

static void add_to(struct merger *merger, struct gv_diff_part *part, size_t side, size_t entry)
{
    const struct gv_digest *digest = merger->diff->sides[side];
    if (!merger->by_block) {
        part->samples[side] += digest->profile.entries.items[entry].amount.samples;
        return;
    }
    if (fmax(share_of(merger, part, GV_OLD), share_of(merger, part, GV_NEW)) <= LEAST_SHARE)
        return;
    if (!part->series)
        part->series = gv_arena_zeroed(&merger->diff->arena, GV_SIDES * sizeof(*part->series));
    gv_digest_add_samples(digest, entry, &part->series[side]);
}

static void add_entry(struct merger *merger, size_t side, size_t index)
{
    const struct gv_profile_entry *entry = &merger->diff->sides[side]->profile.entries.items[index];
    const struct gv_call *leaf = merger->trees[side].leaves.items[index];
    for (const struct gv_call *call = leaf; call; call = call->parent) {
        if (!merger->has_stacks && call != leaf && call->kind > GV_CALL_THREAD)
            continue;
        const struct place *place = &merger->places[side].items[call->id];
        struct function *function = place->function;
        add_to(merger, &place->call->total, side, index);
        if (function && call == leaf)
            add_to(merger, &function->self, side, index);
        if (function && function->in_total != entry) {
            add_to(merger, &function->total, side, index);
            function->in_total = entry;
        }
    }
}

static void add_entries(struct merger *merger)
{
    size_t position = 0;
    for (struct function *function; (function = gv_map_next(&merger->functions, &position));)
        function->in_total = NULL;
    for (size_t side = 0; side < GV_SIDES; side++)
        for (size_t i = 0; i < merger->diff->sides[side]->profile.entries.count; i++)
            add_entry(merger, side, i);
}

static struct gv_change compare(const struct merger *merger, const struct gv_diff_part *part,
                                enum gv_call_kind kind, double critical)
{
    double shares[GV_SIDES], noises[GV_SIDES] = {0};
    for (size_t side = 0; side < GV_SIDES; side++) {
        const struct gv_series *all = &merger->diff->root->total.series[side];
        shares[side] = share_of(merger, part, side);
        if (part->series)
            noises[side] = gv_noise_of(gv_estimate_share(&part->series[side], all), critical);
    }
    double mean = (shares[GV_OLD] + shares[GV_NEW]) / 2;
    double least = kind == GV_CALL_KERNEL ? LEAST_KERNEL_SHARE : LEAST_SHARE;
    return gv_judge(shares, noises, fmax(least, TIME_FLOOR * mean * (1 - mean)));
}

static void list_functions(struct merger *merger, enum gv_figure figure)
{
    size_t position = 0, comparisons = 0;
    for (const struct function *function; (function = gv_map_next(&merger->functions, &position));)
        comparisons +=
            (figure == GV_FIGURE_SELF ? &function->self : &function->total)->series != NULL;
    double critical = gv_noise_critical(comparisons);
    position = 0;
    for (const struct function *function;
         (function = gv_map_next(&merger->functions, &position));) {
        const struct gv_diff_part *part =
            figure == GV_FIGURE_SELF ? &function->self : &function->total;
        struct gv_diff_row row = {
            function->name,
            compare(merger, part, function->kind, critical),
            {function->total.samples[GV_OLD], function->total.samples[GV_NEW]}};
        if (part->samples[GV_OLD] || part->samples[GV_NEW])
            GV_PUSH(&merger->diff->rows[figure], row);
    }
}

static void judge_calls(struct merger *merger)
{
    size_t position = 0, comparisons = 0;
    for (const struct gv_diff_call *call; (call = gv_map_next(&merger->calls, &position));)
        comparisons += call->total.series != NULL;
    double critical = gv_noise_critical(comparisons);
    position = 0;
    for (struct gv_diff_call *call; (call = gv_map_next(&merger->calls, &position));)
        call->change = compare(merger, &call->total, call->kind, critical);
}

void gv_diff_profiles(struct gv_diff *diff, bool inlined)
{
    GV_SCOPED(merger_clear)
    struct merger merger = {diff, diff->sides[GV_OLD]->profile.has_stacks &&
                                      diff->sides[GV_NEW]->profile.has_stacks};
    for (size_t side = 0; side < GV_SIDES; side++) {
        gv_call_tree_make(&merger.trees[side], &diff->sides[side]->profile, inlined);
        for (const struct gv_call *call = merger.trees[side].root; call; call = gv_call_next(call))
            merge_call(&merger, side, call);
    }
    add_entries(&merger);
    merger.by_block = true;
    add_entries(&merger);
    list_functions(&merger, GV_FIGURE_SELF);
    if (merger.has_stacks)
        list_functions(&merger, GV_FIGURE_TOTAL);
    judge_calls(&merger);
}
