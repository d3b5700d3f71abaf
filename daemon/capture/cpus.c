#include "daemon/capture/cpus.h"

#include <errno.h>

#include "common/clock.h"
#include "common/log.h"
#include "daemon/capture/counters.h"
#include "daemon/capture/drain.h"
#include "daemon/capture/hot_probes.h"
#include "daemon/system/topology.h"

#define MOST_UNSURE_NAMED 8

enum standing {
    OFFLINE,
    OPENING,
    OPEN, /* and waiting for the other CPUs, at the start */
    WATCHED,
    FAILED, /* it is tried again after it has been offline */
};

struct cpu {
    struct gv_cpus *cpus;
    struct gv_watch watch;
    enum standing standing;
    struct event *readable;
    uint64_t reviewed_tail;
    uint64_t enabled_at;

    struct gv_job open_job;
    bool opens_at_start;
    struct gv_group *opened;
    struct gv_error error;
};

struct gv_cpus {
    struct event_base *base;
    struct gv_workers *workers;
    const struct gv_plan *plan;
    struct gv_journal *journal;
    struct gv_names *names;
    struct gv_cpus_owner owner;
    GV_VECTOR(struct cpu *) all; /* by number, with holes */
    size_t jobs;
    uint64_t start_time; /* 0 before it has begun */
    bool stopped;
    Gv__Gap pause;
};

struct closing {
    struct gv_job job;
    struct gv_cpus *cpus;
    struct gv_group *group;
    gv_fd_list fds;
};

static void run_close(struct gv_job *job)
{
    struct closing *closing = GV_CONTAINER(job, struct closing, job);
    gv_group_free(closing->group);
    GV_EACH (fd, &closing->fds)
        gv_close(fd);
    GV_RELEASE(&closing->fds);
}

static void on_closed(struct gv_job *job)
{
    GV_AUTO(free) struct closing *closing = GV_CONTAINER(job, struct closing, job);
    closing->cpus->jobs--;
    closing->cpus->owner.settled(closing->cpus->owner.context);
}

/* Closing an event takes the kernel tens of milliseconds. */
static void close_later(struct closing what)
{
    struct closing *closing = malloc(sizeof(*closing));
    if (!closing) {
        run_close(&what.job);
        return;
    }
    *closing = what;
    closing->job = (struct gv_job){run_close, on_closed};
    what.cpus->jobs++;
    gv_workers_submit(what.cpus->workers, &closing->job);
}

static void close_group(struct gv_cpus *cpus, struct gv_group *group)
{
    if (group)
        close_later((struct closing){.cpus = cpus, .group = group});
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    const struct gv_cpus *cpus = context;
    cpus->owner.wake(cpus->owner.context);
}

static void fail(struct cpu *cpu)
{
    cpu->standing = cpu->error.code == ENODEV ? OFFLINE : FAILED;
    gv_event_free(GV_TAKE(cpu->readable));
    close_group(cpu->cpus, GV_TAKE(cpu->opened));
}

static void enable(struct cpu *cpu)
{
    struct gv_cpus *cpus = cpu->cpus;
    cpu->readable =
        event_new(cpus->base, cpu->opened->members[0].fd, EV_READ | EV_PERSIST, on_readable, cpus);
    enum gv_members which = cpus->pause.from ? GV_SIDE_BAND_MEMBERS : GV_ALL_MEMBERS;
    cpu->enabled_at = gv_now();
    int result = cpu->readable && event_add(cpu->readable, NULL) == 0
                     ? gv_group_enable(cpu->opened, which, &cpu->error)
                     : gv_fail_memory(&cpu->error);
    if (result < 0) {
        fail(cpu);
        return;
    }
    cpu->standing = WATCHED;
    cpu->watch.group = GV_TAKE(cpu->opened);
    cpu->watch.last_time = gv_now();
    cpu->reviewed_tail = 0;
}

static void record_absence(struct cpu *cpu, uint64_t time)
{
    bool failed = cpu->standing == FAILED;
    gv_watch_begin_absence(&cpu->watch, failed ? GV__GAP__REASON__FAILED : GV__GAP__REASON__OFFLINE,
                           time, failed ? &cpu->error : NULL);
}

static void record_exclusion(struct gv_watch *watch, uint64_t time)
{
    if (!gv_plan_has_cpu(watch->plan, watch->cpu))
        gv_watch_open_gap(watch, &watch->exclusion, GV__GAP__REASON__EXCLUDED, time);
}

