#include "tools/model/selection.h"

#include "common/memory.h"
#include "common/units.h"
#include "protocol/name_match.h"

const struct gv_selection gv_everything = {.to = UINT64_MAX};

int gv_set_moment(void *field, const char *value, struct gv_error *error)
{
    /* As seconds, ten digits would be decades; so they are nanoseconds, as JSON gives them. */
    enum {
        NANOSECOND_DIGITS = 10
    };
    struct gv_moment *moment = field;
    *moment = (struct gv_moment){.given = true, .relative = *value == '+'};
    value += moment->relative;
    size_t digits = strspn(value, "0123456789");
    if (digits >= NANOSECOND_DIGITS && !value[digits])
        return gv_parse_number(value, 0, INT64_MAX, &moment->value, error);
    return gv_parse_time(value, &moment->value, error);
}

static int set_pids(void *field, const char *value, struct gv_error *error)
{
    struct gv_selection *selection = field;
    GV_AUTO(free) char *copy = gv_strdup(value);
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        uint64_t pid;
        if (gv_parse_number(word, 0, INT32_MAX, &pid, error) < 0)
            return -1;
        GV_PUSH(&selection->pids, (int32_t)pid);
    }
    return 0;
}

static int set_comm(void *field, const char *value, struct gv_error *error)
{
    struct gv_selection *selection = field;
    GV_PUSH(&selection->comms, value);
    return 0;
}

#define FIELD(name) offsetof(struct gv_selection, name)

struct gv_option_group gv_selection_group(struct gv_selection *selection)
{
    static const struct gv_option table[] = {
        {"from", 0, "TIME", "from this timestamp, or from +TIME into the capture", gv_set_moment,
         FIELD(given_from)},
        {"to", 0, "TIME", "up to this one", gv_set_moment, FIELD(given_to)},
        {"cpu", 'C', "CPUS", "only these CPUs, such as 0-3,6", gv_set_cpus, FIELD(cpus)},
        {"pid", 'p', "PIDS", "only these processes or threads, such as 12,34", set_pids, 0},
        {"descendants", 0, NULL, "with --pid, also all that those processes started", gv_set_flag,
         FIELD(descendants)},
        {"comm", 0, "NAME", "only threads of this name or glob; may repeat", set_comm, 0},
        {0},
    };
    return (struct gv_option_group){table, selection, "Selection",
                                    .common = "from to cpu pid comm"};
}

void gv_selection_clear(struct gv_selection *selection)
{
    gv_cpuset_clear(&selection->cpus);
    GV_RELEASE(&selection->pids);
    GV_RELEASE(&selection->comms);
}

void gv_selection_copy(struct gv_selection *copy, const struct gv_selection *given)
{
    *copy = (struct gv_selection){.given_from = given->given_from,
                                  .given_to = given->given_to,
                                  .descendants = given->descendants};
    GV_EACH_CPU (cpu, &given->cpus)
        gv_cpuset_add(&copy->cpus, (uint32_t)cpu);
    GV_EACH (pid, &given->pids)
        GV_PUSH(&copy->pids, *pid);
    GV_EACH (comm, &given->comms)
        GV_PUSH(&copy->comms, *comm);
}

static uint64_t bind(struct gv_moment moment, uint64_t start, uint64_t otherwise)
{
    if (!moment.given)
        return otherwise;
    return moment.relative || moment.value < start ? start + moment.value : moment.value;
}

int gv_selection_bind(struct gv_selection *selection, const struct gv_model *model,
                      struct gv_error *error)
{
    if (selection->descendants && !selection->pids.count)
        return gv_fail_usage(error, "--descendants needs --pid");
    selection->from = bind(selection->given_from, model->start_time, 0);
    selection->to = bind(selection->given_to, model->start_time, UINT64_MAX);
    if (selection->from < selection->to) {
        /* CPUs are enabled one by one, so a few events precede the start, and belong to it. */
        if (selection->from == model->start_time)
            selection->from = 0;
        return 0;
    }
    gv_fail_usage(error, "--from (%s) is not before --to (%s)",
                  gv_format_timestamp(selection->from).text,
                  gv_format_timestamp(selection->to).text);
    return gv_cure(error, "give timestamps as dump prints them, or offsets such as +1.5s");
}

static bool descends(const struct gv_process *process, int32_t pid)
{
    enum {
        MOST_ANCESTORS = 4096 /* which also ends a loop of parents */
    };
    for (int i = 0; process && i < MOST_ANCESTORS; i++, process = gv_process_parent(process))
        if (process->pid == pid)
            return true;
    return false;
}

static bool has_pid(const struct gv_selection *selection, const struct gv_task *task)
{
    GV_EACH (pid, &selection->pids)
        if (task && !task->outside &&
            (*pid == task->tid || (task->process && *pid == task->process->pid) ||
             (selection->descendants && descends(task->process, *pid))))
            return true;
    return !selection->pids.count;
}

static bool has_comm(const struct gv_selection *selection, const struct gv_task *task)
{
    GV_EACH (pattern, &selection->comms) {
        if (gv_task_is_idle(task) && gv_thread_name_matches(*pattern, gv_task_comm(task, 0)))
            return true;
        /* The name that a process had from its parent, until exec, is not its own. */
        uint64_t own = task && task->process && task->process->forked &&
                               task->process->leader == task && task->process->execs.count
                           ? task->process->execs.items[0]
                           : 0;
        for (const struct gv_task_name *name = task ? task->name : NULL; name;
             name = name->earlier) {
            if (gv_thread_name_matches(*pattern, name->comm))
                return true;
            if (name->time <= own || selection->by_last_name)
                break;
        }
    }
    return !selection->comms.count;
}

bool gv_selection_has_task(const struct gv_selection *selection, const struct gv_task *task)
{
    return has_pid(selection, task) && has_comm(selection, task);
}

bool gv_selection_has_event(const struct gv_selection *selection, const struct gv_event *event)
{
    return gv_selection_covers(selection, event) &&
           (gv_selection_has_task(selection, event->task) ||
            (event->next && gv_selection_has_task(selection, event->next)));
}

bool gv_selection_has_gap(const struct gv_selection *selection, const struct gv_gap *gap)
{
    return gap->from < selection->to && gap->to >= selection->from &&
           (gap->cpu < 0 || gv_selection_has_cpu(selection, (uint32_t)gap->cpu));
}
