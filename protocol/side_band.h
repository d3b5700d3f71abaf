/* Writes and walks SideBand messages, whose records come one at a time and in no order. */
#pragma once

#include "common/vector.h"
#include "protocol/message.h"

/* A side-band frame is written once its packed records reach this size. */
#define GV_SIDE_BAND_FULL (128 * GV_KIB)

/* `packed` holds a SideBand message, which these extend. */
void gv_side_band_add_task(struct gv_buffer *packed, const Gv__TaskRecord *task);
void gv_side_band_add_mapping(struct gv_buffer *packed, const Gv__Mapping *mapping);
void gv_side_band_end_scan(struct gv_buffer *packed, uint64_t scan_time, bool partial);

/* One of `task` and `mapping` is set. */
struct gv_side_record {
    uint64_t time;
    size_t arrival;
    const Gv__TaskRecord *task;
    const Gv__Mapping *mapping;
};

/* Borrows from the messages. All zeroes is an empty list. */
struct gv_side_records {
    GV_VECTOR(struct gv_side_record) list;
};

void gv_side_records_clear(struct gv_side_records *records);
bool gv_side_records_add(struct gv_side_records *records, const Gv__SideBand *message);
/* By time; a task's record comes before a mapping of the same time and message. */
void gv_side_records_sort(struct gv_side_records *records);
