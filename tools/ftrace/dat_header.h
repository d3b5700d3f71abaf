/* All of a trace.dat but its events, in version 6 or 7. trace-cmd.dat(5) has the layout. */
#pragma once

#include "common/map.h"
#include "protocol/compress.h"
#include "tools/ftrace/trace.h"

#define GV_DAT_MAGIC "\x17\x08\x44tracing"

enum gv_dat_compression {
    GV_DAT_PLAIN,
    GV_DAT_ZSTD,
    GV_DAT_ZLIB,
};

/* Where the pages of one CPU of one instance are. */
struct gv_dat_buffer {
    uint32_t instance;
    uint32_t cpu;
    uint32_t page_size;
    bool compressed;
    uint64_t offset;
    uint64_t size;
};

struct gv_dat_format {
    const char *system;
    struct gv_bytes text;
};

/* Set `trace`, and leave the rest zeroes. */
struct gv_dat_header {
    struct gv_ftrace *trace;
    enum gv_dat_compression compression;
    ZSTD_DCtx *decompressor;
    uint64_t unpacked; /* bytes, since its owner last reset this */

    GV_VECTOR(const char *) instances; /* the top one is "" */
    GV_VECTOR(struct gv_dat_buffer) buffers;
    struct gv_map formats; /* gv_dat_format, by the event's id */
    struct gv_bytes kallsyms, printk_formats, cmdlines;

    /* A timestamp is multiplied and shifted, if there is a multiplier, and then moved. */
    uint32_t multiplier, shift;
    uint64_t time_offset;
    bool counts_ticks;

    GV_VECTOR(struct gv_buffer) sections; /* which all the above point into */
    size_t sections_size;
};

int gv_dat_header_read(struct gv_dat_header *header, struct gv_error *error);
void gv_dat_header_clear(struct gv_dat_header *header);

/*
 * Replaces `plain` with the compressed block at `*offset`, and steps over it. Returns 1, or 0 if it
 * is damaged, cut short or larger than `limit`, or -1.
 */
int gv_dat_unpack(struct gv_dat_header *header, uint64_t *offset, size_t limit,
                  struct gv_buffer *plain, struct gv_error *error);
