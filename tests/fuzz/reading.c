/* What the commands do with a file. */
#include "common/file.h"
#include "tests/fuzz/harness.h"
#include "tools/analysis/spans.h"
#include "tools/export/export.h"
#include "tools/formats/check_format.h"
#include "tools/formats/event_format.h"
#include "tools/formats/migrate_json.h"
#include "tools/formats/results_json.h"
#include "tools/formats/stat_json.h"
#include "tools/formats/why_json.h"

static void take_span(void *context, const struct gv_span *span)
{
    json_decref(gv_json_text(span->name));
}

static void analyse(struct gv_source *source, const struct gv_selection *all)
{
    struct gv_error error;
    struct gv_model *model = &source->model;
    GV_SCOPED(gv_report_clear) struct gv_report report;
    GV_SCOPED(gv_check_clear) struct gv_check check;
    GV_SCOPED(gv_stat_clear) struct gv_stat stat;
    GV_SCOPED(gv_migrate_clear) struct gv_migrate migrate;
    GV_SCOPED(gv_spans_clear) struct gv_spans spans = {model, take_span};
    gv_report_init(&report, model, all, model->start_time);
    gv_check_init(&check, model, &source->merge, all, model->start_time);
    bool counts = gv_stat_init(&stat, model, all, (struct gv_stat_options){true}, &error) == 0;
    bool migrates = gv_migrate_init(&migrate, model, all, 3600 * GV_SECOND, &error) == 0;

    struct gv_event event;
    int result;
    while ((result = gv_source_next(source, &event, &error)) > 0) {
        GV_MUST(event.type >= model->types.items && event.type <= &GV_LAST(&model->types));
        json_decref(gv_json_event(&event));
        gv_report_add(&report, &event);
        gv_check_add(&check, &event);
        gv_spans_add(&spans, &event);
        if (counts)
            gv_stat_add(&stat, &event);
        if (migrates)
            gv_migrate_add(&migrate, &event, &(struct gv_migration){0});
    }
    GV_SCOPED(gv_ledger_view_clear) struct gv_ledger_view ledger = {0};
    if (result < 0 || gv_ledger_view_init(&ledger, model, all, &error) < 0)
        return;
    gv_spans_flush(&spans, model->end_time);
    json_decref(gv_json_info(model, &ledger));
    if (gv_report_finish(&report, &error) == 0)
        json_decref(gv_json_report(&report));
    if (gv_check_finish(&check, &ledger, &error) == 0)
        json_decref(gv_json_check(&check, NULL));
    if (counts && gv_stat_finish(&stat, &error) == 0)
        json_decref(gv_json_stat(&stat, GV_STAT_TOTAL, true));
    if (migrates)
        gv_migrate_finish(&migrate, &error);
}

static void explain(struct gv_source *source, const struct gv_selection *all)
{
    static const char text[] = "[thread *]\nmax-latency = 0\nmissed-deadlines = 0\nperiod = 1ms\n"
                               "cpu-share = 1\n[span *]\nmax-latency = 1h\n";
    struct gv_error error;
    GV_SCOPED(gv_budget_clear) struct gv_budget budget = {0};
    GV_SCOPED(gv_close) int fd = gv_made_file(text, strlen(text));
    GV_MUST(gv_budget_read(&budget, gv_fd_path(fd).text, &error) == 0);
    GV_MUST(gv_budget_begin(&budget, &source->model, all, NULL, &error) == 0);
    struct gv_event event;
    int result;
    while ((result = gv_source_next(source, &event, &error)) > 0)
        gv_budget_add(&budget, &event);
    if (result == 0 && gv_budget_finish(&budget, &error) == 0)
        json_decref(gv_json_budget(&budget, NULL));
}

static void export(struct gv_source *source, const struct gv_selection *all, size_t choice)
{
    struct gv_error error;
    size_t formats = 0;
    while (gv_export_formats[formats].name &&
           !(gv_export_formats[formats].traits & GV_EXPORT_PROFILE))
        formats++;
    GV_SCOPED(gv_close) int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    GV_SCOPED(gv_naming_clear) struct gv_naming naming = {0};
    GV_SCOPED(gv_export_clear) struct gv_export out = {source, all, &naming, {0}, fd, "nothing"};
    GV_MUST(formats);
    if (gv_naming_bind(&naming, &source->model, &error) == 0)
        gv_export_formats[choice % formats].write(&out, &error);
}

void gv_fuzz_read(struct gv_bytes file)
{
    for (int pass = 0; pass < 3; pass++) {
        struct gv_error error = {0};
        GV_AUTO(gv_source_free)
        struct gv_source *source = gv_open_bytes(file.data, file.size, &error);
        GV_SCOPED(gv_selection_clear) struct gv_selection all = {0};
        GV_MUST(source || *error.cause);
        if (!source || gv_selection_bind(&all, &source->model, &error) < 0)
            return;
        if (pass == 0)
            analyse(source, &all);
        else if (pass == 1)
            explain(source, &all);
        else
            export(source, &all, file.size);
    }
}
