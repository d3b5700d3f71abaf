#include "tools/import/epoch_reader.h"

#include <sched.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/thread.h"
#include "protocol/reader.h"

#define READ_SIZE (64 * GV_KIB)
/* Of the blocks that are decoded and not yet taken, from all threads together. */
#define MOST_AHEAD (8 * GV_MIB)
/* The frames of a round overlap in time, so they share a block, and are sorted on the thread that
 * decodes them. A block of this size takes no further frame. */
#define FULL_BLOCK (2 * GV_MIB)

enum {
    /* This many keep the thread that takes their blocks busy. */
    MOST_THREADS = 3,
    /* The thread whose epoch is being taken may always be this many blocks ahead. */
    LEAST_AHEAD = 2,
};

/* Reads the frames of one epoch. */
struct decoding {
    struct gv_decoder *decoder;
    struct gv_reader frames;
    struct gv_block_scratch scratch;
    size_t epoch;
    uint64_t position; /* of the next byte to read */
    /* What ends the epoch early. It is given after the block that it cut short. */
    struct gv_epoch_piece fault;
    struct gv_error error;
};

struct worker {
    struct gv_epoch_reader *reader;
    pthread_t thread;
    bool started;
    struct decoding decoding;
    pthread_cond_t wanted;

    /* Under the lock. */
    bool assigned; /* it has an epoch, whose pieces have not all been taken */
    bool done;     /* and they are all in the queue */
    size_t epoch;
    uint64_t offset, end;
    GV_VECTOR(struct gv_epoch_piece) queue;
    size_t taken;
};

struct gv_epoch_reader {
    struct gv_epoch_reader_setup setup;
    size_t epoch; /* whose pieces are being given */
    bool begun;
    size_t next_to_assign;
    struct decoding own; /* for an epoch that no worker has */
    bool own_failed;
    bool *interned; /* by type */

    pthread_mutex_t lock;
    pthread_cond_t delivered;
    size_t head;  /* `epoch`, for the workers */
    size_t ahead; /* bytes */
    bool stopping;
    GV_VECTOR(struct gv_block *) spares;
    struct worker workers[MOST_THREADS];
};

size_t gv_epoch_reader_threads(void)
{
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : MOST_THREADS;
    return count > 1 ? (size_t)GV_MIN(count, MOST_THREADS) : 0;
}

static void decoding_clear(struct decoding *decoding)
{
    gv_decoder_free(decoding->decoder);
    gv_reader_clear(&decoding->frames);
    gv_block_scratch_clear(&decoding->scratch);
}

static void begin(struct decoding *decoding, const struct gv_epoch_reader *reader, size_t epoch,
                  uint64_t offset)
{
    const struct gv_model *model = reader->setup.model;
    /* The scan made a decoder of the same attrs, so this cannot fail. */
    if (!decoding->decoder)
        decoding->decoder = gv_must_exist(gv_decoder_new(model->attrs, &(struct gv_error){0}));
    gv_decoder_limit_cpus(decoding->decoder, gv_model_highest_cpu(model));
    for (uint32_t type = 0; type < model->types.count; type++)
        if (reader->interned[type])
            gv_decoder_keep_interned(decoding->decoder, type);
    gv_decoder_reset(decoding->decoder);
    gv_reader_clear(&decoding->frames);
    decoding->frames = (struct gv_reader){.offset = offset, .opened = true};
    decoding->epoch = epoch;
    decoding->position = offset;
    decoding->fault = (struct gv_epoch_piece){.kind = GV_PIECE_NONE, .epoch = epoch};
}

/* Returns 1 with the next frame of samples before `end`, 0 if there is none, or -1. */
static int next_frame(struct decoding *decoding, const struct gv_epoch_reader_setup *setup,
                      uint64_t end, struct gv_frame *frame, struct gv_error *error)
{
    while (decoding->frames.offset < end) {
        enum gv_read_result result = gv_reader_next(&decoding->frames, frame, error);
        if (result == GV_READ_FRAME && frame->type == GV_FRAME_SAMPLES)
            return 1;
        if (result == GV_READ_FRAME)
            continue;
        size_t size = (size_t)GV_MIN(end - decoding->position, READ_SIZE);
        ssize_t got = result != GV_READ_MORE
                          ? 0
                          : pread(setup->fd, gv_reader_room(&decoding->frames, size), size,
                                  (off_t)(setup->base + decoding->position));
        if (got <= 0)
            return got ? gv_fail_errno(error, errno, "cannot read it")
                       : gv_fail(error, "the file changed while it was being read");
        gv_reader_filled(&decoding->frames, (size_t)got);
        decoding->position += (uint64_t)got;
    }
    return 0;
}

static bool has_more(const struct decoding *decoding, uint64_t end)
{
    return decoding->fault.kind != GV_PIECE_NONE || decoding->frames.offset < end;
}

