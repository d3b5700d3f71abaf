/* Makes markers of prints and of the function graph. A print in atrace's form is a span or a value.
 */
#pragma once

#include "common/map.h"
#include "protocol/signals.h"
#include "tools/ftrace/trace.h"

struct gv_ftrace_marker {
    struct gv_marker_record record;
    struct gv_bytes text;
    int32_t pid; /* that the print names, or 0 */
};

/* Reads a record that is a print, a call or a return. The text of an end may be empty. */
struct gv_ftrace_marker gv_ftrace_marker_of(const struct gv_ftrace_record *record);

/* The spans that each thread has open, since an end need not repeat the name. All zeroes is empty.
 */
struct gv_ftrace_stacks {
    struct gv_map by_thread;
    size_t size;
};

/* Also for when events were lost, after which no end can be matched with an earlier begin. */
void gv_ftrace_stacks_clear(struct gv_ftrace_stacks *stacks);
/* Replaces `raw` with the raw record of the record's marker. */
void gv_ftrace_marker_write(struct gv_ftrace_stacks *stacks, const struct gv_ftrace_record *record,
                            struct gv_buffer *raw);
