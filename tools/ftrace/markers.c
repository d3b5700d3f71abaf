#include "tools/ftrace/markers.h"

#include <math.h>

#include "common/memory.h"

/* Past this, the open spans are forgotten, and stay unfinished. */
#define MAX_OPEN_NAMES (16 * GV_MIB)
#define UNKNOWN_NAME "(its begin is not in the trace)"

enum {
    MAX_NAME = 127, /* spans are told apart by no more */
};

/* Cuts `*text` at its first bar, and returns what was before that. */
static struct gv_bytes take_part(struct gv_bytes *text)
{
    const uint8_t *bar = memchr(text->data, '|', text->size);
    struct gv_bytes part = {text->data, bar ? (size_t)(bar - text->data) : text->size};
    *text = (struct gv_bytes){part.data + part.size + !!bar, text->size - part.size - !!bar};
    return part;
}

static bool take_number(struct gv_bytes *text, double *number)
{
    struct gv_bytes part = take_part(text);
    char digits[64], *end;
    if (!part.size || part.size >= sizeof(digits))
        return false;
    *(char *)mempcpy(digits, part.data, part.size) = '\0';
    *number = strtod(digits, &end);
    return !*end && isfinite(*number);
}

/* "B|PID|NAME", "E", "C|PID|NAME|VALUE", and "S|PID|NAME|ID" with its "F". */
static bool read_atrace(struct gv_bytes rest, struct gv_ftrace_marker *marker)
{
    struct gv_bytes letter = take_part(&rest);
    double pid = 0, number;
    if (letter.size != 1 || ((rest.size || *letter.data != 'E') &&
                             (!take_number(&rest, &pid) || pid < 0 || pid > INT32_MAX)))
        return false;
    marker->pid = (int32_t)pid;
    if (*letter.data == 'B' || *letter.data == 'E') {
        marker->record.kind = *letter.data == 'B' ? GV_MARKER_BEGIN : GV_MARKER_END;
        marker->text = rest;
        return true;
    }
    marker->text = take_part(&rest);
    struct gv_bytes digits = rest;
    if (!take_number(&rest, &number))
        return false;
    if (*letter.data == 'C') {
        marker->record = (struct gv_marker_record){.kind = GV_MARKER_VALUE, .value = number};
        return true;
    }
    GV_AUTO(free) char *id = gv_strndup(digits.data, digits.size);
    marker->record.kind = *letter.data == 'S' ? GV_MARKER_ID_BEGIN : GV_MARKER_ID_END;
    marker->record.id = strtoull(id, NULL, 10);
    return *letter.data == 'S' || *letter.data == 'F';
}

struct gv_ftrace_marker gv_ftrace_marker_of(const struct gv_ftrace_record *record)
{
    struct gv_bytes text = record->data;
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;
    struct gv_ftrace_marker marker = {.text = text};
    if (record->kind != GV_FTRACE_PRINT)
        marker.record.kind = record->kind == GV_FTRACE_CALL ? GV_MARKER_BEGIN : GV_MARKER_END;
    else if (!text.size || !read_atrace(text, &marker))
        marker = (struct gv_ftrace_marker){.record.kind = GV_MARKER_INSTANT, .text = text};
    /* Every CPU's idle task has the id 0. */
    marker.record.thread = record->tid ?: -1 - (int32_t)record->cpu;
    return marker;
}

void gv_ftrace_stacks_clear(struct gv_ftrace_stacks *stacks)
{
    size_t position = 0;
    for (struct gv_buffer *names; (names = gv_map_next(&stacks->by_thread, &position));) {
        gv_buffer_clear(names);
        free(names);
    }
    gv_map_clear(&stacks->by_thread);
    *stacks = (struct gv_ftrace_stacks){0};
}

/* A stack is its names, each followed by a byte with its length. */
static void push(struct gv_ftrace_stacks *stacks, uint64_t key, struct gv_bytes name)
{
    if (stacks->size + stacks->by_thread.count * sizeof(struct gv_buffer) > MAX_OPEN_NAMES)
        gv_ftrace_stacks_clear(stacks);
    struct gv_buffer *names = gv_map_get(&stacks->by_thread, key);
    if (!names)
        gv_map_put(&stacks->by_thread, key, names = GV_NEW(struct gv_buffer));
    size_t size = GV_MIN(name.size, MAX_NAME);
    gv_buffer_append(names, name.data, size);
    gv_buffer_byte(names, (uint8_t)size);
    stacks->size += size + 1;
}

/* Returns the innermost name, or `otherwise`. It is valid until the next push. */
static struct gv_bytes pop(struct gv_ftrace_stacks *stacks, uint64_t key, struct gv_bytes otherwise)
{
    struct gv_buffer *names = gv_map_get(&stacks->by_thread, key);
    if (!names || !names->size)
        return otherwise;
    size_t size = names->data[names->size - 1];
    names->size -= size + 1;
    stacks->size -= size + 1;
    return (struct gv_bytes){names->data + names->size, size};
}

void gv_ftrace_marker_write(struct gv_ftrace_stacks *stacks, const struct gv_ftrace_record *record,
                            struct gv_buffer *raw)
{
    struct gv_ftrace_marker marker = gv_ftrace_marker_of(record);
    bool is_print = record->kind == GV_FTRACE_PRINT;
    uint64_t key = (uint64_t)(uint32_t)marker.record.thread << 1 | is_print;
    if (marker.record.kind == GV_MARKER_BEGIN) {
        push(stacks, key, marker.text);
    } else if (marker.record.kind == GV_MARKER_END) {
        struct gv_bytes open =
            pop(stacks, key, marker.text.size ? marker.text : gv_ftrace_bytes(UNKNOWN_NAME));
        /* An "E" ends the innermost span, whatever text it has. */
        marker.text = is_print || !marker.text.size ? open : marker.text;
    }
    raw->size = 0;
    gv_buffer_append(raw, &marker.record, sizeof(marker.record));
    gv_buffer_append(raw, marker.text.data, GV_MIN(marker.text.size, GV_FTRACE_MAX_RECORD));
}
