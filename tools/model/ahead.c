#include "tools/model/ahead.h"

#include "common/thread.h"
#include "protocol/reader.h"

#define READ_SIZE (128 * GV_KIB)
#define MOST_SIZE (4 * GV_MIB)

enum {
    MOST_FRAMES = 64,
};

struct decoded {
    uint64_t offset;
    struct gv_batch batch;
    bool failed;
};

struct gv_ahead {
    struct gv_ahead_start next;
    struct gv_reader reader;
    struct gv_decoder *decoder;
    struct gv_error error; /* of the frame that failed, which is the last */
    pthread_t thread;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    struct decoded queue[MOST_FRAMES];
    size_t first;
    size_t count;
    size_t size;
    struct gv_batch spare; /* memory for the next frame */
    bool unwanted;
    bool ended;
};

static bool read_frame(struct gv_ahead *ahead, struct gv_frame *frame)
{
    for (;;) {
        enum gv_read_result result = gv_reader_next(&ahead->reader, frame, &ahead->error);
        if (result != GV_READ_MORE)
            return result == GV_READ_FRAME;
        uint8_t *room = gv_reader_room(&ahead->reader, READ_SIZE);
        ssize_t got =
            room ? pread(ahead->next.fd, room, READ_SIZE, (off_t)ahead->next.position) : 0;
        if (got <= 0)
            return false;
        gv_reader_filled(&ahead->reader, (size_t)got);
        ahead->next.position += (uint64_t)got;
    }
}

static bool next_for_decoder(struct gv_ahead *ahead, struct gv_frame *frame)
{
    while (read_frame(ahead, frame)) {
        uint64_t last = ahead->next.sequence;
        bool epoch = frame->type == GV_FRAME_EPOCH, ours = epoch || frame->type == GV_FRAME_SAMPLES;
        if (!frame->sequence && !ours)
            continue;
        if (epoch ? frame->sequence <= last : frame->sequence != last + 1)
            return false;
        ahead->next.sequence = frame->sequence;
        if (ours)
            return true;
    }
    return false;
}

/* Queues `decoded`, and leaves it empty. Returns whether another is wanted. */
static bool hand_over(struct gv_ahead *ahead, struct decoded *decoded)
{
    pthread_mutex_lock(&ahead->lock);
    ahead->queue[(ahead->first + ahead->count++) % MOST_FRAMES] = *decoded;
    ahead->size += gv_batch_size(&decoded->batch);
    pthread_cond_signal(&ahead->changed);
    bool wanted = !decoded->failed;
    while (!ahead->unwanted &&
           (ahead->count == MOST_FRAMES || (ahead->size > MOST_SIZE && ahead->count > 1)))
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    decoded->batch = ahead->spare;
    ahead->spare = (struct gv_batch){0};
    wanted &= !ahead->unwanted;
    pthread_mutex_unlock(&ahead->lock);
    return wanted;
}

static void *run(void *context)
{
    struct gv_ahead *ahead = context;
    struct decoded decoded = {0};
    struct gv_frame frame;
    for (bool wanted = true; wanted && next_for_decoder(ahead, &frame);) {
        decoded.offset = ahead->reader.offset - frame.whole.size;
        if (frame.type == GV_FRAME_EPOCH)
            gv_decoder_reset(ahead->decoder);
        else
            decoded.failed =
                gv_decoder_read(ahead->decoder, &frame, &decoded.batch, &ahead->error) < 0;
        wanted = hand_over(ahead, &decoded);
    }
    gv_batch_clear(&decoded.batch);
    pthread_mutex_lock(&ahead->lock);
    ahead->ended = true;
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

/* Called with the lock held. The frame's batch goes to `batch`, if there is one. */
static void pop(struct gv_ahead *ahead, struct gv_batch *batch)
{
    struct gv_batch left = ahead->queue[ahead->first].batch;
    ahead->size -= gv_batch_size(&left);
    if (batch) {
        left = *batch;
        *batch = ahead->queue[ahead->first].batch;
    }
    if (ahead->spare.samples.capacity) {
        gv_batch_clear(&left);
    } else {
        gv_batch_clear(&ahead->spare);
        ahead->spare = left;
    }
    ahead->first = (ahead->first + 1) % MOST_FRAMES;
    /* Waking it for each small frame would cost more than decoding that. */
    if (--ahead->count <= MOST_FRAMES / 2)
        pthread_cond_signal(&ahead->changed);
}

int gv_ahead_take(struct gv_ahead *ahead, uint64_t offset, struct gv_batch *batch,
                  struct gv_error *error)
{
    if (!ahead)
        return 0;
    int result = 0;
    pthread_mutex_lock(&ahead->lock);
    while (!result && (ahead->count || !ahead->ended)) {
        const struct decoded *first = &ahead->queue[ahead->first];
        if (!ahead->count) {
            pthread_cond_wait(&ahead->changed, &ahead->lock);
        } else if (first->offset > offset) {
            result = gv_fail(error, "the file changed while it was being read");
        } else {
            if (first->offset == offset)
                result = first->failed ? -1 : 1;
            if (result < 0)
                *error = ahead->error;
            pop(ahead, result ? batch : NULL);
        }
    }
    pthread_mutex_unlock(&ahead->lock);
    return result;
}

struct gv_ahead *gv_ahead_new(struct gv_ahead_start start, struct gv_decoder *decoder)
{
    GV_AUTO(free) struct gv_ahead *ahead = malloc(sizeof(*ahead));
    if (!ahead)
        return NULL;
    *ahead = (struct gv_ahead){start,
                               {.offset = start.offset, .opened = true},
                               decoder,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
    return gv_thread_start(&ahead->thread, 0, run, ahead) == 0 ? GV_TAKE(ahead) : NULL;
}

void gv_ahead_free(struct gv_ahead *ahead)
{
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->unwanted = true;
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    pthread_join(ahead->thread, NULL);
    while (ahead->count)
        pop(ahead, NULL);
    gv_batch_clear(&ahead->spare);
    gv_reader_clear(&ahead->reader);
    free(ahead);
}
