/*
 * A compressed payload is its plain size, as a varint, and then zstd data. That data is one whole
 * zstd frame in a message, and the next piece of the epoch's zstd stream in a samples frame.
 */
#pragma once

#include <zstd.h>

#include "common/buffer.h"
#include "common/error.h"

GV_DEFINE_AUTO(ZSTD_CCtx, ZSTD_freeCCtx)
GV_DEFINE_AUTO(ZSTD_DCtx, ZSTD_freeDCtx)

/* Set up for a small board: fast, with a window of 2^window_log bytes. NULL if out of memory. */
ZSTD_CCtx *gv_compressor_new(int window_log);
/* Appends what zstd gives for `plain`. */
int gv_compress(ZSTD_CCtx *compressor, struct gv_bytes plain, ZSTD_EndDirective then,
                struct gv_buffer *out, struct gv_error *error);

/* Refuses windows that would let a small file ask for much memory. NULL if out of memory. */
ZSTD_DCtx *gv_decompressor_new(void);
/* Replaces `plain` with the content of a compressed payload. */
int gv_decompress(ZSTD_DCtx *decompressor, struct gv_bytes payload, struct gv_buffer *plain,
                  struct gv_error *error);
