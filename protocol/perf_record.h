/* Reads the records that the kernel writes to a perf ring. See perf_event_open(2). */
#pragma once

#include <linux/perf_event.h>

#include "common/cursor.h"
#include "protocol/capture.pb-c.h"
#include "protocol/sample.h"

/* Newer than some of the headers that boards are built with. */
enum {
    GV_PERF_FORMAT_LOST = 1 << 4,
    GV_PERF_MISC_MMAP_BUILD_ID = 1 << 14,
    GV_PERF_MISC_SWITCH_OUT_PREEMPT = 1 << 14,
};

struct gv_perf_record {
    uint32_t type;
    uint16_t misc;
    struct gv_cursor body;
};

/* Takes the next record. Returns false, with `records` failed, if it is not whole. */
static inline bool gv_perf_record_next(struct gv_cursor *records, struct gv_perf_record *record)
{
    struct perf_event_header header;
    gv_cursor_copy(records, &header, sizeof(header));
    struct gv_bytes body = gv_cursor_bytes(records, (uint64_t)header.size - sizeof(header));
    *record =
        (struct gv_perf_record){header.type, header.misc, gv_cursor_over(body.data, body.size)};
    return !records->failed;
}

/* The parts that the samples of such an event have. */
uint32_t gv_perf_parts(const struct perf_event_attr *attr);

/* Reads what follows a sample's period. `sample->extra` is set to `extra` if it has any. */
void gv_perf_read_sample_tail(struct gv_cursor *body, const struct perf_event_attr *attr,
                              struct gv_sample *sample, struct gv_sample_extra *extra);

/*
 * Reads a PERF_RECORD_SAMPLE into the fields of `sample` that it has; the caller sets `event`,
 * and `cpu` if the record lacks it. The result points into the record. False if it is malformed.
 */
static inline bool gv_perf_read_sample(struct gv_perf_record *record,
                                       const struct perf_event_attr *attr, struct gv_sample *sample,
                                       struct gv_sample_extra *extra)
{
    struct gv_cursor *body = &record->body;
    uint64_t type = attr->sample_type;
    sample->misc = record->misc;
    if (type & PERF_SAMPLE_IDENTIFIER)
        gv_cursor_take(body, 8);
    if (type & PERF_SAMPLE_IP)
        sample->ip = gv_cursor_u64(body);
    if (type & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)gv_cursor_u32(body);
        sample->tid = (int32_t)gv_cursor_u32(body);
    }
    if (type & PERF_SAMPLE_TIME)
        sample->time = gv_cursor_u64(body);
    uint32_t skipped = (uint32_t)type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);
    for (; skipped; skipped &= skipped - 1)
        gv_cursor_take(body, 8);
    if (type & PERF_SAMPLE_CPU)
        sample->cpu = (uint32_t)gv_cursor_u64(body);
    if (type & PERF_SAMPLE_PERIOD)
        sample->period = gv_cursor_u64(body);
    if (type &
        (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
        gv_perf_read_sample_tail(body, attr, sample, extra);
    else if (type & PERF_SAMPLE_RAW)
        sample->raw = gv_cursor_bytes(body, gv_cursor_u32(body));
    return !body->failed;
}

/* Cuts the `sample_id` off the end of any other record, and reads it into `sample`. */
bool gv_perf_read_trailer(struct gv_perf_record *record, const struct perf_event_attr *attr,
                          struct gv_sample *sample);

/* These fill all but `time`, and borrow from the record. False if it is of another kind. */
bool gv_perf_read_task(struct gv_perf_record *record, Gv__TaskRecord *task);
bool gv_perf_read_mapping(struct gv_perf_record *record, Gv__Mapping *mapping);
