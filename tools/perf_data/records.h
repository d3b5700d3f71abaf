/* Sorts the kernel's records of a perf.data into samples, side band, gaps and a ledger. */
#pragma once

#include "protocol/decoder.h"
#include "protocol/side_band.h"
#include "tools/perf_data/header.h"

/* What was seen of one CPU, or of none. */
struct gv_perf_lane {
    uint64_t time;      /* of its latest record */
    uint64_t ring_lost; /* by PERF_RECORD_LOST */
    uint64_t lost;      /* by the totals that perf writes last */
};

/* Set `header`, and leave the rest zeroes. */
struct gv_perf_records {
    struct gv_perf_header *header;
    bool numbered; /* the events have their types, and no more may come */
    int switch_type;

    uint64_t earliest; /* 0 until a record has a time */
    uint64_t start;    /* of the earliest sample; perf follows tasks well before it samples */
    uint64_t latest;
    uint64_t released; /* its owner raises this */
    bool pid_namespace;
    bool saw_exit;

    /* These wait for their owner to take them. A time of 0 is before the start. */
    struct gv_side_records side_band; /* each points to a block of its own */
    size_t side_band_arrivals;
    GV_VECTOR(Gv__Gap) gaps;
    GV_VECTOR(struct gv_perf_lane) lanes; /* by CPU, plus one */
    GV_VECTOR(Gv__Account) losses;
    size_t weight; /* of the samples, as gv_sample_weight has it */
};

void gv_perf_records_clear(struct gv_perf_records *records);
void gv_perf_records_number(struct gv_perf_records *records);

/* A sample is added to `batch`. False if the record is malformed. */
bool gv_perf_records_take(struct gv_perf_records *records, struct gv_perf_record *record,
                          struct gv_batch *batch);
/* `to` is 0 for a gap that is open. `detail` is borrowed. */
void gv_perf_records_gap(struct gv_perf_records *records, uint32_t cpu, Gv__Gap__Reason reason,
                         uint64_t from, uint64_t to, const char *detail);
/* Makes the last gap hide one event only. */
void gv_perf_records_narrow(struct gv_perf_records *records, const struct gv_perf_event *event);
/* Some of the side band. Each record is one allocation, which this owns. All zeroes is empty. */
struct gv_perf_side_band {
    GV_VECTOR(Gv__TaskRecord *) tasks;
    GV_VECTOR(Gv__Mapping *) mappings;
};

void gv_perf_side_band_clear(struct gv_perf_side_band *part);
/* Moves the sorted side band up to `time` to `part`, until that would fill a frame. True if it
 * would. */
bool gv_perf_records_take_side_band(struct gv_perf_records *records, uint64_t time,
                                    struct gv_perf_side_band *part);
