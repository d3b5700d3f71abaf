/* Cuts a stream of bytes, from a file or a link, into frames. It does no I/O. */
#pragma once

#include "protocol/frame.h"

/* All zeroes is a reader at the start of a stream. */
struct gv_reader {
    struct gv_buffer pending;
    size_t used;          /* of `pending` */
    uint64_t offset;      /* in the stream, of the first byte not yet used */
    size_t payload_limit; /* 0 for GV_MAX_PAYLOAD */
    bool opened;          /* the preamble is behind; set it to start at a frame */
    bool searching;       /* for the first good frame after damage */
};

enum gv_read_result {
    GV_READ_ERROR = -1, /* this is no stream of ours, or one of a newer format */
    GV_READ_MORE,
    GV_READ_FRAME,
    GV_READ_DAMAGE, /* once for each stretch of bad bytes, which later calls step over */
};

void gv_reader_clear(struct gv_reader *reader);

/* Returns room for `size` more bytes, or NULL. Frames returned earlier become invalid. */
uint8_t *gv_reader_room(struct gv_reader *reader, size_t size);
/* Says how much of that room was filled. */
void gv_reader_filled(struct gv_reader *reader, size_t size);

enum gv_read_result gv_reader_next(struct gv_reader *reader, struct gv_frame *frame,
                                   struct gv_error *error);

/* Steps over `size` bytes of the stream. Those that it has not been given must never be. */
void gv_reader_skip(struct gv_reader *reader, size_t size);
/* The bytes that are not yet part of a frame. */
struct gv_bytes gv_reader_rest(const struct gv_reader *reader);
