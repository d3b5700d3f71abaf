/* The records of a perf.data, one after another, with those that were compressed unpacked. */
#pragma once

#include "protocol/compress.h"
#include "tools/perf_data/format.h"

struct gv_perf_window {
    struct gv_buffer bytes;
    size_t used;
};

/* Set the first three fields, and put what was read already into `file`. */
struct gv_perf_stream {
    int fd;          /* not owned */
    uint64_t offset; /* of the first byte not yet used */
    uint64_t end;    /* of the records, or UINT64_MAX where only the input's end tells */

    struct gv_perf_window file;
    struct gv_perf_window
        plain; /* a record may begin in one compressed record and end in another */
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer packed; /* points into `file` */
    bool unpacking;
};

enum gv_perf_result {
    GV_PERF_ERROR = -1,
    GV_PERF_GOOD,
    GV_PERF_END,
    GV_PERF_CUT,     /* the input ends too early */
    GV_PERF_DAMAGED, /* the error says how; there is no way to the next record */
};

void gv_perf_stream_clear(struct gv_perf_stream *stream);

/* What these give is valid until the next call. */
enum gv_perf_result gv_perf_stream_next(struct gv_perf_stream *stream,
                                        struct gv_perf_record *record, struct gv_error *error);
/* Bytes that are no record. With NULL for `bytes`, any number are stepped over. */
enum gv_perf_result gv_perf_stream_take(struct gv_perf_stream *stream, uint64_t size,
                                        struct gv_bytes *bytes, struct gv_error *error);
