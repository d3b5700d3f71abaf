#include "daemon/capture/survey.h"

#include <stdio.h>

#include "common/clock.h"
#include "common/units.h"
#include "daemon/system/board.h"
#include "daemon/system/topology.h"

/* Less than this between two clocks is put down to the time between reading them. */
#define CLOCK_SLACK (20 * GV_MILLISECOND)

static void run_scan(struct gv_job *job)
{
    struct gv_survey *survey = GV_CONTAINER(job, struct gv_survey, scan_job);
    survey->scan_result = gv_scan_run(&survey->scan, &survey->scan_error);
}

static void on_scanned(struct gv_job *job)
{
    struct gv_survey *survey = GV_CONTAINER(job, struct gv_survey, scan_job);
    if (survey->scan_result < 0)
        gv_journal_fail(survey->journal, &survey->scan_error);
    GV_EACH (message, &survey->scan.messages) {
        gv_journal_packed(survey->journal, GV_FRAME_SIDE_BAND, gv_buffer_bytes(message));
        gv_names_scanned(survey->names, gv_buffer_bytes(message));
    }
    gv_scan_clear(&survey->scan);
    survey->scanning = false;
    survey->progressed(survey->context);
}

void gv_survey_scan(struct gv_survey *survey)
{
    gv_names_scan(survey->names);
    survey->scanning = true;
    survey->scan_job = (struct gv_job){run_scan, on_scanned};
    gv_workers_submit_bulk(survey->workers, &survey->scan_job);
}

/* Returns whether it differs from what readers were told, and takes it as told. */
static bool is_news(struct gv_survey *survey, const Gv__Cpu *cpu)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer packed = {0};
    gv_message_append(&packed, &cpu->base);
    if (!GV_EXTEND(&survey->told, (size_t)cpu->cpu + 1))
        return true;
    struct gv_buffer before = survey->told.items[cpu->cpu];
    bool same =
        packed.size && packed.size == before.size && !memcmp(packed.data, before.data, packed.size);
    survey->told.items[cpu->cpu] = packed;
    packed = before;
    return !same;
}

static void run_topology(struct gv_job *job)
{
    struct gv_survey *survey = GV_CONTAINER(job, struct gv_survey, topology_job);
    gv__summary__init(&survey->topology);
    survey->topology_result =
        gv_topology_read(&survey->topology, &survey->topology_arena, &(struct gv_error){0});
}

static void read_topology(struct gv_survey *survey);

static void on_topology(struct gv_job *job)
{
    struct gv_survey *survey = GV_CONTAINER(job, struct gv_survey, topology_job);
    for (size_t i = 0; survey->topology_result == 0 && i < survey->topology.n_cpus; i++) {
        Gv__Hotplug hotplug = GV__HOTPLUG__INIT;
        hotplug.time = survey->reading_for;
        hotplug.cpu = survey->topology.cpus[i];
        if (is_news(survey, hotplug.cpu))
            gv_journal_message(survey->journal, GV_FRAME_HOTPLUG, &hotplug.base);
    }
    gv_arena_clear(&survey->topology_arena);
    read_topology(survey);
    survey->progressed(survey->context);
}

static void read_topology(struct gv_survey *survey)
{
    survey->reading_for = survey->changed_at;
    survey->changed_at = 0;
    survey->topology_job = (struct gv_job){run_topology, on_topology};
    if (survey->reading_for)
        gv_workers_submit_bulk(survey->workers, &survey->topology_job);
}

void gv_survey_topology(struct gv_survey *survey)
{
    survey->changed_at = gv_now();
    if (!survey->reading_for)
        read_topology(survey);
}

void gv_survey_clocks(struct gv_survey *survey)
{
    Gv__Clocks now = gv_board_clocks(), before = survey->clocks;
    survey->clocks = now;
    uint64_t passed = now.monotonic - before.monotonic;
    int64_t suspended = (int64_t)(now.boottime - before.boottime - passed);
    int64_t stepped = (int64_t)(now.realtime - before.realtime - passed);
    if (suspended > (int64_t)CLOCK_SLACK) {
        /* CLOCK_MONOTONIC stood still, somewhere between the two readings. */
        char detail[64];
        snprintf(detail, sizeof(detail), "asleep for %s", gv_format_time((uint64_t)suspended).text);
        Gv__Gap gap = GV__GAP__INIT;
        gap.cpu = -1;
        gap.reason = GV__GAP__REASON__SUSPEND;
        gap.from = before.monotonic;
        gap.to = now.monotonic;
        gap.detail = detail;
        gv_journal_message(survey->journal, GV_FRAME_GAP, &gap.base);
    }
    if (suspended > (int64_t)CLOCK_SLACK || llabs(stepped) > (int64_t)CLOCK_SLACK)
        gv_journal_message(survey->journal, GV_FRAME_CLOCKS, &now.base);
}

void gv_survey_begin(struct gv_survey *survey, const struct gv_plan *plan,
                     const Gv__Summary *summary)
{
    survey->clocks = *summary->clocks;
    for (size_t i = 0; i < summary->n_cpus; i++)
        is_news(survey, summary->cpus[i]);
    survey->scan.only = GV_MAX(plan->pid, 0);
    survey->scan.mappings = plan->mappings && !gv_scope_narrows(&plan->scope);
    gv_survey_scan(survey);
}

bool gv_survey_busy(const struct gv_survey *survey)
{
    return survey->scanning || survey->reading_for;
}

void gv_survey_clear(struct gv_survey *survey)
{
    GV_EACH (packed, &survey->told)
        gv_buffer_clear(packed);
    GV_RELEASE(&survey->told);
}
