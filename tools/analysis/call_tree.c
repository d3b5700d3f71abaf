#include "tools/analysis/call_tree.h"

#include <string.h>

struct builder {
    struct gv_call_tree *tree;
    const struct gv_profile *profile;
    bool inlined;
    struct gv_map children; /* by the parent's id and a number for the name */
    GV_VECTOR(struct gv_call *) calls;
};

static void builder_clear(struct builder *builder)
{
    gv_map_clear(&builder->children);
    GV_RELEASE(&builder->calls);
}

const char *gv_call_kind_name(enum gv_call_kind kind)
{
    static const char *const names[] = {
        [GV_CALL_ROOT] = "root",       [GV_CALL_THREAD] = "thread",   [GV_CALL_CUT] = "cut",
        [GV_CALL_USER] = "user",       [GV_CALL_KERNEL] = "kernel",   [GV_CALL_JIT] = "jit",
        [GV_CALL_INLINED] = "inlined", [GV_CALL_UNKNOWN] = "unknown",
    };
    return names[kind];
}

static struct gv_call *add_call(struct builder *builder, struct gv_call fresh)
{
    struct gv_call *call = gv_arena_alloc(&builder->tree->arena, sizeof(*call));
    *call = fresh;
    call->id = (uint32_t)builder->calls.count;
    GV_PUSH(&builder->calls, call);
    return call;
}

static struct gv_call *child_of(struct builder *builder, struct gv_call *parent, uint32_t name_id,
                                enum gv_call_kind kind, const char *name,
                                const struct gv_module *module)
{
    /* The map hashes the xor of a key's halves, and both ids count up: so one is scrambled. */
    uint64_t key = (uint64_t)parent->id << 32 | (uint32_t)(name_id * 0x9e3779b1U);
    struct gv_call *call = gv_map_get(&builder->children, key);
    if (call)
        return call;
    call = add_call(builder, (struct gv_call){name, module, kind, .parent = parent});
    gv_map_put(&builder->children, key, call);
    return call;
}

static enum gv_call_kind kind_of(const struct gv_function *function, bool inlined)
{
    if (!function->known)
        return GV_CALL_UNKNOWN;
    if (function->module->kind == GV_MODULE_KERNEL)
        return GV_CALL_KERNEL;
    if (function->module->kind == GV_MODULE_JIT)
        return GV_CALL_JIT;
    return inlined ? GV_CALL_INLINED : GV_CALL_USER;
}

static void add_entry(struct builder *builder, const struct gv_profile_entry *entry)
{
    const struct gv_stack *stack = entry->stack;
    struct gv_call *call = child_of(builder, builder->tree->root, entry->thread->comm_id,
                                    GV_CALL_THREAD, entry->thread->comm, NULL);
    if (stack->cut)
        call = child_of(builder, call, UINT32_MAX, GV_CALL_CUT, GV_CUT_FRAME, NULL);
    for (size_t i = stack->depth; i-- > 0;) {
        struct gv_source_line own;
        struct gv_sources sources =
            gv_profile_sources(builder->profile, stack->frames[i].location, builder->inlined, &own);
        for (size_t j = sources.count; j-- > 0;) {
            const struct gv_function *function = sources.items[j].function;
            call = child_of(builder, call, function->id, kind_of(function, j + 1 < sources.count),
                            function->name, function->module);
        }
    }
    gv_amount_add(&call->self, entry->amount);
    GV_PUSH(&builder->tree->leaves, call);
}

static int by_parent_and_name(const void *left, const void *right)
{
    const struct gv_call *a = *(struct gv_call *const *)left, *b = *(struct gv_call *const *)right;
    int order = GV_COMPARE(a->parent->id, b->parent->id);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : GV_COMPARE(a->id, b->id);
}

void gv_call_tree_make(struct gv_call_tree *tree, const struct gv_profile *profile, bool inlined)
{
    GV_SCOPED(builder_clear) struct builder builder = {tree, profile, inlined};
    tree->root = add_call(&builder, (struct gv_call){"all", .kind = GV_CALL_ROOT});
    GV_EACH (entry, &profile->entries)
        add_entry(&builder, entry);

    /* Taken backwards, the children of a call then come before the call itself. */
    struct gv_call **calls = builder.calls.items;
    qsort(calls + 1, builder.calls.count - 1, sizeof(struct gv_call *), by_parent_and_name);
    for (size_t i = builder.calls.count - 1; i > 0; i--) {
        struct gv_call *call = calls[i];
        gv_amount_add(&call->total, call->self);
        gv_amount_add(&call->parent->total, call->total);
        call->sibling = call->parent->child;
        call->parent->child = call;
    }
}

void gv_call_tree_clear(struct gv_call_tree *tree)
{
    gv_arena_clear(&tree->arena);
    GV_RELEASE(&tree->leaves);
    tree->root = NULL;
}

const struct gv_call *gv_call_next(const struct gv_call *call)
{
    if (call->child)
        return call->child;
    while (call && !call->sibling)
        call = call->parent;
    return call ? call->sibling : NULL;
}
