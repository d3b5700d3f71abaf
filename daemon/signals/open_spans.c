#include "daemon/signals/open_spans.h"

#include <sys/syscall.h>

#include "protocol/gavial_mark.h"
#include "protocol/message.h"
#include "protocol/span_edges.h"

/* Each epoch repeats them, and a program that never ends its spans must leave room for others. */
#define MAX_SPANS 128
#define MAX_OF_PROCESS 64

struct gv_begun_span {
    struct gv_edge edge;
    struct gv_marker_record record;
    int32_t pid;
    int32_t tid;
    char name[GAVIAL_MARK_TEXT + 1];
};

void gv_open_spans_clear(struct gv_open_spans *spans)
{
    GV_RELEASE(&spans->list);
}

static void remove_span(struct gv_open_spans *spans, size_t index)
{
    struct gv_begun_span *span = &spans->list.items[index];
    memmove(span, span + 1, (--spans->list.count - index) * sizeof(*span));
}

static void begin(struct gv_open_spans *spans, const struct gv_begun_span *span)
{
    size_t of_process = 0;
    GV_EACH (open, &spans->list)
        of_process += open->pid == span->pid;
    if (spans->list.count < MAX_SPANS && of_process < MAX_OF_PROCESS)
        GV_PUSH(&spans->list, *span);
}

static void end(struct gv_open_spans *spans, const struct gv_edge *ending)
{
    for (size_t i = 0; i < spans->list.count; i++) {
        size_t index = ending->order == GV_ORDER_OLDEST ? i : spans->list.count - 1 - i;
        if (spans->list.items[index].edge.match == ending->match) {
            remove_span(spans, index);
            return;
        }
    }
}

/* A `pid` of 0 is nobody in particular. */
static void lose(struct gv_open_spans *spans, int32_t pid)
{
    for (size_t i = spans->list.count; i--;)
        if (!pid || spans->list.items[i].pid == pid || !spans->list.items[i].edge.owner)
            remove_span(spans, i);
}

void gv_open_spans_take(struct gv_open_spans *spans, const struct gv_sample *sample)
{
    struct gv_begun_span span = {.pid = sample->pid, .tid = sample->tid};
    memcpy(&span.record, sample->raw.data, sizeof(span.record));
    memcpy(span.name, sample->raw.data + sizeof(span.record),
           sample->raw.size - sizeof(span.record));
    if (span.record.kind == GV_MARKER_LOST)
        lose(spans, sample->pid);
    if (!gv_marker_edge(&span.record, span.pid, span.tid, span.name, &span.edge))
        return;
    span.edge.time = sample->time - span.record.late;
    if (span.edge.kind != GV_EDGE_BEGIN || span.edge.order == GV_ORDER_ONLY)
        end(spans, &span.edge);
    if (span.edge.kind == GV_EDGE_BEGIN)
        begin(spans, &span);
}

/* A shared span outlives the thread that began it. */
static bool has_died(const struct gv_begun_span *span)
{
    return span->edge.owner && syscall(SYS_tgkill, span->pid, span->tid, 0) < 0 && errno == ESRCH;
}

bool gv_open_spans_list(struct gv_open_spans *spans, Gv__Epoch *epoch, struct gv_arena *arena)
{
    for (size_t i = spans->list.count; i--;)
        if (has_died(&spans->list.items[i]))
            remove_span(spans, i);
    GV_EACH (span, &spans->list) {
        Gv__OpenSpan *open = GV_MESSAGE_ADD(epoch, open_spans, &gv__open_span__descriptor, arena);
        if (!open)
            return false;
        open->time = span->edge.time;
        open->pid = span->pid;
        open->tid = span->tid;
        open->thread = span->record.thread;
        open->shared = !span->edge.owner;
        open->name = gv_binary_of(span->name);
        if (span->record.kind == GV_MARKER_ID_BEGIN) {
            open->identity_case = GV__OPEN_SPAN__IDENTITY_ID;
            open->id = span->record.id;
        }
    }
    return true;
}
