/*
 * Decodes the samples of a file that has been scanned, from any epoch on. Each epoch decodes alone,
 * so threads decode the next few side by side. The pieces come in the same order with or without
 * them.
 */
#pragma once

#include "tools/import/merge.h"

struct gv_epoch_reader_setup {
    const struct gv_model *model; /* which may gain epochs, and its last epoch frames */
    int fd;                       /* borrowed, and read with pread */
    uint64_t base;                /* the position in the file of the capture's first byte */
    size_t first;
    size_t threads;        /* at most; 0 to decode on the caller's */
    size_t read_ahead_end; /* threads take no epoch from this one on */
    bool whole_batches;    /* no sample stays interned */
};

struct gv_epoch_piece {
    enum {
        GV_PIECE_ERROR = -1,
        GV_PIECE_NONE,  /* the model knows of no more, for now */
        GV_PIECE_EPOCH, /* one begins */
        GV_PIECE_BLOCK,
        GV_PIECE_MALFORMED, /* the error says how; the rest of the epoch is left out */
    } kind;
    size_t epoch;
    struct gv_block *block; /* prepared, and the caller's to add or free */
    uint64_t offset;        /* of the frame that is malformed */
};

struct gv_epoch_reader *gv_epoch_reader_new(const struct gv_epoch_reader_setup *setup);
void gv_epoch_reader_free(struct gv_epoch_reader *reader);
GV_DEFINE_AUTO(struct gv_epoch_reader, gv_epoch_reader_free)

/* It reuses the blocks that `merge` has spent. */
struct gv_epoch_piece gv_epoch_reader_next(struct gv_epoch_reader *reader, struct gv_merge *merge,
                                           struct gv_error *error);

/* How many threads are worth starting on this machine. */
size_t gv_epoch_reader_threads(void);
