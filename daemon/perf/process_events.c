/* Adds the tracepoints that only the daemon reads, to learn of cgroups and arguments in time. */
#include "daemon/perf/planner.h"
#include "daemon/system/board.h"
#include "daemon/system/tracefs.h"

/* Returns the tracepoint's format, or NULL if the board lacks it or refuses it. */
static struct tep_event *add(struct gv_planner *planner, struct tep_handle *formats,
                             struct gv_planned *planned)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer format = {0};
    struct gv_error ignored;
    if (gv_tracefs_format(planner->tracefs, planned->name, &format, &ignored) < 0)
        return NULL;
    struct tep_event *event = gv_formats_add(formats, planned->name, (char *)format.data, &ignored);
    if (!event)
        return NULL;
    planned->attr.config = (uint64_t)event->id;
    return gv_planner_try(planner, *planned, &ignored) == 0 ? event : NULL;
}

void gv_planner_add_process_events(struct gv_planner *planner, bool arguments)
{
    struct gv_plan *plan = planner->plan;
    GV_AUTO(tep_free) struct tep_handle *formats = gv_formats_new(plan->attrs->kernel_word_size);
    if (!formats || planner->tracefs < 0 || !plan->abilities.whole_board)
        return;
    struct gv_planned planned = {
        .attr = gv_abilities_attr(&plan->abilities, PERF_TYPE_TRACEPOINT, 0),
        .name = "cgroup:cgroup_attach_task",
        .use = GV_USE_SIDE_BAND,
        .filter = "dst_root == 0", /* the unified hierarchy */
    };
    planned.attr.sample_type |= PERF_SAMPLE_RAW;
    /* In a PID namespace its raw record has an id that is not ours. */
    bool wanted = planner->options->wakeups && !gv_board_in_pid_namespace();
    struct tep_event *event = wanted ? add(planner, formats, &planned) : NULL;
    const struct tep_format_field *pid = event ? tep_find_field(event, "pid") : NULL;
    const struct tep_format_field *path = pid ? tep_find_field(event, "dst_path") : NULL;
    if (path) {
        plan->moved_pid_offset = (uint32_t)pid->offset;
        plan->moved_path_offset = (uint32_t)path->offset;
    }

    /* Each hit wakes the daemon, since /proc has the arguments only while the process lives. */
    planned.name = "sched:sched_process_exec";
    planned.filter = NULL;
    planned.attr.sample_type ^= PERF_SAMPLE_RAW | PERF_SAMPLE_TID;
    planned.attr.wakeup_events = 1;
    if (arguments)
        add(planner, formats, &planned);
}