/* Describes the threads that may lack a watched CPU's events. Returns false if there are none. */
static bool describe_unsure(const struct cpu *cpu, struct gv_error *doubt)
{
    const struct gv_tids *unsure = &cpu->watch.group->unsure;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer ids = {0};
    for (size_t i = 0; i < GV_MIN(unsure->list.count, MOST_UNSURE_NAMED); i++)
        gv_buffer_printf(&ids, "%s%d", i ? ", " : "", unsure->list.items[i]);
    gv_fail(doubt,
            "threads were born while events were being opened for -p, so their samples and counts "
            "on CPU %u may be missing (%zu: %s%s)",
            cpu->watch.cpu, unsure->list.count, ids.size ? (const char *)ids.data : "",
            unsure->list.count > MOST_UNSURE_NAMED ? ", ..." : "");
    gv_cure(doubt, "capture again, or follow the program with -G or --command-only");
    return unsure->list.count;
}

/* The attrs were written long ago, so the doubt goes with the gap in which the CPU starts. */
static void record_unsure(struct cpu *cpu)
{
    struct gv_error doubt;
    if (!describe_unsure(cpu, &doubt))
        return;
    gv_watch_begin_absence(&cpu->watch, GV__GAP__REASON__STARTING, cpu->enabled_at, &doubt);
    gv_log_problem(GV_LOG_WARNING, doubt.cause, doubt.cure);
}

int gv_cpus_note_unsure(const struct gv_cpus *cpus, struct gv_plan *plan, struct gv_error *error)
{
    struct gv_error doubt;
    GV_EACH (cpu, &cpus->all)
        if (*cpu && (*cpu)->standing == WATCHED && describe_unsure(*cpu, &doubt) &&
            gv_plan_note(plan, &doubt, error) < 0)
            return -1;
    return 0;
}

static void run_open(struct gv_job *job)
{
    struct cpu *cpu = GV_CONTAINER(job, struct cpu, open_job);
    cpu->opened = gv_group_new(cpu->watch.plan, cpu->watch.cpu, cpu->opens_at_start, &cpu->error);
}

static bool any_opening(const struct gv_cpus *cpus)
{
    GV_EACH (cpu, &cpus->all)
        if (*cpu && (*cpu)->standing == OPENING)
            return true;
    return false;
}

static void on_opened(struct gv_job *job)
{
    struct cpu *cpu = GV_CONTAINER(job, struct cpu, open_job);
    struct gv_cpus *cpus = cpu->cpus;
    cpus->jobs--;
    cpu->standing = OPEN;
    if (!cpu->opened || cpus->stopped)
        fail(cpu);
    if (cpus->stopped) {
        cpus->owner.settled(cpus->owner.context);
    } else if (!cpus->start_time) {
        if (!any_opening(cpus))
            cpus->owner.opened(cpus->owner.context);
    } else {
        if (cpu->standing == OPEN)
            enable(cpu);
        if (cpu->standing == WATCHED) {
            record_unsure(cpu);
            gv_counters_begin(&cpu->watch, cpu->enabled_at);
        } else {
            record_absence(cpu, gv_now());
        }
        /* It may have come and gone again while it was being opened. */
        if (cpu->standing != FAILED && cpu->error.code != ENODEV)
            gv_cpus_review(cpus, (int)cpu->watch.cpu);
    }
}

static void begin_opening(struct cpu *cpu)
{
    cpu->standing = OPENING;
    cpu->error = (struct gv_error){0};
    cpu->opens_at_start = !cpu->cpus->start_time;
    cpu->open_job = (struct gv_job){run_open, on_opened};
    cpu->cpus->jobs++;
    gv_workers_submit(cpu->cpus->workers, &cpu->open_job);
}

static void retire(struct cpu *cpu, uint64_t time)
{
    gv_group_disable(cpu->watch.group, GV_ALL_MEMBERS);
    gv_counters_read(&cpu->watch);
    gv_event_free(GV_TAKE(cpu->readable));
    close_group(cpu->cpus, gv_watch_retire(&cpu->watch, time));
    cpu->standing = OFFLINE;
}

/* Makes sure that each CPU of the set has its place, as an offline one. */
static int add_cpus(struct gv_cpus *cpus, const struct gv_cpuset *set, struct gv_error *error)
{
    GV_EACH_CPU (number, set) {
        if (!GV_EXTEND(&cpus->all, (size_t)number + 1))
            return gv_fail_memory(error);
        if (cpus->all.items[number])
            continue;
        GV_AUTO(free) struct cpu *cpu = calloc(1, sizeof(*cpu));
        if (!cpu)
            return gv_fail_memory(error);
        if (gv_watch_init(&cpu->watch, (uint32_t)number, cpus->plan, cpus->journal, cpus->names,
                          error) < 0)
            return -1;
        cpu->cpus = cpus;
        if (cpus->start_time) {
            record_absence(cpu, cpus->start_time);
            record_exclusion(&cpu->watch, cpus->start_time);
        }
        cpus->all.items[number] = GV_TAKE(cpu);
    }
    return 0;
}

