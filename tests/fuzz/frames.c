/*
 * A whole capture. Each piece of the input is a frame's type, a byte of quirks, and its plain
 * payload; the harness adds compression, numbers and checksums, which would wall a fuzzer out.
 */
#include "protocol/frame.h"
#include "tests/fuzz/harness.h"

enum quirk {
    AS_IT_IS = 1 << 0,   /* no frame is made of it */
    COMPRESSED = 1 << 1, /* already, or so it claims */
    UNNUMBERED = 1 << 2,
    AFTER_HOLE = 1 << 3,
    REPEATED = 1 << 4,
    SPOILT = 1 << 5,
};

static void run(struct gv_bytes input)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer file = {0};
    gv_preamble_write(&file);
    uint64_t sequence = 0;
    bool first = true;
    for (struct gv_cursor rest = gv_cursor_over(input.data, input.size); gv_cursor_left(&rest);) {
        struct gv_cursor piece = gv_piece_next(&rest);
        uint8_t type = gv_cursor_u8(&piece), quirks = gv_cursor_u8(&piece);
        struct gv_bytes payload = gv_cursor_bytes(&piece, gv_cursor_left(&piece));
        if (quirks & AS_IT_IS) {
            gv_buffer_append(&file, payload.data, payload.size);
            continue;
        }
        size_t begin = gv_frame_begin(&file);
        bool packed = type == GV_FRAME_SAMPLES && !(quirks & COMPRESSED);
        if (packed)
            gv_fuzz_pack(payload, first, &file);
        else
            gv_buffer_append(&file, payload.data, payload.size);
        first = type == GV_FRAME_EPOCH || (first && !packed);
        bool numbered = type > GV_FRAME_ATTRS && !(quirks & UNNUMBERED);
        sequence += numbered + !!(quirks & AFTER_HOLE) - !!(quirks & REPEATED);
        GV_MUST(gv_frame_end(&file, begin, type,
                             packed || quirks & COMPRESSED ? GV_FRAME_COMPRESSED : 0,
                             numbered ? sequence : 0, &(struct gv_error){0}) == 0);
        file.data[file.size - 1] ^= quirks & SPOILT;
    }
    gv_fuzz_read(gv_buffer_bytes(&file));
}

static void sow(struct gv_seeds *seeds)
{
    for (uint32_t word_size = 4; word_size <= 8; word_size += 4) {
        GV_SCOPED(gv_builder_clear) struct gv_builder made;
        gv_fuzz_scene(&made, word_size);
        gv_fuzz_unseal(gv_buffer_bytes(&made.out), gv_seeds_add(seeds));
    }
}

const struct gv_harness gv_fuzz_frames = {"frames", run, sow};
