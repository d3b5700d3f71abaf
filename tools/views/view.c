#include "tools/views/view.h"

#include "common/memory.h"
#include "common/outfile.h"
#include "common/units.h"
#include "tools/views/ledger_output.h"

struct gv_run *gv_run_new(const struct gv_view *view)
{
    struct gv_run *run = gv_zalloc(1, view->size);
    if (view->defaults)
        memcpy(run, view->defaults, view->size);
    run->view = view;
    return run;
}

void gv_run_free(struct gv_run *run)
{
    if (!run)
        return;
    if (run->view->clear)
        run->view->clear(run);
    for (size_t i = 0; i < gv_run_readings(run); i++) {
        gv_ledger_view_clear(&run->readings[i].ledger);
        gv_query_clear(&run->readings[i].query);
        gv_selection_clear(&run->readings[i].selection);
    }
    gv_warnings_clear(&run->warnings);
    free(run);
}

struct gv_option_group gv_run_group(struct gv_run *run, const struct gv_option *table)
{
    static const struct gv_option none[] = {{0}};
    return (struct gv_option_group){table ?: none, run};
}

void gv_run_set_json(struct gv_run *run, FILE *file)
{
    run->json = true;
    run->out = (struct gv_json_writer){file, run->view->json_flags ?: JSON_INDENT(2)};
}

int gv_run_prepare(struct gv_run *run, struct gv_error *error)
{
    if (run->view->prepare && run->view->prepare(run, error) < 0)
        return -1;
    if (run->view->compares)
        gv_selection_copy(&run->readings[1].selection, &run->reading.selection);
    return 0;
}

/* With two readings, each warning must say which it is about. */
static const char *subject_of(const struct gv_run *run, const struct gv_reading *reading)
{
    return run->view->compares ? reading->source->name : NULL;
}

static bool needs_tasks_early(const struct gv_run *run)
{
    const struct gv_selection *selection = &run->reading.selection;
    bool selects =
        (selection->pids.count || selection->comms.count) && !run->view->selects_tasks_last;
    /* A view without `begin` reads by itself, and may need to be the source's only query. */
    return run->view->begin && (selects || run->shows_tasks_early);
}

/*
 * Later events can tell a task's process and names, and a file that has its index knows those from
 * the start. So that a first run gives the same, this makes the index beforehand.
 */
static int learn_tasks(struct gv_source *source, struct gv_error *error)
{
    if (!source->seekable || source->index.complete || source->first_pass || source->import.growing)
        return 0;
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, source, &gv_everything);
    return gv_query_run(&query, error);
}

int gv_run_begin(struct gv_run *run, struct gv_error *error)
{
    for (size_t i = 0; i < gv_run_readings(run); i++) {
        struct gv_reading *reading = &run->readings[i];
        struct gv_selection *selection = &reading->selection;
        const struct gv_query *first_pass = reading->source->first_pass;
        run->warnings.subject = subject_of(run, reading);
        gv_warn_of_opening(&run->warnings, &reading->source->model);
        if (gv_selection_bind(selection, &reading->source->model, error) < 0)
            return -1;
        if (needs_tasks_early(run) && learn_tasks(reading->source, error) < 0)
            return -1;
        if (first_pass)
            selection->to = GV_MAX(GV_MIN(selection->to, first_pass->horizon), selection->from + 1);
        gv_query_init(&reading->query, reading->source, selection);
    }
    run->warnings.subject = NULL;
    return run->view->begin ? run->view->begin(run, error) : 0;
}

int gv_run_step(struct gv_run *run, int timeout_ms, struct gv_error *error)
{
    int result = 0;
    for (size_t i = 0; i < gv_run_readings(run) && !result; i++)
        result = gv_query_step(&run->readings[i].query, timeout_ms, error);
    /* What is live shows at once, through a pipe too. */
    fflush(run->json ? run->out.file : stdout);
    return result;
}

int gv_run_read(struct gv_run *run, struct gv_error *error)
{
    int result;
    while ((result = gv_run_step(run, -1, error)) > 0)
        continue;
    return result;
}

int gv_run_finish(struct gv_run *run, struct gv_error *error)
{
    for (size_t i = 0; i < gv_run_readings(run); i++) {
        struct gv_reading *reading = &run->readings[i];
        const struct gv_model *model = &reading->source->model;
        /* A command that could not be run leaves nothing to report on. */
        if (reading->source->link && model->end && model->end->problem && model->end->command &&
            model->end->command->exit_status == 127)
            return gv_fail_problem(error, model->end->problem);
        gv_ledger_view_of_source(&reading->ledger, reading->source, &reading->selection);
        run->warnings.subject = subject_of(run, reading);
        gv_warn_of_capture(&run->warnings, reading->source, &reading->ledger);
        gv_warn_of_selection(&run->warnings, &reading->selection, model);
    }
    run->warnings.subject = NULL;
    return run->view->finish ? run->view->finish(run, error) : 0;
}

void gv_run_write_json(struct gv_run *run)
{
    struct gv_json_writer *out = &run->out;
    if (run->view->json_form == GV_JSON_LINES)
        return;
    if (!out->depth)
        gv_json_open(out, NULL, '{');
    run->view->write_json(run, out);
    if (run->view->json_form == GV_JSON_RESULT)
        gv_write_ledger(out, &run->reading);
    gv_json_put(out, "warnings", gv_json_warnings(&run->warnings));
    gv_json_close(out, '}');
}

struct gv_json_writer *gv_run_items(struct gv_run *run, const char *key)
{
    if (!run->out.depth)
        gv_json_open(&run->out, NULL, '{');
    if (run->out.depth == 1)
        gv_json_open(&run->out, key, '[');
    return &run->out;
}

void gv_run_end_items(struct gv_run *run, const char *key)
{
    gv_json_close(gv_run_items(run, key), ']');
}

int gv_run_check_output(const struct gv_run *run, const char *path, struct gv_error *error)
{
    const struct gv_outfile output = {.path = path, .text = true};
    for (size_t i = 0; i < gv_run_readings(run); i++)
        if (gv_outfile_check_source(&output, run->readings[i].name, error) < 0)
            return -1;
    return gv_outfile_check(&output, error);
}

int gv_set_limit(void *field, const char *value, struct gv_error *error)
{
    uint64_t rows;
    if (gv_parse_number(value, 0, UINT32_MAX, &rows, error) < 0)
        return -1;
    *(size_t *)field = rows ? (size_t)rows : SIZE_MAX;
    return 0;
}

size_t gv_run_limit(const struct gv_run *run, size_t given, size_t on_terminal)
{
    return given ?: run->on_terminal && !run->json ? on_terminal : SIZE_MAX;
}
