/* From a sample to its chain of addresses, and from there to a stack that is made only once. */
#include <linux/perf_event.h>
#include <string.h>
#include <xxhash.h>

#include "tools/symbols/private.h"

/* What a stack was made from. */
struct origin {
    uint64_t version; /* of the address space */
    uint32_t pid;
    uint32_t count;
};

struct entry {
    struct origin origin;
    const struct gv_stack *stack;
    uint64_t chain[];
};

const char *gv_cut_text(enum gv_cut cut)
{
    static const char *const texts[GV_CUT_COUNT] = {
        [GV_CUT_NONE] = "complete",
        [GV_CUT_DEPTH] = "too many frames",
        [GV_CUT_STACK] = "the stack bytes ran out",
        [GV_CUT_NO_FILE] = "a binary is missing",
        [GV_CUT_NO_RULE] = "no unwind information",
        [GV_CUT_UNMAPPED] = "a return address leads nowhere",
    };
    return texts[cut];
}

static bool is_marker(uint64_t entry)
{
    return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

struct gv_chain gv_symbols_chain(struct gv_symbols *symbols, const struct gv_stack_input *sample)
{
    const uint64_t *given = sample->chain.entries;
    size_t count = GV_MIN(sample->chain.count, GV_DEEPEST_STACK), kernel = 0;
    bool unwinds = sample->abi != PERF_SAMPLE_REGS_ABI_NONE && sample->stack.size > 0;
    if (!unwinds && count > 1 && is_marker(given[0]) && count == sample->chain.count)
        return sample->chain;

    uint64_t *chain = symbols->chain;
    uint64_t context = sample->in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    size_t used = 0;
    if (count == 0 || !is_marker(given[0]))
        chain[used++] = context;
    if (count > 0)
        memcpy(chain + used, given, count * sizeof(*chain));
    used += count;
    if (used == 1)
        chain[used++] = sample->ip;
    if (count < sample->chain.count)
        chain[used++] = GV_CONTEXT_CUT - GV_CUT_DEPTH;

    while (kernel < used && chain[kernel] != PERF_CONTEXT_USER)
        kernel++;
    size_t unwound = unwinds ? gv_unwind(symbols, sample, chain + kernel) : 0;
    return (struct gv_chain){chain, unwound ? kernel + unwound : used};
}

static struct gv_location *locate(struct gv_symbols *symbols, const struct gv_stack_input *sample,
                                  uint64_t context, uint64_t address)
{
    if (context == PERF_CONTEXT_KERNEL)
        return gv_symbols_kernel_location(symbols, address);
    /* A guest's or a hypervisor's addresses are in no space that we know. */
    uint32_t pid = context == PERF_CONTEXT_USER ? sample->pid : UINT32_MAX;
    return gv_symbols_user_location(symbols, pid, sample->time, address);
}

static const struct gv_stack *build(struct gv_symbols *symbols, const struct gv_stack_input *sample,
                                    struct gv_chain chain)
{
    struct gv_stack *stack = gv_arena_alloc(&symbols->arena, sizeof(*stack));
    struct gv_stack_frame *frames = gv_arena_alloc(&symbols->arena, chain.count * sizeof(*frames));
    *stack = (struct gv_stack){.id = symbols->stack_count++, .frames = frames};
    uint64_t context = chain.entries[0];
    bool exact = true;
    for (size_t i = 0; i < chain.count; i++) {
        uint64_t address = chain.entries[i];
        if (GV_CONTEXT_CUT - address < GV_CUT_COUNT) {
            stack->cut = (enum gv_cut)(GV_CONTEXT_CUT - address);
        } else if (is_marker(address)) {
            context = address;
            exact = true;
        } else if (address) {
            address -= !exact;
            frames[stack->depth++] =
                (struct gv_stack_frame){address, locate(symbols, sample, context, address)};
            exact = false;
        }
    }
    if (stack->depth == 0) {
        frames[stack->depth++] =
            (struct gv_stack_frame){0, gv_symbols_user_location(symbols, UINT32_MAX, 0, 0)};
        return stack;
    }
    if (!stack->cut && stack->depth > 1 &&
        frames[stack->depth - 1].location->module == symbols->nowhere)
        stack->cut = GV_CUT_UNMAPPED;
    else if (!stack->cut && stack->depth == symbols->depth_limit && !sample->stack.size)
        stack->cut = GV_CUT_DEPTH;
    return stack;
}

const struct gv_stack *gv_symbols_stack(struct gv_symbols *symbols,
                                        const struct gv_stack_input *sample)
{
    struct gv_chain chain = gv_symbols_chain(symbols, sample);
    size_t size = chain.count * sizeof(*chain.entries);
    struct origin origin = {gv_spaces_version(&symbols->spaces, sample->pid, sample->time),
                            sample->pid, (uint32_t)chain.count};
    uint64_t key = XXH3_64bits(chain.entries, size) ^ XXH3_64bits(&origin, sizeof(origin));
    if (symbols->has_news)
        gv_symbols_settle(symbols);
    struct entry *entry;
    for (; (entry = gv_map_get(&symbols->stacks, key)); key++)
        if (memcmp(&entry->origin, &origin, sizeof(origin)) == 0 &&
            memcmp(entry->chain, chain.entries, size) == 0)
            return entry->stack;

    entry = gv_arena_alloc(&symbols->arena, sizeof(*entry) + size);
    *entry = (struct entry){origin, build(symbols, sample, chain)};
    memcpy(entry->chain, chain.entries, size);
    gv_map_put(&symbols->stacks, key, entry);
    return entry->stack;
}
