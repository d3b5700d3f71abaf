/* Attrs and plain samples frames, as for `frames`. What decodes must survive the encoder, and
 * be the same if it stays interned. */
#include "protocol/decoder.h"
#include "tests/fuzz/harness.h"
#include "tools/import/block.h"

static bool same_bytes(const void *first, const void *second, size_t size, size_t second_size)
{
    return size == second_size && (!size || !memcmp(first, second, size));
}

static bool same_words(struct gv_words first, struct gv_words second)
{
    return same_bytes(first.data, second.data, first.count * 8, second.count * 8);
}

static void expect_same(const struct gv_sample *a, const struct gv_sample *b,
                        const Gv__Layout *layout)
{
    GV_MUST(a->time == b->time && a->ip == b->ip && a->period == b->period && a->pid == b->pid &&
            a->tid == b->tid && a->cpu == b->cpu && a->event == b->event && a->misc == b->misc &&
            a->raw.size == b->raw.size && !a->extra == !b->extra);
    bool padded = layout && layout->mask.len == a->raw.size;
    for (size_t i = 0; i < a->raw.size; i++)
        GV_MUST(!((a->raw.data[i] ^ b->raw.data[i]) & (padded ? layout->mask.data[i] : 0xff)));
    const struct gv_sample_extra *x = a->extra, *y = b->extra;
    GV_MUST(!x || (same_words(x->stack, y->stack) && same_words(x->values, y->values) &&
                   same_words(x->registers, y->registers) &&
                   same_bytes(x->user_stack.data, y->user_stack.data, x->user_stack.size,
                              y->user_stack.size)));
}

static void encode_again(const Gv__Attrs *attrs, const struct gv_batch *batch,
                         struct gv_encoder *encoder, struct gv_decoder *decoder)
{
    struct gv_error error;
    GV_SCOPED(gv_batch_clear) struct gv_batch again = {0};
    const struct gv_sample *samples = batch->samples.items;
    for (size_t first = 0, next = 0; next < batch->samples.count;) {
        if (!gv_encoder_add(encoder, &samples[next++]) && next < batch->samples.count)
            continue;
        GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
        struct gv_frame frame;
        GV_MUST(gv_encoder_write(encoder, batch->round_time, 1, &out, &error) == 0);
        GV_MUST(gv_frame_parse(gv_buffer_bytes(&out), GV_MAX_PAYLOAD, &frame) == GV_FRAME_GOOD);
        GV_MUST(gv_decoder_read(decoder, &frame, &again, &error) == 0);
        GV_MUST(again.samples.count == next - first && again.round_time == batch->round_time);
        GV_EACH (sample, &again.samples)
            expect_same(&samples[first++], sample, attrs->events[sample->event]->layout);
    }
}

/* Adds a frame to a block, and compares that with `batch`; or with a failure, for NULL. */
static void expect_interned(struct gv_decoder *decoder, const struct gv_frame *frame,
                            struct gv_block *block, const struct gv_batch *batch)
{
    size_t first = block->entries.list.count;
    int result =
        gv_decoder_add(decoder, frame, &block->batch, &block->entries, &(struct gv_error){0});
    GV_MUST((result == 0) == (batch != NULL));
    GV_MUST(block->entries.list.count - first == (batch ? batch->samples.count : 0));
    for (size_t i = first; batch && i < block->entries.list.count; i++) {
        struct gv_sample_room room;
        expect_same(&batch->samples.items[i - first],
                    gv_block_sample(block, &block->entries.list.items[i], &room), NULL);
    }
}

static void run(struct gv_bytes input)
{
    struct gv_error error;
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    struct gv_cursor rest = gv_cursor_over(input.data, input.size), piece = gv_piece_next(&rest);
    gv_cursor_u16(&piece);
    struct gv_frame frame = {.payload = {piece.at, gv_cursor_left(&piece)}};
    const Gv__Attrs *attrs = gv_message_read(&frame, &gv__attrs__descriptor, &arena, &error);
    GV_AUTO(gv_decoder_free) struct gv_decoder *decoder = attrs ? gv_decoder_new(attrs, &error) : 0;
    if (!decoder)
        return;
    GV_AUTO(gv_encoder_free) struct gv_encoder *encoder = gv_encoder_new(attrs, &error);
    GV_AUTO(gv_decoder_free) struct gv_decoder *second = gv_decoder_new(attrs, &error);
    GV_AUTO(gv_decoder_free) struct gv_decoder *interning = gv_decoder_new(attrs, &error);
    GV_MUST(encoder && second && interning);
    for (uint32_t type = 0; type < attrs->n_events; type++)
        gv_decoder_keep_interned(interning, type);
    struct gv_block *block = NULL;
    GV_SCOPED(gv_batch_clear) struct gv_batch batch = {0};
    for (bool first = true; gv_cursor_left(&rest);) {
        piece = gv_piece_next(&rest);
        if (gv_cursor_u16(&piece) != GV_FRAME_SAMPLES) {
            first = true;
            continue;
        }
        if (first) {
            gv_decoder_reset(decoder);
            gv_decoder_reset(interning);
        }
        if (first || batch.round_time || gv_block_size(block) > GV_MIB)
            block = gv_block_recycle(block);
        GV_SCOPED(gv_buffer_clear) struct gv_buffer payload = {0};
        gv_fuzz_pack((struct gv_bytes){piece.at, gv_cursor_left(&piece)}, first, &payload);
        frame.payload = gv_buffer_bytes(&payload);
        first = gv_decoder_read(decoder, &frame, &batch, &error) < 0;
        expect_interned(interning, &frame, block, first ? NULL : &batch);
        encode_again(attrs, &batch, encoder, second);
    }
    gv_block_free(block);
}

static void sow(struct gv_seeds *seeds)
{
    for (uint32_t word_size = 4; word_size <= 8; word_size += 4) {
        GV_SCOPED(gv_builder_clear) struct gv_builder made;
        GV_SCOPED(gv_buffer_clear) struct gv_buffer pieces = {0};
        gv_fuzz_scene(&made, word_size);
        gv_fuzz_unseal(gv_buffer_bytes(&made.out), &pieces);
        struct gv_buffer *seed = gv_seeds_add(seeds);
        /* The codec reads no format, and changes to one would be wasted. */
        for (size_t i = 0; i < made.attrs->n_events; i++)
            made.attrs->events[i]->name = made.attrs->events[i]->format = "";
        gv_buffer_append(seed, (uint8_t[]){GV_FRAME_ATTRS, 0}, 2);
        gv_message_append(seed, &made.attrs->base);
        struct gv_cursor rest = gv_cursor_over(pieces.data, pieces.size);
        while (gv_cursor_left(&rest)) {
            struct gv_cursor piece = gv_piece_next(&rest);
            if (*piece.at != GV_FRAME_SAMPLES && *piece.at != GV_FRAME_EPOCH)
                continue;
            gv_piece_end(seed);
            gv_buffer_append(seed, piece.at,
                             *piece.at == GV_FRAME_EPOCH ? 2 : gv_cursor_left(&piece));
        }
    }
}

const struct gv_harness gv_fuzz_codec = {"codec", run, sow};
