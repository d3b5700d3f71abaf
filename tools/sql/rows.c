#include "tools/sql/rows.h"

#include <xxhash.h>

#include "common/memory.h"
#include "protocol/reading.h"
#include "tools/model/signals.h"

void gv_row_maker_clear(struct gv_row_maker *maker)
{
    gv_buffer_clear(&maker->rows);
    GV_RELEASE(&maker->takes);
    GV_RELEASE(&maker->stacks_seen);
}

int64_t gv_row_identity(const struct gv_row *row)
{
    return (int64_t)XXH3_64bits(row, row->length);
}

static bool is_wanted(const struct gv_row_maker *maker, const struct gv_row *row)
{
    const struct gv_selection *selection = maker->selection;
    return row->ts < selection->to && row->ts + row->dur >= selection->from &&
           gv_row_is_within(row, &maker->limits) && gv_selection_has_cpu(selection, row->cpu);
}

static void add(struct gv_row_maker *maker, struct gv_row row)
{
    row.length = sizeof(row);
    gv_buffer_append(&maker->rows, &row, sizeof(row));
}

static void add_with(struct gv_row_maker *maker, struct gv_row row, struct gv_row_extra extra,
                     struct gv_bytes bytes)
{
    size_t padding = -bytes.size % 8;
    row.length = (sizeof(row) + sizeof(extra) + bytes.size + padding) & 0xffffff;
    extra.size = bytes.size;
    gv_buffer_append(&maker->rows, &row, sizeof(row));
    gv_buffer_append(&maker->rows, &extra, sizeof(extra));
    gv_buffer_append(&maker->rows, bytes.data, bytes.size);
    gv_buffer_append(&maker->rows, &(uint64_t){0}, padding);
}

static struct gv_bytes as_bytes(const char *name)
{
    return (struct gv_bytes){(const uint8_t *)name, strnlen(name, GV_MAX_PART_SIZE)};
}

/* Slices and states are cut to the selected time, so that they sum up as in a report. */
static inline void add_cut(struct gv_row_maker *maker, struct gv_row row, uint64_t to)
{
    row.ts = GV_MAX(row.ts, maker->selection->from);
    to = GV_MIN(to, maker->selection->to);
    row.dur = to - row.ts;
    if (row.ts < to && is_wanted(maker, &row))
        add(maker, row);
}

static void take_slices(void *maker, const struct gv_slice *slices, size_t count)
{
    for (const struct gv_slice *slice = slices; slice < slices + count; slice++)
        if (slice->task && !gv_task_is_idle(slice->task))
            add_cut(maker, (struct gv_row){slice->from, .task = slice->task, .cpu = slice->cpu},
                    slice->to);
}

static void take_intervals(void *maker, const struct gv_interval *intervals, size_t count)
{
    for (const struct gv_interval *at = intervals; at < intervals + count; at++)
        add_cut(maker,
                (struct gv_row){at->from, .task = at->task, .cpu = at->cpu,
                                .state = (uint8_t)at->state},
                at->to);
}

static void take_wait(void *maker, const struct gv_wait *wait)
{
    const struct gv_row row = {
        wait->from,       wait->to - wait->from,
        wait->task,       .waker = wait->waker,
        .cpu = wait->cpu, .state = wait->unfinished ? GV_ROW_UNFINISHED : GV_ROW_FINISHED};
    if (!wait->preempted && is_wanted(maker, &row))
        add_with(maker, row,
                 (struct gv_row_extra){.number = wait->waker_cpu, .context = wait->context},
                 (struct gv_bytes){0});
}

static void take_span(void *maker, const struct gv_span *span)
{
    const struct gv_row row = {span->from, span->to - span->from, span->task, .cpu = span->cpu,
                               .state = span->end == GV_SPAN_END_LOST ? GV_ROW_UNSURE
                                        : span->end == GV_SPAN_LEFT   ? GV_ROW_NO_END
                                        : !span->has_begin            ? GV_ROW_NO_BEGIN
                                        : gv_span_is_unfinished(span) ? GV_ROW_UNFINISHED
                                                                      : GV_ROW_FINISHED};
    if (is_wanted(maker, &row))
        add_with(maker, row, (struct gv_row_extra){.depth = span->depth}, as_bytes(span->name));
}

static void add_frames(struct gv_row_maker *maker, struct gv_row row)
{
    GV_EXTEND(&maker->stacks_seen, (size_t)row.stack->id + 1);
    if (maker->stacks_seen.items[row.stack->id] ||
        !gv_selection_has_task(maker->selection, row.task))
        return;
    maker->stacks_seen.items[row.stack->id] = true;
    for (uint32_t depth = 0; depth < row.stack->depth; depth++)
        add_with(maker, row, (struct gv_row_extra){.depth = depth}, (struct gv_bytes){0});
}