/* Returns whether it added the next frame to the block. */
static bool add_frame(struct decoding *decoding, const struct gv_epoch_reader_setup *setup,
                      uint64_t end, struct gv_block *block)
{
    struct gv_frame frame;
    struct gv_error *error = &decoding->error;
    int result = next_frame(decoding, setup, end, &frame, error);
    if (result < 0)
        decoding->fault.kind = GV_PIECE_ERROR;
    if (result <= 0)
        return false;
    if (gv_decoder_add(decoding->decoder, &frame, &block->batch, &block->entries, error) == 0)
        return true;
    decoding->fault.kind = GV_PIECE_MALFORMED;
    decoding->fault.offset = decoding->frames.offset - frame.whole.size;
    return false;
}

/* Takes `block` over, which may be NULL. */
static struct gv_epoch_piece decode(struct decoding *decoding,
                                    const struct gv_epoch_reader_setup *setup, uint64_t end,
                                    struct gv_block *block)
{
    size_t frames = 0;
    block = gv_block_recycle(block);
    block->epoch = decoding->epoch;
    while (decoding->fault.kind == GV_PIECE_NONE && !block->batch.round_time &&
           (!frames || gv_block_size(block) < FULL_BLOCK) && add_frame(decoding, setup, end, block))
        frames++;
    if (!frames) {
        gv_block_free(block);
        return decoding->fault;
    }
    gv_block_prepare(block, setup->model, &decoding->scratch);
    return (struct gv_epoch_piece){.kind = GV_PIECE_BLOCK, .epoch = block->epoch, .block = block};
}

static bool may_work(const struct worker *worker)
{
    const struct gv_epoch_reader *reader = worker->reader;
    bool awaited =
        worker->epoch == reader->head && worker->queue.count - worker->taken < LEAST_AHEAD;
    return worker->assigned && !worker->done && (awaited || reader->ahead < MOST_AHEAD);
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct gv_epoch_reader *reader = worker->reader;
    struct decoding *decoding = &worker->decoding;
    pthread_mutex_lock(&reader->lock);
    while (!reader->stopping) {
        if (!may_work(worker)) {
            pthread_cond_wait(&worker->wanted, &reader->lock);
            continue;
        }
        struct gv_block *block =
            reader->spares.count ? reader->spares.items[--reader->spares.count] : NULL;
        bool first = !worker->queue.count;
        pthread_mutex_unlock(&reader->lock);
        if (first)
            begin(decoding, reader, worker->epoch, worker->offset);
        struct gv_epoch_piece piece = decode(decoding, &reader->setup, worker->end, block);
        bool last = piece.kind != GV_PIECE_BLOCK || !has_more(decoding, worker->end);
        pthread_mutex_lock(&reader->lock);
        if (piece.kind != GV_PIECE_NONE)
            GV_PUSH(&worker->queue, piece);
        reader->ahead += piece.block ? gv_block_size(piece.block) : 0;
        worker->done = last;
        if (worker->epoch == reader->head)
            pthread_cond_signal(&reader->delivered);
    }
    pthread_mutex_unlock(&reader->lock);
    return NULL;
}

/* Whether an epoch will gain no more frames. */
static bool is_closed(const struct gv_model *model, size_t epoch)
{
    return epoch + !model->finished < model->epochs.count;
}

/* Called with the lock held, as an epoch begins. A thread that cannot be started costs only time.
 */
static void assign_epochs(struct gv_epoch_reader *reader)
{
    const struct gv_epoch_reader_setup *setup = &reader->setup;
    size_t epoch = GV_MAX(reader->next_to_assign, reader->epoch);
    for (; epoch < GV_MIN(reader->epoch + setup->threads, setup->read_ahead_end) &&
           is_closed(setup->model, epoch);
         epoch++) {
        struct worker *worker = &reader->workers[epoch % setup->threads];
        worker->started = worker->started || gv_thread_start(&worker->thread, 0, work, worker) == 0;
        worker->assigned = worker->started;
        worker->done = false;
        worker->epoch = epoch;
        worker->offset = setup->model->epochs.items[epoch].offset;
        worker->end = setup->model->epochs.items[epoch].end;
        worker->queue.count = worker->taken = 0;
    }
    reader->next_to_assign = epoch;
    reader->head = reader->epoch;
}

static void wake_workers(struct gv_epoch_reader *reader)
{
    for (struct worker *worker = reader->workers; worker < reader->workers + reader->setup.threads;
         worker++)
        if (reader->stopping || may_work(worker))
            pthread_cond_signal(&worker->wanted);
}

/* The worker that has the epoch at hand, or NULL. Only the caller's thread changes what this reads.
 */
static struct worker *current_worker(struct gv_epoch_reader *reader)
{
    struct worker *worker =
        reader->setup.threads ? &reader->workers[reader->epoch % reader->setup.threads] : NULL;
    return worker && worker->assigned && worker->epoch == reader->epoch ? worker : NULL;
}

