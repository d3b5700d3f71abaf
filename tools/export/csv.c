/*
 * RFC 4180, in UTF-8; docs/exports.md has the columns. Names can follow their samples, so where
 * there are stacks, the rows wait in a temporary file.
 */
#include "common/file.h"
#include "common/memory.h"
#include "tools/engine/slices.h"
#include "tools/export/private.h"
#include "tools/formats/csv_text.h"
#include "tools/formats/event_format.h"
#include "tools/model/signals.h"

#define HEADING \
    "time_ns,duration_ns,cpu,event,pid,tid,comm,state,next_tid,next_comm,value,text,stack"

struct writer {
    struct gv_export *export;
    struct gv_slice slice; /* the last that the event at hand ended */
    struct gv_export spool;
    struct gv_buffer *out;
    struct gv_buffer text;
    struct gv_buffer escaped;
};

static void clear(struct writer *writer)
{
    gv_close(&writer->spool.fd);
    gv_export_clear(&writer->spool);
    gv_buffer_clear(&writer->text);
    gv_buffer_clear(&writer->escaped);
}

static void put_number(struct writer *writer, bool known, int64_t number)
{
    char digits[24], *at = digits + sizeof(digits);
    *--at = ',';
    for (uint64_t left = (uint64_t)llabs(number); known && (left || *at == ','); left /= 10)
        *--at = (char)('0' + left % 10);
    if (known && number < 0)
        *--at = '-';
    gv_buffer_append(writer->out, at, (size_t)(digits + sizeof(digits) - at));
}

static void put_text(struct writer *writer, const void *text, size_t size)
{
    gv_csv_put_text(writer->out, text, size, &writer->escaped);
    gv_buffer_byte(writer->out, ',');
}

static void put_string(struct writer *writer, const char *text)
{
    put_text(writer, text, strlen(text));
}

static void put_gathered(struct writer *writer)
{
    put_text(writer, writer->text.data, writer->text.size);
    writer->text.size = 0;
}

/* Puts the last cell. */
static void put_stack(struct writer *writer, const struct gv_stack *stack)
{
    if (stack && stack->cut)
        gv_buffer_printf(&writer->text, GV_CUT_FRAME ";");
    for (size_t i = stack ? stack->depth : 0; i-- > 0;) {
        const char *name = stack->frames[i].location->function->name;
        gv_buffer_append(&writer->text, name, strlen(name));
        gv_buffer_append(&writer->text, ";", i > 0);
    }
    put_gathered(writer);
    writer->out->size -= writer->out->size > 0;
    gv_buffer_append(writer->out, "\r\n", 2);
}

/* In the temporary file, a row is a line with a stack's address in memory after it. */
static void end_row(struct writer *writer, const struct gv_stack *stack)
{
    if (writer->spool.fd < 0) {
        put_stack(writer, stack);
        return;
    }
    gv_buffer_byte(writer->out, '\n');
    gv_buffer_append(writer->out, &stack, sizeof(void *));
}

static void put_gap(void *context, const struct gv_gap *gap)
{
    struct writer *writer = context;
    put_number(writer, true, (int64_t)gap->to);
    put_number(writer, true, (int64_t)(gap->to - gap->from));
    put_number(writer, gap->cpu >= 0, gap->cpu);
    gv_buffer_printf(writer->out, "gap,,,,,,,,");
    gv_gap_describe(gap, &writer->text);
    put_gathered(writer);
    end_row(writer, NULL);
}

static void put_value(struct writer *writer, const struct gv_event *event)
{
    struct gv_value value;
    struct gv_marker marker;
    const Gv__EventType *type = event->type->message;
    if (gv_event_value(event, &value) && !value.failure)
        gv_buffer_printf(writer->out, "%.15g,", value.value);
    else if (gv_event_marker(event, &marker) && marker.kind == GV_MARKER_VALUE)
        gv_buffer_printf(writer->out, "%.15g,", marker.value);
    else if (type->parts & GV_PART_PERIOD)
        put_number(writer, true, (int64_t)(event->sample->period & INT64_MAX));
    else
        put_number(writer, event->type->role == GV_ROLE_TIMER, (int64_t)(type->period & INT64_MAX));
}