static void add_values(struct gv_row_maker *maker, struct gv_row row, const struct gv_event *event)
{
    const struct gv_event_type *type = event->type;
    struct gv_value value;
    struct gv_counter_total total;
    if (gv_event_value(event, &value))
        add_with(maker, row, (struct gv_row_extra){type, value.value}, as_bytes(type->name));
    for (size_t i = 0; type->counters && i < type->counters->n_counters; i++)
        if (gv_counter_total(event->sample, i, &total) == GV_COUNTER_GOOD)
            add_with(maker, row, (struct gv_row_extra){type, (double)total.value},
                     as_bytes(type->counters->counters[i]->name));
}

static void take_event(void *context, const struct gv_event *event)
{
    struct gv_row_maker *maker = context;
    const struct gv_event_type *type = event->type;
    enum gv_table_kind kind = maker->table->kind;
    struct gv_row row = {event->time, .task = event->task, .cpu = event->cpu};
    struct gv_marker marker;
    if (!maker->takes.items[type->index] || !is_wanted(maker, &row))
        return;
    if (maker->names_stacks && gv_event_type_has_addresses(type))
        row.stack = gv_naming_stack(maker->naming, event);
    if (kind == GV_TABLE_TRACEPOINT) {
        add_with(maker, row, (struct gv_row_extra){type}, event->sample->raw);
    } else if (kind == GV_TABLE_SAMPLE) {
        uint64_t period =
            type->message->parts & GV_PART_PERIOD ? event->sample->period : type->message->period;
        add_with(maker, row, (struct gv_row_extra){type, .number = (int64_t)period},
                 (struct gv_bytes){0});
    } else if (kind == GV_TABLE_FRAME && row.stack) {
        add_frames(maker, row);
    } else if (!gv_event_marker(event, &marker)) {
        add_values(maker, row, event);
    } else if (marker.kind == (kind == GV_TABLE_VALUE ? GV_MARKER_VALUE : GV_MARKER_INSTANT)) {
        add_with(maker, row, (struct gv_row_extra){type, marker.value}, marker.text);
    }
}

void gv_row_maker_subscribe(struct gv_row_maker *maker, struct gv_query *query, bool whole)
{
    enum gv_table_kind kind = maker->table->kind;
    struct gv_handlers handlers = {.slices = kind == GV_TABLE_SLICE ? take_slices : NULL,
                                   .intervals = kind == GV_TABLE_STATE ? take_intervals : NULL,
                                   .span = kind == GV_TABLE_SPAN ? take_span : NULL,
                                   .event = kind > GV_TABLE_SPAN ? take_event : NULL,
                                   .whole = whole};
    if (kind == GV_TABLE_WAKEUP && gv_model_has_wakeups(maker->model))
        handlers.wait = take_wait;
    maker->names_stacks |= kind == GV_TABLE_FRAME;
    /* An event whose record lacks the fields of its type's role has no role. */
    handlers.roles = 1U << GV_ROLE_OTHER;
    GV_EACH (type, &maker->model->types) {
        GV_PUSH(&maker->takes, gv_sql_table_takes(maker->table, maker->model, type));
        handlers.roles |= (uint32_t)GV_LAST(&maker->takes) << type->role;
    }
    gv_query_subscribe(query, &handlers, maker);
}

static void list_gaps(struct gv_row_maker *maker)
{
    GV_EACH (item, &maker->model->gaps) {
        const struct gv_gap *gap = *item;
        uint64_t to = gap->to == GV_STILL_OPEN ? maker->model->end_time : gap->to;
        if (gv_selection_has_gap(maker->selection, gap))
            add_with(maker,
                     (struct gv_row){gap->from, GV_MAX(to, gap->from) - gap->from, .gap = gap,
                                     .cpu = (uint32_t)gap->cpu},
                     (struct gv_row_extra){0}, as_bytes(gap->detail));
    }
}

/* A process is listed once, under its leader or else its first thread. */
static void list_processes(struct gv_row_maker *maker)
{
    const struct gv_tasks *tasks = &maker->model->tasks;
    GV_AUTO(free) bool *listed = gv_zalloc(tasks->processes.count, sizeof(bool));
    GV_EACH (task, &tasks->all) {
        const struct gv_process *process = (*task)->process;
        if (!process || gv_task_is_idle(*task) || listed[process->index] ||
            !gv_selection_has_task(maker->selection, *task))
            continue;
        listed[process->index] = true;
        add(maker, (struct gv_row){process->forked ? process->birth : 0,
                                   .task = gv_task_namer(*task), .process = process});
    }
}

void gv_row_maker_list(struct gv_row_maker *maker)
{
    if (maker->table->kind == GV_TABLE_GAP)
        list_gaps(maker);
    if (maker->table->kind == GV_TABLE_PROCESS)
        list_processes(maker);
    if (maker->table->kind != GV_TABLE_THREAD)
        return;
    GV_EACH (task, &maker->model->tasks.all)
        if ((*task)->tid && gv_selection_has_task(maker->selection, *task))
            add(maker, (struct gv_row){(*task)->forked ? (*task)->birth : 0, .task = *task});
}
