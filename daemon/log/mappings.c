#include "daemon/log/mappings.h"

#include <string.h>

/* They are compacted each time that they have doubled, so a process holds up to twice this. */
#define MAX_COMPACTED (512 * GV_KIB)
#define MIN_COMPACTED (8 * GV_KIB)

static void drop(struct gv_mappings *mappings, size_t index)
{
    struct gv_shared_mapping *mapping = GV_TAKE(mappings->list.items[index]);
    mappings->size -= mapping->size;
    *mappings->memory -= sizeof(void *);
    if (--mapping->references)
        return;
    *mappings->memory -= mapping->size;
    free(mapping);
}

static void close_holes(struct gv_mappings *mappings)
{
    size_t kept = 0;
    GV_EACH (mapping, &mappings->list)
        if (*mapping)
            mappings->list.items[kept++] = *mapping;
    mappings->list.count = kept;
    /* `memory` counts only the places that are in use, so the others are given back. */
    void *items = kept ? realloc(mappings->list.items, kept * sizeof(void *)) : NULL;
    if (items) {
        mappings->list.items = items;
        mappings->list.capacity = kept;
    }
}

void gv_mappings_clear(struct gv_mappings *mappings)
{
    for (size_t i = 0; i < mappings->list.count; i++)
        drop(mappings, i);
    GV_RELEASE(&mappings->list);
    *mappings = (struct gv_mappings){.memory = mappings->memory};
}

struct range {
    uint64_t start;
    uint64_t end;
    size_t index;
};

/* A range comes after those that enclose it. Of equal ranges, the newest comes first. */
static int by_nesting(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return GV_COMPARE(a->start, b->start) ?: GV_COMPARE(b->end, a->end)
                                             ?: GV_COMPARE(b->index, a->index);
}

bool *gv_mappings_find_hidden(const struct gv_mappings *mappings)
{
    size_t count = mappings->list.count;
    GV_AUTO(free) struct range *ranges = count ? calloc(count, sizeof(*ranges)) : NULL;
    bool *hidden = ranges ? calloc(count, sizeof(*hidden)) : NULL;
    if (!hidden)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const Gv__Mapping *message = &mappings->list.items[i]->message;
        ranges[i] = (struct range){
            .start = message->start, .end = message->start + message->length, .index = i};
    }
    qsort(ranges, count, sizeof(*ranges), by_nesting);
    /* The first `depth` ranges are a stack, in which each is inside and newer than the one below.
     */
    for (size_t i = 0, depth = 0; i < count; i++) {
        while (depth && ranges[depth - 1].end < ranges[i].end)
            depth--;
        if (depth && ranges[depth - 1].index > ranges[i].index)
            hidden[ranges[i].index] = true;
        else
            ranges[depth++] = ranges[i];
    }
    return hidden;
}

static void drop_hidden(struct gv_mappings *mappings)
{
    GV_AUTO(free) bool *hidden = gv_mappings_find_hidden(mappings);
    for (size_t i = 0; hidden && i < mappings->list.count; i++)
        if (hidden[i])
            drop(mappings, i);
    close_holes(mappings);
}

void gv_mappings_shrink(struct gv_mappings *mappings, size_t size)
{
    drop_hidden(mappings);
    size_t index = 0;
    for (size_t oldest = 0; index < mappings->list.count; index++) {
        oldest += mappings->list.items[index]->size;
        if (oldest > size / 2)
            break;
    }
    mappings->partial |= mappings->size > size;
    while (index < mappings->list.count && mappings->size > size)
        drop(mappings, index++);
    close_holes(mappings);
    mappings->compacted_size = mappings->size;
}

static bool append(struct gv_mappings *mappings, struct gv_shared_mapping *mapping)
{
    if (!GV_PUSH(&mappings->list, mapping))
        return false;
    *mappings->memory += sizeof(void *) + (mapping->references++ ? 0 : mapping->size);
    mappings->size += mapping->size;
    return true;
}

bool gv_mappings_add(struct gv_mappings *mappings, const Gv__Mapping *message)
{
    size_t size = sizeof(struct gv_shared_mapping) + message->path.len + message->build_id.len;
    struct gv_shared_mapping *mapping = malloc(size);
    if (!mapping)
        return false;
    *mapping = (struct gv_shared_mapping){.size = size, .message = *message};
    mapping->message.path.data = mapping->text;
    mapping->message.build_id.data = mapping->text + message->path.len;
    if (message->path.len)
        memcpy(mapping->message.path.data, message->path.data, message->path.len);
    if (message->build_id.len)
        memcpy(mapping->message.build_id.data, message->build_id.data, message->build_id.len);
    if (!append(mappings, mapping)) {
        free(mapping);
        return false;
    }
    if (mappings->size > 2 * GV_MAX(mappings->compacted_size, MIN_COMPACTED))
        gv_mappings_shrink(mappings, MAX_COMPACTED);
    return true;
}

bool gv_mappings_inherit(struct gv_mappings *child, const struct gv_mappings *parent)
{
    gv_mappings_clear(child);
    child->partial = parent->partial;
    child->compacted_size = parent->compacted_size;
    GV_EACH (mapping, &parent->list)
        if (!append(child, *mapping))
            return false;
    return true;
}
