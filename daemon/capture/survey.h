/* Records what no ring tells of: the tasks in /proc, the topology, and jumps of the clocks. */
#pragma once

#include "daemon/log/journal.h"
#include "daemon/names/names.h"
#include "daemon/perf/plan.h"
#include "daemon/system/procfs.h"
#include "daemon/system/workers.h"

struct gv_survey {
    struct gv_workers *workers;
    struct gv_journal *journal;
    struct gv_names *names;
    void (*progressed)(void *context); /* a job has ended, and may have written frames */
    void *context;

    struct gv_job scan_job;
    struct gv_scan scan;
    int scan_result;
    struct gv_error scan_error;
    bool scanning;

    struct gv_job topology_job;
    Gv__Summary topology;
    struct gv_arena topology_arena;
    int topology_result;
    GV_VECTOR(struct gv_buffer) told; /* by CPU: what readers know of it, packed */
    uint64_t changed_at;              /* 0 if the topology has been read since */
    uint64_t reading_for;             /* the change that is being read, or 0 */

    Gv__Clocks clocks;
};

/* Set the fields up to `context`, and leave the rest zeroes. Starts the first scan. */
void gv_survey_begin(struct gv_survey *survey, const struct gv_plan *plan,
                     const Gv__Summary *summary);
void gv_survey_clear(struct gv_survey *survey);
bool gv_survey_busy(const struct gv_survey *survey);

/* Reads /proc again; not while it is `scanning`. */
void gv_survey_scan(struct gv_survey *survey);
/* Reads the topology again, and records each CPU that differs. */
void gv_survey_topology(struct gv_survey *survey);
/* Records a suspend or a step of the wall clock, if there was one since the last call. */
void gv_survey_clocks(struct gv_survey *survey);
