#include "tools/analysis/profile.h"

struct hindrance {
    uint64_t samples;
    const struct gv_profile_entry *last;
};

typedef GV_VECTOR(struct hindrance) hindrances; /* by module */

static void blame(hindrances *list, const struct gv_module *module,
                  const struct gv_profile_entry *entry)
{
    GV_EXTEND(list, (size_t)module->id + 1);
    struct hindrance *hindrance = &list->items[module->id];
    hindrance->samples += hindrance->last == entry ? 0 : entry->amount.samples;
    hindrance->last = entry;
}

static void blame_modules(hindrances *list, const struct gv_profile *profile)
{
    GV_EACH (entry, &profile->entries) {
        const struct gv_stack *stack = entry->stack;
        bool stopped = stack->cut == GV_CUT_NO_FILE || stack->cut == GV_CUT_NO_RULE;
        for (size_t i = 0; i < stack->depth; i++) {
            const struct gv_location *location = stack->frames[i].location;
            const struct gv_found *found = &location->module->found;
            if (!location->function->known || (stopped && i + 1 == stack->depth) ||
                found->mismatch_given || found->unverified)
                blame(list, location->module, entry);
        }
    }
}

static void add_cut_hints(struct gv_profile_hints *hints, const struct gv_profile *profile)
{
    /* The other reasons are told with the file that they lie in. */
    static const char *const cures[GV_CUT_COUNT] = {
        [GV_CUT_DEPTH] = "raise kernel.perf_event_max_stack on the board",
        [GV_CUT_STACK] = "record more of each stack, as with --call-graph dwarf,32768",
        [GV_CUT_UNMAPPED] = "build with -fno-omit-frame-pointer, or use --call-graph dwarf",
    };
    for (enum gv_cut cut = GV_CUT_NONE; cut < GV_CUT_COUNT; cut++) {
        struct gv_profile_hint hint = {profile->cut[cut]};
        if (!cures[cut] || !hint.samples)
            continue;
        gv_fail(&hint.problem, "some stacks are cut short: %s", gv_cut_text(cut));
        gv_cure(&hint.problem, "%s", cures[cut]);
        GV_PUSH(&hints->list, hint);
    }
}

static int by_samples(const void *left, const void *right)
{
    const struct gv_profile_hint *a = left, *b = right;
    return GV_COMPARE(b->samples, a->samples) ?: strcmp(a->problem.cause, b->problem.cause);
}

void gv_profile_hints_make(struct gv_profile_hints *hints, const struct gv_profile *profile)
{
    hindrances list = {0};
    blame_modules(&list, profile);
    add_cut_hints(hints, profile);
    for (size_t id = 0; id < list.count; id++) {
        struct gv_profile_hint hint = {list.items[id].samples};
        if (hint.samples &&
            gv_module_problem(gv_symbols_module(profile->naming->symbols, id), &hint.problem))
            GV_PUSH(&hints->list, hint);
    }
    GV_RELEASE(&list);
    GV_SORT(&hints->list, by_samples);
}

void gv_profile_hints_clear(struct gv_profile_hints *hints)
{
    GV_RELEASE(&hints->list);
}
