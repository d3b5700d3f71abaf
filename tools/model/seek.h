/*
 * Reads a capture's events again, from any epoch, once a model has been made of it. The file is
 * read with pread, so any number of seekers may share a descriptor with the first reader.
 */
#pragma once

#include "protocol/reader.h"
#include "tools/model/event.h"
#include "tools/model/merge.h"

struct gv_seeker {
    struct gv_model *model;
    int fd;
    struct gv_reader reader;
    struct gv_decoder *decoder;
    struct gv_merge merge;
    struct gv_resolver resolver;
    uint64_t position; /* in the file, of the next byte to read */
    uint64_t from;     /* earlier events are left out */
    uint64_t sequence;
    uint64_t round_time;
    bool skipping;
    bool drained;
};

/* The epoch that a time belongs to: the last that began before it, or the first. */
size_t gv_epoch_at(const struct gv_model *model, uint64_t time);

/* The model must have that epoch. Clear the seeker even if this fails. */
int gv_seeker_init(struct gv_seeker *seeker, struct gv_model *model, int fd, size_t epoch,
                   struct gv_error *error);
void gv_seeker_clear(struct gv_seeker *seeker);

/* Returns 1 with the next event, 0 where the model ends, or -1. */
int gv_seeker_next(struct gv_seeker *seeker, struct gv_event *event, struct gv_error *error);

/* Gives a reader the bytes of `fd` from `*position` on, short of `end`. Returns 1, 0 or -1. */
int gv_reader_pread(struct gv_reader *reader, int fd, uint64_t *position, uint64_t end,
                    struct gv_error *error);

/* What was made of some epochs. When it is over its budget, the least recently used go. */
struct gv_epoch_cache {
    size_t budget;
    void (*release)(void *value);
    GV_VECTOR(struct gv_cached_epoch) entries;
    size_t size;
    uint64_t uses;
};

void gv_epoch_cache_clear(struct gv_epoch_cache *cache);
void *gv_epoch_cache_get(struct gv_epoch_cache *cache, size_t epoch);
/* Takes `value` over, in place of the epoch's last. False when out of memory. */
bool gv_epoch_cache_put(struct gv_epoch_cache *cache, size_t epoch, void *value, size_t size);
