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
    gv_cure(error, "the formats are %s", names.size ? (const char *)names.data : "in --help");
    return NULL;
}

void gv_export_clear(struct gv_export *export)
{
    gv_buffer_clear(&export->out);
    GV_RELEASE(&export->gaps);
}

int gv_export_flush(struct gv_export *export, size_t least, struct gv_error *error)
{
    if (export->out.failed)
        return gv_fail_memory(error);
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
        if (!gv_buffer_reserve(&export->out, GV_EXPORT_PIECE))
            return gv_fail_memory(error);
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

int gv_export_next(struct gv_export *export, struct gv_event *event, struct gv_error *error)
{
    int result = gv_source_next(export->source, event, error);
    if (result <= 0 || !event->sample->extra ||
        gv_selection_has_task(export->selection, event->task))
        return result;
    export->extra = (struct gv_sample_extra){.values = event->sample->extra->values};
    export->sample = *event->sample;
    export->sample.extra = &export->extra;
    event->sample = &export->sample;
    return result;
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

bool gv_export_next_gap(struct gv_export *export, uint64_t time, struct gv_gap *gap)
{
    const struct gv_model *model = &export->source->model;
    while (export->gaps_seen < model->gaps.count)
        export->out.failed |= !GV_PUSH(&export->gaps, model->gaps.items[export->gaps_seen++]);
    for (size_t i = 0; i < export->gaps.count;) {
        *gap = *export->gaps.items[i];
        if (GV_MIN(gap->to, export->selection->to) > time) {
            i++;
            continue;
        }
        export->gaps.count--;
        memmove(&export->gaps.items[i], &export->gaps.items[i + 1],
                (export->gaps.count - i) * GV_ITEM_SIZE(&export->gaps));
        if (gv_selection_has_gap(export->selection, gap)) {
            gap->from = GV_MAX(gap->from, export->selection->from);
            gap->to = GV_MIN(gap->to, export->selection->to);
            return true;
        }
    }
    if (time < UINT64_MAX || export->end_told || !gv_cut_short(model))
        return false;
    export->end_told = true;
    *gap = (struct gv_gap){.cpu = -1,
                           .from = gv_export_to(export),
                           .to = gv_export_to(export),
                           .detail = "the capture is cut short before its planned end"};
    return true;
}

void gv_gap_describe(const struct gv_gap *gap, struct gv_buffer *out)
{
    gv_buffer_printf(out, "%s%s%s", gv_gap_reason(gap).text, *gap->detail ? ": " : "", gap->detail);
}
