/* What the commands do with a file. */
#include "common/file.h"
#include "tests/fuzz/harness.h"
#include "tests/support/made_run.h"
#include "tools/analysis/check.h"
#include "tools/analysis/migrate.h"
#include "tools/analysis/stat.h"
#include "tools/export/export.h"
#include "tools/formats/event_format.h"
#include "tools/formats/why_json.h"

static void take_span(void *context, const struct gv_span *span)
{
    json_decref(gv_json_text(span->name));
}

static void take_event(void *context, const struct gv_event *event)
{
    const struct gv_model *model = context;
    GV_MUST(event->type >= model->types.items && event->type <= &GV_LAST(&model->types));
    json_decref(gv_json_event(event));
}

void gv_fuzz_query_ranges(struct gv_source *source)
{
    enum {
        MOST_RANGES = 8
    };
    const struct gv_index *index = &source->index;
    for (size_t i = 1; i < GV_MIN(index->checkpoints.count, MOST_RANGES); i++) {
        uint64_t from = GV_MIN(index->checkpoints.items[i].latest, UINT64_MAX - 2) + 1;
        const struct gv_selection range = {.from = from, .to = from + 1};
        GV_SCOPED(gv_query_clear) struct gv_query query;
        GV_SCOPED(gv_report_clear) struct gv_report report;
        gv_query_init(&query, source, &range);
        gv_report_init(&report, &query);
        GV_MUST(gv_query_run(&query, &(struct gv_error){0}) == 0);
        gv_report_finish(&report);
    }
}

static void analyse(struct gv_source *source, const struct gv_selection *all)
{
    struct gv_error error;
    struct gv_model *model = &source->model;
    GV_SCOPED(gv_query_clear) struct gv_query query;
    GV_SCOPED(gv_report_clear) struct gv_report report;
    GV_SCOPED(gv_check_clear) struct gv_check check;
    GV_SCOPED(gv_stat_clear) struct gv_stat stat;
    GV_SCOPED(gv_migrate_clear) struct gv_migrate migrate;
    gv_query_init(&query, source, all);
    gv_report_init(&report, &query);
    gv_check_init(&check, &query);
    bool counts = gv_stat_init(&stat, &query, (struct gv_stat_options){true}, &error) == 0;
    bool migrates =
        gv_migrate_init(&migrate, &query, (struct gv_migrate_options){.interval = 3600 * GV_SECOND},
                        &error) == 0;
    gv_query_subscribe(&query, &(struct gv_handlers){.event = take_event, .span = take_span},
                       model);

    GV_SCOPED(gv_ledger_view_clear) struct gv_ledger_view ledger = {0};
    if (gv_query_run(&query, &error) < 0)
        return;
    gv_ledger_view_init(&ledger, model, all);
    gv_report_finish(&report);
    gv_check_finish(&check, &ledger);
    if (counts)
        gv_stat_finish(&stat);
    if (migrates)
        gv_migrate_finish(&migrate);
    if (source->index.complete)
        gv_fuzz_query_ranges(source);
}

static void explain(struct gv_source *source, const struct gv_selection *all)
{
    static const char text[] = "[thread *]\nmax-latency = 0\nmissed-deadlines = 0\nperiod = 1ms\n"
                               "cpu-share = 1\n[span *]\nmax-latency = 1h\n";
    struct gv_error error;
    GV_SCOPED(gv_budget_clear) struct gv_budget budget = {0};
    GV_SCOPED(gv_close) int fd = gv_made_file(text, strlen(text));
    GV_MUST(gv_budget_read(&budget, gv_fd_path(fd).text, &error) == 0);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, source, all);
    gv_budget_begin(&budget, &query, NULL);
    if (gv_query_run(&query, &error) < 0)
        return;
    gv_budget_finish(&budget);
    json_decref(gv_json_budget(&budget, NULL));
}

static void show(struct gv_source *source, const struct gv_selection *all, size_t choice)
{
    static const char *const views[][6] = {{"info"},
                                           {"report"},
                                           {"check"},
                                           {"tree"},
                                           {"spans"},
                                           {"stat", "per-cpu", "yes", "per-thread", "yes"},
                                           {"migrate", "interval", "1h"}};
    const char *const *view = views[choice % GV_LENGTH(views)];
    free(gv_made_json(gv_view_find(view[0]), view + 1, source, all, NULL));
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
    for (int pass = 0; pass < 4; pass++) {
        struct gv_error error = {0};
        GV_AUTO(gv_source_free)
        struct gv_source *source = gv_open_bytes(file.data, file.size, &error);
        GV_SCOPED(gv_selection_clear) struct gv_selection all = {0};
        GV_MUST(source || *error.cause);
        if (!source || gv_selection_bind(&all, &source->model, &error) < 0)
            return;
        source->seekable &= pass != 1;
        if (pass == 0)
            analyse(source, &all);
        else if (pass == 1)
            explain(source, &all);
        else if (pass == 2)
            show(source, &all, file.size / 7);
        else
            export(source, &all, file.size);
    }
}