/* Events that follow a process outlive a CPU's absence; those of the CPU itself do not. */
static bool has_died(struct cpu *cpu, bool online, int hint)
{
    const struct gv_ring *ring = &cpu->watch.group->ring;
    uint64_t head = ring->tail + gv_ring_waiting(ring) + cpu->watch.group->switches.tail;
    bool suspect =
        !online || hint == (int)cpu->watch.cpu || (hint < 0 && head == cpu->reviewed_tail);
    if (hint < 0)
        cpu->reviewed_tail = head;
    return cpu->cpus->plan->abilities.whole_board && suspect && !gv_group_alive(cpu->watch.group);
}

/* Returns whether anything changed. */
static bool review(struct cpu *cpu, bool online, int hint)
{
    enum standing before = cpu->standing;
    bool died = before == WATCHED && has_died(cpu, online, hint);
    if (died) {
        retire(cpu, gv_now());
        /* It was last seen at its newest record, and may have gone at any time since. */
        record_absence(cpu, cpu->watch.last_time);
    } else if (before == FAILED && (!online || hint == (int)cpu->watch.cpu)) {
        cpu->standing = OFFLINE;
        record_absence(cpu, gv_now());
    }
    if (cpu->standing == OFFLINE && online && !cpu->cpus->stopped) {
        gv_watch_begin_absence(&cpu->watch, GV__GAP__REASON__STARTING, gv_now(), NULL);
        begin_opening(cpu);
    }
    return died || cpu->standing != before;
}

void gv_cpus_review(struct gv_cpus *cpus, int hint)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset online = {0};
    struct gv_error error;
    if (gv_topology_cpus("online", &online, &error) < 0)
        return; /* out of descriptors, perhaps; the next review tries again */
    if (add_cpus(cpus, &online, &error) < 0)
        gv_journal_fail(cpus->journal, &error);
    bool changed = false;
    GV_EACH (cpu, &cpus->all)
        if (*cpu)
            changed |= review(*cpu, gv_cpuset_has(&online, (*cpu)->watch.cpu), hint);
    if (changed && !cpus->stopped)
        cpus->owner.changed(cpus->owner.context);
}

int gv_cpus_enable(struct gv_cpus *cpus, struct gv_error *error)
{
    bool any = false;
    gv_fail(error, "no CPU is online");
    for (size_t number = cpus->all.count; number-- > 0;) {
        struct cpu *cpu = cpus->all.items[number];
        if (cpu && cpu->standing == OPEN)
            enable(cpu);
        any |= cpu && cpu->standing == WATCHED;
        if (cpu && cpu->standing == FAILED) {
            *error = cpu->error;
            gv_context(error, "no CPU can be watched; CPU %zu", number);
        }
    }
    return any ? 0 : -1;
}

void gv_cpus_begin(struct gv_cpus *cpus, uint64_t start_time)
{
    cpus->start_time = start_time;
    GV_EACH (cpu, &cpus->all) {
        if (!*cpu)
            continue;
        record_exclusion(&(*cpu)->watch, start_time);
        if ((*cpu)->standing == WATCHED)
            gv_counters_begin(&(*cpu)->watch, (*cpu)->enabled_at);
        else
            record_absence(*cpu, start_time);
    }
}

void gv_cpus_drain(struct gv_cpus *cpus, bool read_counters)
{
    GV_EACH (cpu, &cpus->all)
        if (*cpu && (*cpu)->standing == WATCHED)
            (read_counters ? gv_counters_read : gv_drain)(&(*cpu)->watch);
    gv_fd_list fds = {0};
    if (cpus->plan->targets)
        gv_hot_probes_remove(cpus, cpus->plan->targets, cpus->journal, &fds);
    struct gv_switch_rings *rings = cpus->plan->switch_rings;
    if (rings && rings->link >= 0 && rings->event >= 0 && GV_PUSH(&fds, rings->event))
        rings->event = -1;
    if (fds.count)
        close_later((struct closing){.cpus = cpus, .fds = fds});
}

bool gv_cpus_count(struct gv_cpus *cpus)
{
    bool all = true;
    GV_EACH (cpu, &cpus->all)
        if (*cpu && (*cpu)->standing == WATCHED)
            all &= gv_drain_and_count(&(*cpu)->watch);
    return all;
}