static void put_event(struct writer *writer, const struct gv_event *event)
{
    static const char *const states[] = {
        [GV_STATE_RUNNABLE] = "runnable",
        [GV_STATE_SLEEPING] = "sleeping",
        [GV_STATE_UNINTERRUPTIBLE] = "uninterruptible",
        [GV_STATE_DEAD] = "dead",
    };
    const struct gv_task *task = gv_event_subject(event);
    bool leaves = event->is_switch && event->task;
    const struct gv_task *next = leaves ? event->next : NULL;
    uint64_t from = GV_MAX(writer->slice.from, writer->export->selection->from);
    put_number(writer, true, (int64_t)event->time);
    put_number(writer, leaves && writer->slice.task == event->task && from <= writer->slice.to,
               (int64_t)(writer->slice.to - from));
    put_number(writer, event->cpu != GV_NO_CPU, event->cpu);
    put_string(writer, event->type->name);
    put_number(writer, task && (task->process || !task->tid), task ? gv_export_pid(task) : 0);
    put_number(writer, task, task ? task->tid : 0);
    put_string(writer, gv_event_comm(event).text);
    put_string(writer, leaves ? states[event->state] : "");
    put_number(writer, next, next ? next->tid : 0);
    put_string(writer, gv_task_comm(next, event->time));
    put_value(writer, event);
    gv_event_print_fields(event, &writer->text);
    put_gathered(writer);
    end_row(writer, gv_export_has_stack(event->type)
                        ? gv_naming_stack(writer->export->naming, event)
                        : NULL);
    writer->export->events++;
}

static void take_slice(void *context, const struct gv_slice *slice)
{
    ((struct writer *)context)->slice = *slice;
}

static struct gv_export *rows_of(struct writer *writer)
{
    return writer->spool.fd < 0 ? writer->export : &writer->spool;
}

static int take_event(void *context, const struct gv_event *event, struct gv_error *error)
{
    struct writer *writer = context;
    if (gv_selection_has_event(writer->export->selection, event))
        put_event(writer, event);
    writer->slice = (struct gv_slice){0};
    return gv_export_flush(rows_of(writer), GV_EXPORT_PIECE, error);
}

static int put_waiting_rows(struct writer *writer, struct gv_error *error)
{
    gv_naming_settle(writer->export->naming);
    GV_AUTO(fclose) FILE *rows = gv_must_exist(fdopen(writer->spool.fd, "r"));
    gv_take_fd(&writer->spool.fd);
    rewind(rows);
    writer->out = &writer->export->out;
    GV_AUTO(free) char *row = NULL;
    size_t room = 0;
    const struct gv_stack *stack;
    for (ssize_t size;
         (size = getline(&row, &room, rows)) > 0 && fread(&stack, sizeof(void *), 1, rows);) {
        gv_buffer_append(writer->out, row, (size_t)size - 1);
        put_stack(writer, stack);
        if (gv_export_flush(writer->export, GV_EXPORT_PIECE, error) < 0)
            return -1;
    }
    if (!feof(rows))
        return gv_fail_errno(error, errno, "cannot read a temporary file");
    return gv_export_flush(writer->export, 0, error);
}

int gv_export_csv(struct gv_export *export, struct gv_error *error)
{
    struct gv_model *model = &export->source->model;
    GV_SCOPED(clear)
    struct writer writer = {export, .spool = {.fd = -1, .output = "a temporary file"}};
    GV_EACH (type, &model->types)
        if (gv_export_has_stack(type) && writer.spool.fd < 0 &&
            (writer.spool.fd = gv_file_temporary(error)) < 0)
            return -1;
    struct gv_export *rows = rows_of(&writer);
    writer.out = &rows->out;
    gv_buffer_printf(&export->out, HEADING "\r\n");
    static const struct gv_export_handlers handlers = {
        .others.slice = take_slice, .event = take_event, .gap = put_gap};
    if (gv_export_read(export, &handlers, &writer, error) < 0 ||
        gv_export_flush(rows, 0, error) < 0)
        return -1;
    return rows == export ? 0 : put_waiting_rows(&writer, error);
}
