#include "daemon/signals/open_spans.h"

#include <sys/syscall.h>

#include "protocol/gavial_mark.h"
#include "protocol/message.h"
#include "protocol/signals.h"

/* Each epoch repeats them, and a program that never ends its spans must leave room for others. */
#define MAX_SPANS 128
#define MAX_OF_PROCESS 64

struct gv_begun_span {
    uint64_t time;
    int32_t pid;
    int32_t tid;
    int32_t thread;
    bool shared;
    uint8_t length;
    uint8_t name[GAVIAL_MARK_TEXT];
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

static void end(struct gv_open_spans *spans, const struct gv_begun_span *ending)
{
    for (size_t i = 0; i < spans->list.count; i++) {
        size_t index = ending->shared ? i : spans->list.count - 1 - i;
        const struct gv_begun_span *open = &spans->list.items[index];
        if (open->shared == ending->shared &&
            (open->shared || (open->pid == ending->pid && open->thread == ending->thread)) &&
            open->length == ending->length && !memcmp(open->name, ending->name, open->length)) {
            remove_span(spans, index);
            return;
        }
    }
}

/* A `pid` of 0 is nobody in particular. */
static void lose(struct gv_open_spans *spans, int32_t pid)
{
    for (size_t i = spans->list.count; i--;)
        if (!pid || spans->list.items[i].pid == pid || spans->list.items[i].shared)
            remove_span(spans, i);
}

void gv_open_spans_take(struct gv_open_spans *spans, const struct gv_sample *sample)
{
    struct gv_marker_record record;
    memcpy(&record, sample->raw.data, sizeof(record));
    const char *name = (const char *)sample->raw.data + sizeof(record);
    struct gv_begun_span span = {
        .time = sample->time - record.late,
        .pid = sample->pid,
        .tid = sample->tid,
        .thread = record.thread,
        .shared = record.kind == GV_MARKER_SHARED_BEGIN || record.kind == GV_MARKER_SHARED_END,
        .length = (uint8_t)strnlen(name, sample->raw.size - sizeof(record)),
    };
    memcpy(span.name, name, span.length);
    if (record.kind == GV_MARKER_BEGIN || record.kind == GV_MARKER_SHARED_BEGIN)
        begin(spans, &span);
    else if (record.kind == GV_MARKER_END || record.kind == GV_MARKER_SHARED_END)
        end(spans, &span);
    else if (record.kind == GV_MARKER_LOST)
        lose(spans, sample->pid);
}

/* A shared span outlives the thread that began it. */
static bool has_died(const struct gv_begun_span *span)
{
    return !span->shared && syscall(SYS_tgkill, span->pid, span->tid, 0) < 0 && errno == ESRCH;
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
        open->time = span->time;
        open->pid = span->pid;
        open->tid = span->tid;
        open->thread = span->thread;
        open->shared = span->shared;
        open->name = (ProtobufCBinaryData){.len = span->length, .data = span->name};
    }
    return true;
}