static void end_pause(struct gv_cpus *cpus, uint64_t time)
{
    cpus->pause.to = time;
    if (cpus->pause.from)
        gv_journal_message(cpus->journal, GV_FRAME_GAP, &cpus->pause.base);
    cpus->pause.from = 0;
}

/* The gap begins before the first CPU stops, and ends after the last has started. */
void gv_cpus_pause(struct gv_cpus *cpus, bool paused)
{
    if (paused == !!cpus->pause.from)
        return;
    uint64_t time = gv_now();
    GV_EACH (cpu, &cpus->all) {
        struct gv_error error;
        if (!*cpu || (*cpu)->standing != WATCHED)
            continue;
        if (paused)
            gv_group_disable((*cpu)->watch.group, GV_OTHER_MEMBERS);
        else if (gv_group_enable((*cpu)->watch.group, GV_OTHER_MEMBERS, &error) < 0)
            gv_journal_fail(cpus->journal, &error);
    }
    if (!paused) {
        end_pause(cpus, gv_now());
        return;
    }
    gv__gap__init(&cpus->pause);
    cpus->pause.cpu = -1;
    cpus->pause.reason = GV__GAP__REASON__PAUSED;
    cpus->pause.from = time;
    gv_journal_message(cpus->journal, GV_FRAME_GAP, &cpus->pause.base);
    gv_cpus_drain(cpus, true);
    GV_EACH (cpu, &cpus->all)
        if (*cpu)
            (*cpu)->watch.running_tid = -1;
}

const Gv__Gap *gv_cpus_pause_gap(const struct gv_cpus *cpus)
{
    return &cpus->pause;
}

uint64_t gv_cpus_stop(struct gv_cpus *cpus)
{
    cpus->stopped = true;
    /* A CPU that died since the last review must not pass for an idle one. */
    GV_EACH (cpu, &cpus->all)
        if (*cpu && (*cpu)->standing == WATCHED)
            review(*cpu, false, -1);
    uint64_t time = gv_now();
    GV_EACH (cpu, &cpus->all)
        if (*cpu && (*cpu)->standing == WATCHED)
            gv_group_disable((*cpu)->watch.group, GV_ALL_MEMBERS);
    GV_EACH (item, &cpus->all) {
        struct cpu *cpu = *item;
        if (cpu && cpu->standing == WATCHED)
            retire(cpu, time);
        if (cpu && cpu->standing == OPEN)
            fail(cpu);
        if (cpu) {
            gv_watch_close_gap(&cpu->watch, &cpu->watch.absence, time);
            gv_watch_close_gap(&cpu->watch, &cpu->watch.exclusion, time);
        }
    }
    end_pause(cpus, time);
    if (cpus->plan->targets)
        gv_hot_probes_end(cpus->plan->targets, cpus->journal, time);
    return time;
}

struct gv_watch *gv_cpus_next(struct gv_cpus *cpus, size_t *position)
{
    while (*position < cpus->all.count) {
        struct cpu *cpu = cpus->all.items[(*position)++];
        if (cpu)
            return &cpu->watch;
    }
    return NULL;
}

bool gv_cpus_busy(const struct gv_cpus *cpus)
{
    return cpus->jobs > 0;
}

static int set_up(struct gv_cpus *cpus, struct gv_error *error)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset present = {0};
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset online = {0};
    if (gv_topology_cpus("present", &present, error) < 0 || add_cpus(cpus, &present, error) < 0 ||
        gv_topology_cpus("online", &online, error) < 0 || add_cpus(cpus, &online, error) < 0)
        return -1;
    GV_EACH (cpu, &cpus->all)
        if (*cpu && gv_cpuset_has(&online, (*cpu)->watch.cpu))
            begin_opening(*cpu);
    return cpus->jobs ? 0 : gv_fail(error, "no CPU is online");
}

struct gv_cpus *gv_cpus_new(struct event_base *base, struct gv_workers *workers,
                            const struct gv_plan *plan, struct gv_journal *journal,
                            struct gv_names *names, struct gv_cpus_owner owner,
                            struct gv_error *error)
{
    struct gv_cpus *cpus = malloc(sizeof(*cpus));
    if (cpus)
        *cpus = (struct gv_cpus){base, workers, plan, journal, names, owner};
    if ((cpus ? set_up(cpus, error) : gv_fail_memory(error)) == 0)
        return cpus;
    gv_cpus_free(cpus);
    return NULL;
}

void gv_cpus_free(struct gv_cpus *cpus)
{
    if (!cpus)
        return;
    GV_EACH (cpu, &cpus->all) {
        if (*cpu)
            gv_watch_clear(&(*cpu)->watch);
        free(*cpu);
    }
    GV_RELEASE(&cpus->all);
    free(cpus);
}
