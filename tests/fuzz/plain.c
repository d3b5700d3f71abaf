/*
 * Runs a harness with no fuzzer: fuzz HARNESS RUNS [FILE...]. It is given its seeds, the files and
 * the harness's past findings, and then RUNS changed copies of those, the same ones every time.
 */
#include "tests/support/unit.h"

#include <glob.h>

#include "common/file.h"
#include "tests/fuzz/harness.h"

static void change(struct gv_buffer *input, uint64_t *random)
{
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff, '0', '9', ',', '"', '(', '%', '\n'};
    if (!input->size)
        return;
    size_t at = gv_random_below(random, (uint32_t)input->size);
    size_t from = gv_random_below(random, (uint32_t)input->size);
    size_t count = 1 + gv_random_below(random, 9);
    count = GV_MIN(count, input->size - GV_MAX(at, from));
    uint32_t way = gv_random_below(random, 8);
    if (way < 3) {
        input->data[at] ^= (uint8_t)(1 << gv_random_below(random, 8));
    } else if (way < 6) {
        memset(input->data + at, edges[gv_random_below(random, sizeof(edges))],
               way == 5 ? count : 1);
    } else if (way == 6) {
        memmove(input->data + at, input->data + from, count);
    } else {
        input->size -= count;
        memmove(input->data + at, input->data + at + count, input->size - at);
    }
}

static void add_file(struct gv_seeds *seeds, const char *path)
{
    GV_MUST(gv_file_read(AT_FDCWD, path, GV_MIB, gv_seeds_add(seeds)) == 0);
}

int main(int argc, char **argv)
{
    GV_MUST(argc >= 3);
    const struct gv_harness *harness = gv_harness_find(argv[1]);
    GV_SCOPED(gv_seeds_clear) struct gv_seeds seeds = {0};
    harness->sow(&seeds);
    for (int i = 3; i < argc; i++)
        add_file(&seeds, argv[i]);
    char pattern[64];
    snprintf(pattern, sizeof(pattern), "tests/fuzz/findings/%s-*", harness->name);
    GV_SCOPED(globfree) glob_t findings = {0};
    glob(pattern, 0, NULL, &findings);
    for (size_t i = 0; i < findings.gl_pathc; i++)
        add_file(&seeds, findings.gl_pathv[i]);
    GV_MUST(seeds.inputs.count);

    uint64_t random = 1, runs = seeds.inputs.count + strtoul(argv[2], NULL, 10);
    for (uint64_t run = 0; run < runs; run++) {
        const struct gv_buffer *seed = &seeds.inputs.items[run % seeds.inputs.count];
        GV_SCOPED(gv_buffer_clear) struct gv_buffer input = {0};
        gv_buffer_append(&input, seed->data, seed->size);
        for (uint32_t n = run < seeds.inputs.count ? 0 : 1 + gv_random_below(&random, 4); n; n--)
            change(&input, &random);
        gv_buffer_shrink(&input);
        harness->run(gv_buffer_bytes(&input));
    }
    return 0;
}
