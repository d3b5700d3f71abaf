/* A harness gives one parser any bytes, and aborts if something that must hold does not. */
#pragma once

#include <stdio.h>

#include "common/cursor.h"
#include "common/vector.h"
#include "tests/support/builder.h"

struct gv_seeds {
    GV_VECTOR(struct gv_buffer) inputs;
};

struct gv_harness {
    const char *name;
    void (*run)(struct gv_bytes input);
    void (*sow)(struct gv_seeds *seeds);
};

extern const struct gv_harness gv_fuzz_btf, gv_fuzz_codec, gv_fuzz_formats, gv_fuzz_frames,
    gv_fuzz_index, gv_fuzz_markers, gv_fuzz_options, gv_fuzz_perf_data, gv_fuzz_programs,
    gv_fuzz_requests, gv_fuzz_tracks, gv_fuzz_trace_dat, gv_fuzz_trace_text;

/* Also makes ready to run it. Aborts if there is none of that name. */
const struct gv_harness *gv_harness_find(const char *name);

/* Returns a new, empty seed, which is valid until the next. */
struct gv_buffer *gv_seeds_add(struct gv_seeds *seeds);
void gv_seeds_add_text(struct gv_seeds *seeds, const char *text);
void gv_seeds_clear(struct gv_seeds *seeds);

/* An input of several pieces has a mark after each, and no lengths, so that any can grow. */
void gv_piece_end(struct gv_buffer *input);
struct gv_cursor gv_piece_next(struct gv_cursor *input);
/* A copy with a NUL after it, for the caller to free. */
char *gv_piece_text(struct gv_cursor piece);

/* Makes a small capture that has every kind of event and of frame. */
void gv_fuzz_scene(struct gv_builder *made, uint32_t word_size);
/* Appends each of a capture's frames as a piece: its type, a byte of 0, and its plain payload. */
void gv_fuzz_unseal(struct gv_bytes capture, struct gv_buffer *pieces);
/* Appends the compressed payload that holds `plain`, as the next piece of a zstd stream. */
void gv_fuzz_pack(struct gv_bytes plain, bool first, struct gv_buffer *out);
/* Reads a file of any format through the analyses, and then through one export. */
void gv_fuzz_read(struct gv_bytes file);
/* Reports on a short time after each of the first few checkpoints of a source. */
void gv_fuzz_query_ranges(struct gv_source *source);
