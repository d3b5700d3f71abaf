/* A perf.data, in either form. perf_seeds.py makes more seeds. */
#include "tests/fuzz/harness.h"
#include "tools/export/export.h"

#include "common/file.h"

/* What gavial export makes of the scene. */
static void sow(struct gv_seeds *seeds)
{
    struct gv_error error;
    GV_SCOPED(gv_builder_clear) struct gv_builder made;
    gv_fuzz_scene(&made, 8);
    GV_AUTO(gv_source_free)
    struct gv_source *source = gv_open_bytes(made.out.data, made.out.size, &error);
    GV_SCOPED(gv_selection_clear) struct gv_selection all = {0};
    GV_SCOPED(gv_naming_clear) struct gv_naming naming = {0};
    GV_SCOPED(gv_close) int fd = gv_file_temporary(&error);
    GV_MUST(source && fd >= 0 && gv_selection_bind(&all, &source->model, &error) == 0 &&
            gv_naming_bind(&naming, &source->model, &error) == 0);
    GV_SCOPED(gv_export_clear) struct gv_export out = {source, &all, &naming, {0}, fd, "a seed"};
    GV_MUST(gv_export_format_find("perf", &error)->write(&out, &error) == 0);
    GV_MUST(gv_file_read(AT_FDCWD, gv_fd_path(fd).text, GV_MIB, gv_seeds_add(seeds)) == 0);
}

const struct gv_harness gv_fuzz_perf_data = {"perf_data", gv_fuzz_read, sow};
