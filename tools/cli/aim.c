#include "tools/cli/aim.h"

#include <fnmatch.h>

#include "protocol/sched_events.h"

void gv_aim_init(struct gv_aim *aim)
{
    gv_options_init(&aim->options);
    aim->join = 0;
    aim->snapshot = NULL;
}

void gv_aim_clear(struct gv_aim *aim)
{
    gv_options_clear(&aim->options);
}

struct gv_option_group gv_aim_group(struct gv_aim *aim)
{
    static const struct gv_option table[] = {
        {"join", 0, "ID", "read a capture that is running, and start none", gv_set_capture_id,
         offsetof(struct gv_aim, join)},
        {0},
    };
    return (struct gv_option_group){table, aim, .common = ""};
}

struct gv_option_group gv_aim_snapshot_group(struct gv_aim *aim)
{
    static const struct gv_option table[] = {
        {"snapshot", 0, "NAME", "read a saved snapshot; or the last, or one of now", gv_set_string,
         offsetof(struct gv_aim, snapshot)},
        {0},
    };
    return (struct gv_option_group){table, aim};
}

int gv_aim_check(const struct gv_aim *aim, const struct gv_args *args, struct gv_error *error)
{
    if (aim->snapshot && (aim->join || aim->options.given.n_options || args->command)) {
        gv_fail_usage(error, "--snapshot reads what the flight recorder has, and starts nothing");
        return gv_cure(error, "leave out the capture options, --join and any command");
    }
    if (!aim->join || (!aim->options.given.n_options && !args->command))
        return 0;
    gv_fail_usage(error, "--join reads a capture as it was started, and takes no %s%s",
                  args->command ? "command" : "--",
                  args->command ? "" : aim->options.given.options[0]->name);
    return gv_cure(error, "Ctrl-C stops the reading, and leaves the capture running");
}

/* These are recorded on the CPU that causes them, which need not be one that they concern. */
static bool samples_remote_events(const struct gv_event_options *events)
{
    static const char *const remote[] = {GV_WAKING_NAME, GV_WAKEUP_NAME, GV_WAKEUP_NEW_NAME,
                                         GV_MIGRATE_EVENT};
    GV_EACH (spec, &events->specs)
        for (size_t i = 0; i < GV_LENGTH(remote); i++)
            if (fnmatch(spec->head, remote[i], FNM_CASEFOLD) == 0 ||
                fnmatch(spec->head, strchr(remote[i], ':') + 1, FNM_CASEFOLD) == 0)
                return !events->count_only;
    return events->wakeups;
}

int gv_aim_narrow(struct gv_aim *aim, const struct gv_selection *selection, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer cpus = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer pids = {0};
    const struct gv_event_options *events = &aim->options.events;
    if (aim->join || aim->snapshot)
        return 0;
    if (!samples_remote_events(events) && !gv_span_options_any(&aim->options.spans))
        gv_cpuset_format(&selection->cpus, &cpus);
    bool follows = !events->cgroup && !events->command_only;
    GV_EACH (pid, &selection->pids) {
        follows &= *pid != 0; /* no event can follow the idle task */
        gv_buffer_printf(&pids, "%s%d", pids.size ? "," : "", *pid);
    }
    if (cpus.size && gv_options_set(&aim->options, "cpu", (const char *)cpus.data, error) < 0)
        return -1;
    return pids.size && follows
               ? gv_options_set(&aim->options, "pid", (const char *)pids.data, error)
               : 0;
}
