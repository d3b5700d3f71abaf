#include <strings.h>

#include "common/file.h"
#include "tools/analysis/ledger.h"
#include "tools/export/private.h"

const struct gv_export_format gv_export_formats[] = {
    {"gav", ".gav", "a capture that carries its names, and opens anywhere", gv_export_gav,
     GV_EXPORT_NAMES},
    {"perfetto", ".pftrace", "a trace for the Perfetto UI", gv_export_perfetto, GV_EXPORT_NAMES},
    {"perf", ".data", "a perf.data for perf report, script and sched", gv_export_perf},
    {"csv", ".csv", "a row for each event and each gap", gv_export_csv,
     GV_EXPORT_NAMES | GV_EXPORT_TEXT},
    {"sqlite", ".sqlite", "the tables of gavial sql, for sqlite3, DuckDB and pandas",
     gv_export_sqlite, GV_EXPORT_NAMES},
    {"pprof", ".pprof", "a profile for go tool pprof", gv_export_pprof,
     GV_EXPORT_NAMES | GV_EXPORT_PROFILE},
    {"folded", ".folded", "a line for each stack, for flamegraph.pl and speedscope",
     gv_export_folded, GV_EXPORT_NAMES | GV_EXPORT_PROFILE | GV_EXPORT_TEXT},
    {0},
};

const struct gv_export_format *gv_export_format_find(const char *name, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer names = {0};
    for (const struct gv_export_format *format = gv_export_formats; format->name; format++) {
        if (!strcasecmp(format->name, name))
            return format;
        gv_buffer_printf(&names, "%s%s", names.size ? ", " : "", format->name);
    }
    gv_fail_usage(error, "unknown format '%s'", name);
    gv_cure(error, "the formats are %s", (const char *)names.data);
    return NULL;
}

void gv_export_clear(struct gv_export *export)
{
    gv_buffer_clear(&export->out);
    gv_query_clear(&export->query);
}

int gv_export_flush(struct gv_export *export, size_t least, struct gv_error *error)
{
    if (export->out.size < least)
        return 0;
    int result = gv_file_write(export->fd, export->out.data, export->out.size);
    export->size += export->out.size;
    export->out.size = 0;
    return result < 0 ? gv_fail_errno(error, -result, "cannot write %s", export->output) : 0;
}

int gv_export_copy(struct gv_export *export, int fd, struct gv_error *error)
{
    for (off_t offset = 0;;) {
        if (gv_export_flush(export, 0, error) < 0)
            return -1;
        gv_buffer_reserve(&export->out, GV_EXPORT_PIECE);
        ssize_t got = pread(fd, export->out.data, GV_EXPORT_PIECE, offset);
        if (got <= 0)
            return got ? gv_fail_errno(error, errno, "cannot read a temporary file") : 0;
        export->out.size = (size_t)got;
        offset += got;
    }
}

uint64_t gv_export_from(const struct gv_export *export)
{
    return GV_MAX(export->selection->from, export->source->model.start_time);
}

uint64_t gv_export_to(const struct gv_export *export)
{
    uint64_t to = GV_MIN(export->selection->to, export->source->model.end_time);
    return GV_MAX(to, gv_export_from(export));
}

bool gv_export_is_whole(const struct gv_export *export)
{
    const struct gv_model *model = &export->source->model;
    return export->selection->from <= model->start_time && export->selection->to > model->end_time;
}

static void on_event(void *context, const struct gv_event *event)
{
    struct gv_export *export = context;
    struct gv_event bare = *event;
    struct gv_sample sample = *event->sample;
    struct gv_sample_extra extra;
    if (sample.extra && !gv_selection_has_task(export->selection, event->task)) {
        extra = (struct gv_sample_extra){.values = sample.extra->values};
        sample.extra = &extra;
        bare.sample = &sample;
    }
    export->query.failed |=
        export->handlers->event(export->writer, &bare, &export->query.error) < 0;
}

static void on_gap_end(void *context, const struct gv_gap *whole)
{
    struct gv_export *export = context;
    struct gv_gap gap = *whole;
    gap.from = GV_MAX(gap.from, export->selection->from);
    gap.to = GV_MIN(gap.to, export->selection->to);
    if (export->handlers->gap && gv_selection_has_gap(export->selection, whole))
        export->handlers->gap(export->writer, &gap);
}

int gv_export_read(struct gv_export *export, const struct gv_export_handlers *handlers,
                   void *writer, struct gv_error *error)
{
    export->handlers = handlers;
    export->writer = writer;
    struct gv_handlers own = {.gap_end = on_gap_end, .whole = true};
    *(handlers->events_first ? &own.before_event : &own.event) = on_event;
    gv_query_init(&export->query, export->source, export->selection);
    gv_query_subscribe(&export->query, &handlers->others, writer);
    gv_query_subscribe(&export->query, &own, export);
    if (gv_query_run(&export->query, error) < 0)
        return -1;
    uint64_t end = gv_export_to(export);
    if (handlers->gap && gv_cut_short(&export->source->model))
        handlers->gap(
            writer, &(struct gv_gap){.cpu = -1,
                                     .from = end,
                                     .to = end,
                                     .detail = "the capture is cut short before its planned end"});
    return 0;
}

bool gv_export_keeps(const struct gv_export *export, const struct gv_event *event)
{
    const struct gv_selection *selection = export->selection;
    if (event->time < selection->from || event->time >= selection->to ||
        (event->cpu != GV_NO_CPU && !gv_selection_has_cpu(selection, event->cpu)))
        return false;
    return event->type->role == GV_ROLE_SWITCH || event->type->role == GV_ROLE_SWITCH_RECORD ||
           event->type->message->sensor ||
           event->type->message->kind == GV__EVENT_TYPE__KIND__COUNTERS ||
           gv_selection_has_task(selection, event->task) ||
           !strncmp(event->type->name, "sched:", strlen("sched:"));
}

void gv_gap_describe(const struct gv_gap *gap, struct gv_buffer *out)
{
    gv_buffer_printf(out, "%s%s%s", gv_gap_reason(gap).text, *gap->detail ? ": " : "", gap->detail);
}
