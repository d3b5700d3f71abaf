#include "tools/ftrace/survey.h"

#include "tools/ftrace/markers.h"

enum {
    MAX_GAPS = 1 << 20,
    MAX_CHANGES = 1 << 22,
    MAX_BUFFERS = 16384,
};

/* One CPU of one instance. */
struct buffer {
    uint64_t time; /* of its latest event */
    size_t gap;    /* one more than the index of its open gap, or 0 */
};

void gv_ftrace_survey_clear(struct gv_ftrace_survey *survey)
{
    gv_ftrace_threads_clear(&survey->threads);
    GV_RELEASE(&survey->gaps);
    GV_RELEASE(&survey->cpus);
    gv_map_clear(&survey->buffers);
}

static struct buffer *find_buffer(struct gv_ftrace_survey *survey,
                                  const struct gv_ftrace_record *record)
{
    uint64_t key = (uint64_t)record->cpu * GV_FTRACE_MAX_INSTANCES + record->instance;
    struct buffer *buffer = gv_map_get(&survey->buffers, key);
    if (GV_LIKELY(buffer))
        return buffer;
    buffer = gv_arena_zeroed(&survey->threads.arena, sizeof(*buffer));
    gv_map_put(&survey->buffers, key, buffer);
    GV_EXTEND(&survey->cpus, (size_t)record->cpu + 1);
    survey->cpus.items[record->cpu].seen = true;
    return buffer;
}

static void open_gap(struct gv_ftrace_survey *survey, const struct gv_ftrace_record *record,
                     struct buffer *buffer)
{
    bool lost = record->kind == GV_FTRACE_LOSS;
    if (lost) {
        survey->cpus.items[record->cpu].lost += record->lost;
    } else if (!survey->damage) {
        survey->damage = record->damage;
        survey->damage_offset = record->offset;
    }
    if (buffer->gap)
        return;
    Gv__Gap gap = GV__GAP__INIT;
    gap.cpu = (int32_t)record->cpu;
    gap.reason = lost ? GV__GAP__REASON__LOST : GV__GAP__REASON__DAMAGED;
    gap.from = buffer->time;
    gap.hides_markers = true;
    if (lost && !buffer->time)
        gap.detail = "the oldest events were overwritten";
    else if (!lost && !record->damage)
        gap.detail = "the file ends early";
    GV_PUSH(&survey->gaps, gap);
    buffer->gap = survey->gaps.count;
}

static void add(struct gv_ftrace_survey *survey, struct gv_ftrace_record *record)
{
    struct buffer *buffer = find_buffer(survey, record);
    if (GV_UNLIKELY(record->kind >= GV_FTRACE_LOSS)) {
        open_gap(survey, record, buffer);
        return;
    }
    uint64_t time = buffer->time = record->time = gv_ftrace_time(record);
    if (GV_UNLIKELY(buffer->gap))
        survey->gaps.items[buffer->gap - 1].to = time;
    buffer->gap = 0;
    survey->start = GV_MIN(survey->start ?: time, time);
    survey->end = GV_MAX(survey->end, time);
    survey->disorder = GV_MAX(survey->disorder, survey->end - time);
    int32_t pid = record->pid;
    if (record->kind == GV_FTRACE_TRACEPOINT) {
        survey->threads.trace->types.items[record->type].count++;
    } else {
        survey->has_markers[record->kind] = true;
        struct gv_ftrace_marker marker = gv_ftrace_marker_of(record);
        /* A value or a shared span may be written on behalf of another process. */
        pid = pid ?: marker.record.kind == GV_MARKER_BEGIN ? marker.pid : 0;
    }
    gv_ftrace_threads_add(&survey->threads, record, pid);
}

static int by_start(const void *left, const void *right)
{
    const Gv__Gap *a = left, *b = right;
    return GV_COMPARE(a->from, b->from) ?: GV_COMPARE(a->cpu, b->cpu) ?: GV_COMPARE(a->to, b->to);
}

static void finish_gaps(struct gv_ftrace_survey *survey)
{
    size_t kept = 0;
    GV_EACH (gap, &survey->gaps) {
        /* What was lost before the first event of all is not a part of the trace. */
        if (!gap->from && gap->to == survey->start && gap->reason == GV__GAP__REASON__LOST)
            continue;
        gap->from = gap->from ?: survey->start;
        gap->to = GV_MAX(gap->to ?: survey->end, gap->from);
        survey->gaps.items[kept++] = *gap;
    }
    survey->gaps.count = kept;
    GV_SORT(&survey->gaps, by_start);
}

static void describe(struct gv_ftrace_survey *survey, struct gv_ftrace *trace)
{
    static const char *const names[] = {[GV_FTRACE_PRINT] = "marker",
                                        [GV_FTRACE_CALL] = "ftrace:funcgraph_entry",
                                        [GV_FTRACE_RETURN] = "ftrace:funcgraph_exit"};
    gv_ftrace_name_copies(trace);
    for (size_t kind = 0; kind < GV_LENGTH(names); kind++)
        if (survey->has_markers[kind])
            survey->marker_types[kind] = (uint32_t)gv_ftrace_add_marker(trace, names[kind]);
    size_t count = trace->cpu_count <= GV_HIGHEST_CPU + 1 ? trace->cpu_count : 0;
    GV_EXTEND(&survey->cpus, count);
    for (uint32_t number = 0; number < survey->cpus.count; number++) {
        if (number >= count && !survey->cpus.items[number].seen)
            continue;
        Gv__Cpu *cpu = GV_MESSAGE_ADD(&trace->summary, cpus, &gv__cpu__descriptor, &trace->arena);
        cpu->cpu = number;
        cpu->online = true;
        cpu->package = cpu->cluster = cpu->core = -1;
    }
    trace->summary.start_time = survey->start;
    gv_ftrace_note(trace, "",
                   "a trace has no count by the kernel, so its ledger cannot be checked%s",
                   survey->threads.guessed
                       ? "; and a thread whose process it does not tell is shown as a process"
                       : "");
}

int gv_ftrace_survey(struct gv_ftrace_survey *survey, const struct gv_ftrace_format *format,
                     void *format_state, struct gv_error *error)
{
    struct gv_ftrace_record record;
    if (format->rewind(format_state, error) < 0)
        return -1;
    for (int result; (result = format->next(format_state, &record, error));) {
        if (result < 0)
            return -1;
        add(survey, &record);
        if (GV_UNLIKELY(survey->gaps.count > MAX_GAPS || survey->buffers.count > MAX_BUFFERS ||
                        survey->threads.changes.count > MAX_CHANGES)) {
            gv_fail(error,
                    "it has more than %d gaps, %d buffers, or %d births, renamings and exits",
                    MAX_GAPS, MAX_BUFFERS, MAX_CHANGES);
            return gv_cure(error, "open a part of it; trace-cmd split cuts a trace.dat");
        }
    }
    if (!survey->start && (survey->damage || survey->threads.trace->cut)) {
        gv_fail(error, "this trace is cut short or damaged before its first event");
        return gv_cure(error, "copy or record it again");
    }
    if (!survey->start) {
        gv_fail(error, "this trace of ftrace has no events that gavial can read");
        return gv_cure(error, "enable some, as with trace-cmd record -e sched; for text, leave the "
                              "options context-info on and latency-format off");
    }
    finish_gaps(survey);
    gv_ftrace_threads_finish(&survey->threads, survey->start, format, format_state);
    describe(survey, survey->threads.trace);
    return 0;
}
