#include "tests/support/made_run.h"

#include "common/memory.h"
#include "tests/support/builder.h"

char *gv_made_json(const struct gv_view *view, const char *const *options, struct gv_source *source,
                   const struct gv_selection *selection, size_t *skipped)
{
    struct gv_error error;
    GV_SCOPED(gv_naming_clear) struct gv_naming naming = {0};
    GV_AUTO(gv_run_free) struct gv_run *run = gv_run_new(view);
    const struct gv_option_group groups[] = {gv_run_group(run, view->options), {0}};
    for (; *options; options += 2)
        GV_MUST(gv_args_set(groups, options[0], options[1], &error) == 0);
    struct gv_reading *reading = &run->reading;
    *reading = (struct gv_reading){.name = source->name, .source = source, .naming = &naming};
    gv_selection_copy(&reading->selection, selection);
    reading->selection.given_from =
        (struct gv_moment){selection->from != 0, .value = selection->from};
    reading->selection.given_to =
        (struct gv_moment){selection->to != UINT64_MAX, .value = selection->to};

    GV_AUTO(free) char *text = NULL;
    size_t size;
    gv_run_set_json(run, gv_must_exist(open_memstream(&text, &size)));
    bool failed = gv_run_prepare(run, &error) < 0 ||
                  gv_naming_bind(&naming, &source->model, &error) < 0 ||
                  gv_run_begin(run, &error) < 0 || gv_run_read(run, &error) < 0 ||
                  gv_run_finish(run, &error) < 0;
    if (!failed)
        gv_run_write_json(run);
    GV_MUST(fclose(run->out.file) == 0);
    if (skipped)
        *skipped += reading->query.start && reading->query.stop;
    return failed ? gv_strdup(error.cause) : GV_TAKE(text);
}
