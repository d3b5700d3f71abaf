/* Runs the harness that $GAVIAL_HARNESS names under libFuzzer. The last argument is the corpus. */
#include "common/file.h"
#include "tests/fuzz/harness.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct gv_harness *harness;

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    harness = gv_harness_find(getenv("GAVIAL_HARNESS"));
    GV_SCOPED(gv_seeds_clear) struct gv_seeds seeds = {0};
    GV_SCOPED(gv_close) int corpus = open((*argv)[*argc - 1], O_DIRECTORY | O_CLOEXEC);
    if (corpus >= 0)
        harness->sow(&seeds);
    GV_EACH (seed, &seeds.inputs) {
        char name[32];
        snprintf(name, sizeof(name), "seed-%td", seed - seeds.inputs.items);
        GV_SCOPED(gv_close) int fd = openat(corpus, name, O_WRONLY | O_CREAT | O_TRUNC, 0666);
        GV_MUST(fd >= 0 && gv_file_write(fd, seed->data, seed->size) == 0);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    harness->run((struct gv_bytes){data, size});
    return 0;
}
