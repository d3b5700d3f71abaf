/* The parts of a perf.data that stand before and after its records. */
#pragma once

#include "tools/model/model.h"
#include "tools/perf_data/format.h"

/* Every record has these, so that the events may differ in the rest. */
#define GV_PERF_SHARED_FIELDS                                                       \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
     PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

/* An event of the file. Its id is its place, plus one. */
struct gv_perf_slot {
    struct perf_event_attr attr;
    const char *name;
    const char *format; /* of a tracepoint, or NULL */
};

/* What perf has no event for, such as a marker, is a record of the tracepoint gavial:event. */
struct gv_perf_own_record {
    uint16_t type;
    uint16_t flags;
    int32_t tid;
    uint32_t name; /* a __data_loc: its size, and below that its offset */
    uint32_t text;
};

/* All zeroes is empty. */
struct gv_perf_layout {
    GV_VECTOR(struct gv_perf_slot) slots;
    GV_VECTOR(uint32_t) places; /* in `slots`, by event type */
    const struct gv_perf_slot *own;
    struct gv_perf_file_header header;
    char own_format[1024];
};

void gv_perf_layout_clear(struct gv_perf_layout *layout);

/* Appends all that comes before the records, with a header that is not yet final. */
void gv_perf_layout_begin(struct gv_perf_layout *layout, const struct gv_model *model,
                          struct gv_buffer *out);
/* Appends what follows the records, which end at `offset`, and makes `header` final. */
void gv_perf_layout_end(struct gv_perf_layout *layout, const struct gv_model *model,
                        uint64_t offset, const struct gv_mapping *kernel, struct gv_buffer *out);

#define GV_PUT(out, type, value) gv_buffer_append(out, &(type){value}, sizeof(type))
/* Appends text, a NUL, and more of them up to a multiple of 8. */
void gv_perf_put_padded(struct gv_buffer *out, struct gv_bytes text);
/* A record is begun, its body is appended, and then it is ended. */
size_t gv_perf_begin_record(struct gv_buffer *out, uint32_t type, uint16_t misc);
void gv_perf_end_record(struct gv_buffer *out, size_t begin);