static struct gv_epoch_piece take_from(struct worker *worker, struct gv_merge *merge,
                                       struct gv_error *error)
{
    struct gv_epoch_reader *reader = worker->reader;
    struct gv_epoch_piece piece = {.kind = GV_PIECE_NONE, .epoch = worker->epoch};
    pthread_mutex_lock(&reader->lock);
    while (merge->spent.count)
        GV_PUSH(&reader->spares, merge->spent.items[--merge->spent.count]);
    while (worker->taken == worker->queue.count && !worker->done)
        pthread_cond_wait(&reader->delivered, &reader->lock);
    if (worker->taken < worker->queue.count)
        piece = worker->queue.items[worker->taken++];
    else
        worker->assigned = false;
    if (piece.block)
        reader->ahead -= gv_block_size(piece.block);
    else if (piece.kind != GV_PIECE_NONE)
        *error = worker->decoding.error;
    wake_workers(reader);
    pthread_mutex_unlock(&reader->lock);
    return piece;
}

static struct gv_epoch_piece take_own(struct gv_epoch_reader *reader, struct gv_merge *merge,
                                      struct gv_error *error)
{
    uint64_t end = reader->setup.model->epochs.items[reader->epoch].end;
    if (reader->own_failed || !has_more(&reader->own, end))
        return (struct gv_epoch_piece){.kind = GV_PIECE_NONE, .epoch = reader->epoch};
    struct gv_epoch_piece piece = decode(&reader->own, &reader->setup, end, gv_merge_block(merge));
    if (piece.kind == GV_PIECE_MALFORMED || piece.kind == GV_PIECE_ERROR)
        *error = reader->own.error;
    reader->own_failed = piece.kind == GV_PIECE_MALFORMED;
    return piece;
}

struct gv_epoch_piece gv_epoch_reader_next(struct gv_epoch_reader *reader, struct gv_merge *merge,
                                           struct gv_error *error)
{
    const struct gv_model *model = reader->setup.model;
    if (reader->begun) {
        struct worker *worker = current_worker(reader);
        struct gv_epoch_piece piece =
            worker ? take_from(worker, merge, error) : take_own(reader, merge, error);
        if (piece.kind != GV_PIECE_NONE || !is_closed(model, reader->epoch))
            return piece;
        reader->epoch++;
        reader->begun = false;
    }
    if (reader->epoch >= model->epochs.count)
        return (struct gv_epoch_piece){.kind = GV_PIECE_NONE, .epoch = reader->epoch};
    pthread_mutex_lock(&reader->lock);
    assign_epochs(reader);
    wake_workers(reader);
    pthread_mutex_unlock(&reader->lock);
    if (!current_worker(reader))
        begin(&reader->own, reader, reader->epoch, model->epochs.items[reader->epoch].offset);
    reader->begun = true;
    reader->own_failed = false;
    return (struct gv_epoch_piece){.kind = GV_PIECE_EPOCH, .epoch = reader->epoch};
}

struct gv_epoch_reader *gv_epoch_reader_new(const struct gv_epoch_reader_setup *setup)
{
    struct gv_epoch_reader *reader = GV_NEW(struct gv_epoch_reader);
    *reader = (struct gv_epoch_reader){.setup = *setup,
                                       .epoch = setup->first,
                                       .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .delivered = PTHREAD_COND_INITIALIZER};
    reader->interned = gv_zalloc(setup->model->types.count, sizeof(*reader->interned));
    GV_EACH (type, &setup->model->types)
        reader->interned[type->index] =
            !setup->whole_batches && gv_block_may_intern(setup->model, type);
    reader->setup.threads = GV_MIN(setup->threads, MOST_THREADS);
    for (size_t i = 0; i < MOST_THREADS; i++)
        reader->workers[i] = (struct worker){.reader = reader, .wanted = PTHREAD_COND_INITIALIZER};
    return reader;
}

void gv_epoch_reader_free(struct gv_epoch_reader *reader)
{
    if (!reader)
        return;
    pthread_mutex_lock(&reader->lock);
    reader->stopping = true;
    wake_workers(reader);
    pthread_mutex_unlock(&reader->lock);
    for (struct worker *worker = reader->workers; worker < reader->workers + MOST_THREADS;
         worker++) {
        if (worker->started)
            pthread_join(worker->thread, NULL);
        for (size_t i = worker->taken; i < worker->queue.count; i++)
            gv_block_free(worker->queue.items[i].block);
        GV_RELEASE(&worker->queue);
        decoding_clear(&worker->decoding);
    }
    GV_EACH (block, &reader->spares)
        gv_block_free(*block);
    GV_RELEASE(&reader->spares);
    decoding_clear(&reader->own);
    free(reader->interned);
    free(reader);
}
