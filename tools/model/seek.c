#include "tools/model/seek.h"

#include "tools/model/prev_state.h"

#define READ_SIZE (64 * GV_KIB)

size_t gv_epoch_at(const struct gv_model *model, uint64_t time)
{
    size_t low = 0;
    for (size_t high = model->epochs.count; low + 1 < high;) {
        size_t middle = (low + high) / 2;
        if (model->epochs.items[middle].time < time)
            low = middle;
        else
            high = middle;
    }
    return low;
}

int gv_seeker_init(struct gv_seeker *seeker, struct gv_model *model, int fd, size_t epoch,
                   struct gv_error *error)
{
    const struct gv_epoch *start = &model->epochs.items[epoch];
    *seeker = (struct gv_seeker){
        .model = model,
        .fd = fd,
        .reader = {.opened = true},
        .resolver = {model},
        .position = start->offset,
        .from = epoch ? start->time + 1 : 0,
    };
    if (!GV_EXTEND(&seeker->resolver.running, model->cpus.count + 1))
        return gv_fail_memory(error);
    for (size_t i = 0; epoch && i < start->running_count; i++)
        if (start->running[i].cpu < model->cpus.count)
            seeker->resolver.running.items[start->running[i].cpu + 1] =
                gv_model_raw_task(model, start->running[i].tid, start->time);
    seeker->decoder = gv_decoder_new(model->attrs, error);
    return seeker->decoder ? 0 : -1;
}

void gv_seeker_clear(struct gv_seeker *seeker)
{
    gv_decoder_free(GV_TAKE(seeker->decoder));
    gv_reader_clear(&seeker->reader);
    gv_merge_clear(&seeker->merge);
    gv_resolver_clear(&seeker->resolver);
}

int gv_reader_pread(struct gv_reader *reader, int fd, uint64_t *position, uint64_t end,
                    struct gv_error *error)
{
    size_t size = (size_t)GV_MIN(end - GV_MIN(*position, end), READ_SIZE);
    uint8_t *room = gv_reader_room(reader, READ_SIZE);
    if (!room)
        return gv_fail_memory(error);
    ssize_t got = pread(fd, room, size, (off_t)*position);
    if (got < 0)
        return gv_fail_errno(error, errno, "cannot read the capture");
    gv_reader_filled(reader, (size_t)got);
    *position += (uint64_t)got;
    return got > 0;
}

static int take_samples(struct gv_seeker *seeker, const struct gv_frame *frame,
                        struct gv_error *error)
{
    struct gv_batch *batch = gv_merge_batch(&seeker->merge);
    if (!batch)
        return gv_fail_memory(error);
    if (gv_decoder_read(seeker->decoder, frame, batch, error) < 0) {
        seeker->skipping = true;
        return error->code == ENOMEM ? -1 : 0;
    }
    if (!gv_merge_add(&seeker->merge, batch))
        return gv_fail_memory(error);
    gv_prev_state_correct(seeker->model, &seeker->merge);
    if (batch->round_time) {
        seeker->merge.released = GV_MAX(seeker->merge.released, seeker->round_time);
        seeker->round_time = batch->round_time;
    }
    return 0;
}

/* It skips what the loader skipped: frames that stand twice, and the rest of a broken epoch. */
static int take_frame(struct gv_seeker *seeker, const struct gv_frame *frame,
                      struct gv_error *error)
{
    if (!frame->sequence)
        return 0;
    seeker->skipping |= frame->sequence != seeker->sequence + 1;
    if (frame->sequence <= seeker->sequence)
        return 0;
    seeker->sequence = frame->sequence;
    if (frame->type == GV_FRAME_EPOCH) {
        seeker->skipping = false;
        gv_decoder_reset(seeker->decoder);
    }
    return frame->type == GV_FRAME_SAMPLES && !seeker->skipping ? take_samples(seeker, frame, error)
                                                                : 0;
}

static int feed(struct gv_seeker *seeker, struct gv_error *error)
{
    struct gv_frame frame;
    enum gv_read_result result = gv_reader_next(&seeker->reader, &frame, error);
    if (result == GV_READ_FRAME)
        return take_frame(seeker, &frame, error);
    seeker->skipping |= result == GV_READ_DAMAGE;
    if (result != GV_READ_MORE)
        return result == GV_READ_ERROR ? -1 : 0;
    int more =
        gv_reader_pread(&seeker->reader, seeker->fd, &seeker->position, seeker->model->size, error);
    if (more == 0) {
        seeker->drained = true;
        seeker->merge.released = UINT64_MAX;
    }
    return more;
}

int gv_seeker_next(struct gv_seeker *seeker, struct gv_event *event, struct gv_error *error)
{
    for (;;) {
        const struct gv_sample *sample = gv_merge_next(&seeker->merge);
        if (GV_LIKELY(sample && sample->time >= seeker->from))
            return gv_resolve(&seeker->resolver, sample, event) ? 1 : gv_fail_memory(error);
        if (!sample && seeker->drained)
            return 0;
        if (!sample && feed(seeker, error) < 0)
            return -1;
    }
}

struct gv_cached_epoch {
    size_t epoch;
    void *value;
    size_t size;
    uint64_t used;
};

static void evict(struct gv_epoch_cache *cache, struct gv_cached_epoch *entry)
{
    cache->release(entry->value);
    cache->size -= entry->size;
    *entry = cache->entries.items[--cache->entries.count];
}

void gv_epoch_cache_clear(struct gv_epoch_cache *cache)
{
    while (cache->entries.count)
        evict(cache, cache->entries.items);
    GV_RELEASE(&cache->entries);
}

static struct gv_cached_epoch *find(struct gv_epoch_cache *cache, size_t epoch)
{
    GV_EACH (entry, &cache->entries)
        if (entry->epoch == epoch)
            return entry;
    return NULL;
}

void *gv_epoch_cache_get(struct gv_epoch_cache *cache, size_t epoch)
{
    struct gv_cached_epoch *entry = find(cache, epoch);
    if (entry)
        entry->used = ++cache->uses;
    return entry ? entry->value : NULL;
}

bool gv_epoch_cache_put(struct gv_epoch_cache *cache, size_t epoch, void *value, size_t size)
{
    struct gv_cached_epoch *old = find(cache, epoch);
    if (old)
        evict(cache, old);
    while (cache->entries.count && cache->size + size > cache->budget) {
        old = cache->entries.items;
        GV_EACH (entry, &cache->entries)
            old = entry->used < old->used ? entry : old;
        evict(cache, old);
    }
    if (!GV_PUSH(&cache->entries, (struct gv_cached_epoch){epoch, value, size, ++cache->uses})) {
        cache->release(value);
        return false;
    }
    cache->size += size;
    return true;
}
