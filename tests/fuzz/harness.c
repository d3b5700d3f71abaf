#include "tests/fuzz/harness.h"

#include "common/log.h"

static const char piece_mark[] = "\n\f\n";

const struct gv_harness *gv_harness_find(const char *name)
{
    static const struct gv_harness *const all[] = {
        &gv_fuzz_btf,        &gv_fuzz_codec,    &gv_fuzz_formats, &gv_fuzz_frames,
        &gv_fuzz_index,      &gv_fuzz_markers,  &gv_fuzz_options, &gv_fuzz_perf_data,
        &gv_fuzz_programs,   &gv_fuzz_requests, &gv_fuzz_tracks,  &gv_fuzz_trace_dat,
        &gv_fuzz_trace_text,
    };
    gv_log_set_level(GV_LOG_ERROR);
    unsetenv("DEBUGINFOD_URLS");
    for (size_t i = 0; name && i < GV_LENGTH(all); i++)
        if (!strcmp(all[i]->name, name))
            return all[i];
    fprintf(stderr, "there is no harness called %s\n", name ?: "that");
    abort();
}

struct gv_buffer *gv_seeds_add(struct gv_seeds *seeds)
{
    GV_MUST(GV_PUSH(&seeds->inputs, (struct gv_buffer){0}));
    return &GV_LAST(&seeds->inputs);
}

void gv_seeds_add_text(struct gv_seeds *seeds, const char *text)
{
    gv_buffer_printf(gv_seeds_add(seeds), "%s", text);
}

void gv_seeds_clear(struct gv_seeds *seeds)
{
    GV_EACH (seed, &seeds->inputs)
        gv_buffer_clear(seed);
    GV_RELEASE(&seeds->inputs);
}

void gv_piece_end(struct gv_buffer *input)
{
    gv_buffer_append(input, piece_mark, strlen(piece_mark));
}

struct gv_cursor gv_piece_next(struct gv_cursor *input)
{
    const uint8_t *mark = memmem(input->at, gv_cursor_left(input), piece_mark, strlen(piece_mark));
    struct gv_bytes piece =
        gv_cursor_bytes(input, mark ? (size_t)(mark - input->at) : gv_cursor_left(input));
    gv_cursor_take(input, mark ? strlen(piece_mark) : 0);
    return gv_cursor_over(piece.data, piece.size);
}

char *gv_piece_text(struct gv_cursor piece)
{
    char *text = strndup((const char *)piece.at, gv_cursor_left(&piece));
    GV_MUST(text);
    return text;
}
