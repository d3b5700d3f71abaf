/*
 * Samples in 16 bytes each. Nearly all that a scheduler records are two tasks and a shape, which
 * the codec has interned. Such a sample can stay that way, and its raw record is then built only
 * for a reader who looks at it. Any other entry stands for a sample of a batch.
 */
#pragma once

#include "protocol/codec.h"

struct gv_entry {
    uint64_t time;
    uint16_t lane; /* its CPU, plus one */
    uint16_t
        form; /* a sample's type; or if it is interned, GV_FIRST_SHAPE plus its shape's place */
    union {
        uint32_t sample; /* its place in the batch */
        struct {
            uint16_t running; /* places among the tasks */
            uint16_t subject;
        };
    };
};

enum {
    GV_FIRST_SHAPE = GV_MAX_EVENT_TYPES,
    GV_USUAL_RAW_SIZE = 64,
};

/* A raw record without its tasks, and where those go. */
struct gv_entry_shape {
    const uint8_t *raw; /* in the batch's arena; at least GV_USUAL_RAW_SIZE bytes can be read */
    uint32_t size;
    uint16_t event;
    bool is_switch;
    uint32_t running;
    struct gv_codec_slot subject;
    struct gv_codec_slot outgoing;
};

/* All zeroes is empty. */
struct gv_entries {
    GV_VECTOR(struct gv_entry) list;
    GV_VECTOR(struct gv_codec_key) tasks;
    GV_VECTOR(struct gv_entry_shape) shapes;
};

static inline bool gv_entry_is_interned(const struct gv_entry *entry)
{
    return entry->form >= GV_FIRST_SHAPE;
}

static inline void gv_fill_slot(uint8_t *raw, const struct gv_codec_slot *slot,
                                const struct gv_codec_key *key)
{
    memcpy(raw + slot->comm, key->comm, sizeof(key->comm));
    memcpy(raw + slot->tid, &key->tid, sizeof(key->tid));
    memcpy(raw + slot->priority, &key->priority, sizeof(key->priority));
}

/* Builds the sample of an interned entry. `raw` has room for GV_MAX_LAYOUT_SIZE bytes. */
static inline void gv_entry_expand(const struct gv_entries *entries, const struct gv_entry *entry,
                                   struct gv_sample *sample, uint8_t *raw)
{
    const struct gv_entry_shape *shape = &entries->shapes.items[entry->form - GV_FIRST_SHAPE];
    const struct gv_codec_key *running = &entries->tasks.items[entry->running];
    memcpy(raw, shape->raw, GV_USUAL_RAW_SIZE);
    if (GV_UNLIKELY(shape->size > GV_USUAL_RAW_SIZE))
        memcpy(raw, shape->raw, shape->size);
    memcpy(raw + shape->running, &running->tid, sizeof(running->tid));
    gv_fill_slot(raw, &shape->subject, &entries->tasks.items[entry->subject]);
    if (shape->is_switch)
        gv_fill_slot(raw, &shape->outgoing, running);
    *sample = (struct gv_sample){.time = entry->time,
                                 .cpu = entry->lane - 1U,
                                 .event = shape->event,
                                 .raw = {raw, shape->size}};
}
