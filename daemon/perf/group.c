#include "daemon/perf/group.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "common/clock.h"
#include "common/units.h"

/* How often to start over because threads were born meanwhile. */
#define OPENING_ATTEMPTS 4
/* The kernel makes no group whose reading is longer. */
#define LONGEST_READING (16 * GV_KIB)

static int find_leader(const struct gv_group *group, const struct gv_plan *plan, size_t index)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->members[i].planned == &plan->events.items[index])
            return group->members[i].fd;
    return -1;
}

static int attach(struct gv_group *group, struct gv_member *member, struct gv_error *error)
{
    enum gv_use use = member->planned->use;
    bool writes = use != GV_USE_COUNTER && use != GV_USE_STOPWATCH && group->count > 1;
    if (ioctl(member->fd, PERF_EVENT_IOC_ID, &member->id) < 0 ||
        (writes && ioctl(member->fd, PERF_EVENT_IOC_SET_OUTPUT, group->members[0].fd) < 0))
        return gv_fail_errno(error, errno, "cannot attach %s to the ring", member->planned->name);
    return 0;
}

static int open_member(struct gv_group *group, const struct gv_plan *plan, size_t index, pid_t tid,
                       uint32_t cpu, struct gv_error *error)
{
    const struct gv_planned *planned = &plan->events.items[index];
    bool leads = planned->leader == index;
    /* Until its exec, a command is a copy of the daemon, and its counts are not its own. */
    struct gv_planned opened = *planned;
    opened.attr.enable_on_exec =
        group->before_exec && planned->reach == GV_REACH_TASKS &&
        (planned->use == GV_USE_COUNTER || planned->use == GV_USE_STOPWATCH);
    int fd = gv_plan_open(plan, &opened, tid, (int)cpu,
                          leads ? -1 : find_leader(group, plan, planned->leader), error);
    if (fd < 0 && error->code == ESRCH)
        return 0; /* the thread has exited */
    if (fd < 0 &&
        (planned->use != GV_USE_COUNTER || error->code == ENODEV || error->code == EMFILE))
        return -1;
    /* A counter that does not open here stays, so that its readings fail. */
    struct gv_member *member = &group->members[group->count++];
    *member = (struct gv_member){fd, member[-1].id, planned, leads && fd >= 0,
                                 opened.attr.enable_on_exec};
    return fd < 0 ? 0 : attach(group, member, error);
}

/* The watermark is fixed at opening, so each smaller ring needs its event opened anew. */
static int open_ring(struct gv_group *group, const struct gv_plan *plan, uint32_t cpu,
                     struct gv_error *error)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = plan->ring_size;
    if (!gv_plan_has_cpu(plan, cpu))
        size = GV_MIN(size, 64 * page);
    for (;; size /= 2) {
        struct gv_planned owner = plan->events.items[0];
        owner.attr.watermark = 1;
        owner.attr.wakeup_watermark = (uint32_t)(size / 4);
        int fd = gv_plan_open(plan, &owner, 0, (int)cpu, -1, error);
        if (fd < 0)
            return -1;
        group->members[group->count++] = (struct gv_member){fd, 0, plan->events.items, true};
        int result = gv_ring_map(&group->ring, fd, size);
        if (result == 0)
            return attach(group, group->members, error);
        if (plan->ring_chosen || size <= page) {
            gv_fail_errno(error, -result, "cannot map a ring of %s", gv_format_size(size).text);
            return gv_cure(error, result == -EPERM
                                      ? "lower --mmap-pages, raise ulimit -l or "
                                        "kernel.perf_event_mlock_kb, or give gaviald CAP_IPC_LOCK"
                                      : "lower --mmap-pages, or free some memory");
        }
        gv_close(&group->members[--group->count].fd);
    }
}

/* The CPU's last group has stopped, so the ring is still. */
static int connect_switches(struct gv_group *group, const struct gv_plan *plan, uint32_t cpu,
                            struct gv_error *error)
{
    const struct gv_member *gate = NULL, *bell = NULL;
    for (const struct gv_member *member = group->members; member < group->members + group->count;
         member++) {
        gate = member->planned->use == GV_USE_SWITCH_GATE ? member : gate;
        bell = member->planned->use == GV_USE_SWITCH_BELL ? member : bell;
    }
    if (!gate || !bell)
        return 0;
    struct gv_switch_ring *ring =
        gv_switch_rings_connect(plan->switch_rings, cpu, gate->fd, bell->fd, error);
    if (!ring)
        return -1;
    ring->tail = ring->head;
    group->switches = (struct gv_switch_reader){.ring = ring,
                                                .planned = gate->planned,
                                                .mask = plan->switch_rings->slots - 1,
                                                .first = ring->tail,
                                                .tail = ring->tail,
                                                .lost_seen = ring->lost,
                                                .last_time = gv_now()};
    return 0;
}

static struct gv_group *open_group(const struct gv_plan *plan, uint32_t cpu, bool at_start,
                                   const struct gv_tids *threads, struct gv_error *error)
{
    size_t most = plan->events.count * (threads->list.count + 1);
    struct gv_group *group = calloc(1, sizeof(*group) + most * sizeof(struct gv_member));
    if (group)
        group->before_exec = at_start && plan->follows_command;
    int result = group ? open_ring(group, plan, cpu, error) : gv_fail_memory(error);
    for (size_t index = 1; result == 0 && index < plan->events.count; index++) {
        const struct gv_planned *planned = &plan->events.items[index];
        if (!gv_plan_places(plan, planned, cpu))
            continue;
        if (planned->reach != GV_REACH_TASKS)
            result = open_member(group, plan, index, 0, cpu, error);
        for (size_t i = 0; planned->reach == GV_REACH_TASKS && i < threads->list.count && !result;
             i++)
            result = open_member(group, plan, index, threads->list.items[i], cpu, error);
    }
    if (result == 0 && connect_switches(group, plan, cpu, error) == 0)
        return group;
    gv_group_free(group);
    return NULL;
}

/* Notes the threads of the scope that are not among those `before`. */
static int find_newborn(const struct gv_scope *scope, const struct gv_tids *before,
                        struct gv_group *group, struct gv_error *error)
{
    GV_SCOPED(gv_tids_clear) struct gv_tids now = {0};
    if (gv_scope_threads(scope, &now, error) < 0)
        return -1;
    GV_EACH (tid, &now.list)
        if (!gv_tids_has(before, *tid) && !GV_PUSH(&group->unsure.list, *tid))
            return gv_fail_memory(error);
    return 0;
}

/*
 * Nothing tells whether a thread that was born during the opening has inherited the events, and
 * one that had would be counted twice if they were opened for it too.
 */
struct gv_group *gv_group_new(const struct gv_plan *plan, uint32_t cpu, bool at_start,
                              struct gv_error *error)
{
    GV_SCOPED(gv_tids_clear) struct gv_tids threads = {0};
    for (int attempt = 1;; attempt++) {
        if (gv_scope_threads(&plan->scope, &threads, error) < 0)
            return NULL;
        struct gv_group *group = open_group(plan, cpu, at_start, &threads, error);
        if (!group || find_newborn(&plan->scope, &threads, group, error) < 0) {
            gv_group_free(group);
            return NULL;
        }
        *error = (struct gv_error){0};
        if (attempt == OPENING_ATTEMPTS || !group->unsure.list.count)
            return group;
        gv_group_free(group);
    }
}

void gv_group_free(struct gv_group *group)
{
    if (!group)
        return;
    gv_tids_clear(&group->unsure);
    gv_ring_unmap(&group->ring);
    while (group->count)
        gv_close(&group->members[--group->count].fd);
    free(group);
}

static bool is_switched(const struct gv_member *member, enum gv_members which)
{
    return member->leads && which & (member->planned->use == GV_USE_SIDE_BAND ? GV_SIDE_BAND_MEMBERS
                                                                              : GV_OTHER_MEMBERS);
}

/* The side-band and the stacks start first and stop last, so that they cover every sample. */
static bool covers_samples(const struct gv_member *member)
{
    return member->planned->use == GV_USE_SIDE_BAND || member->planned->use == GV_USE_STACKS;
}

static int enable(struct gv_group *group, enum gv_members which, bool covering,
                  struct gv_error *error)
{
    for (size_t i = 0; i < group->count; i++) {
        struct gv_member *member = &group->members[i];
        if (covers_samples(member) != covering)
            continue;
        if (member->awaits_exec)
            member->awaits_exec = false;
        else if (is_switched(member, which) && ioctl(member->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return gv_fail_errno(error, errno, "cannot enable %s", member->planned->name);
    }
    return 0;
}

int gv_group_enable(struct gv_group *group, enum gv_members which, struct gv_error *error)
{
    return enable(group, which, true, error) < 0 ? -1 : enable(group, which, false, error);
}

static void disable(struct gv_group *group, enum gv_members which, bool covering)
{
    for (size_t i = group->count; i-- > 0;)
        if (covers_samples(&group->members[i]) == covering &&
            is_switched(&group->members[i], which))
            ioctl(group->members[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

void gv_group_disable(struct gv_group *group, enum gv_members which)
{
    disable(group, which, false);
    disable(group, which, true);
}

/* The first with that id, since a counter that failed to open repeats the one before it. */
const struct gv_member *gv_group_find(const struct gv_group *group, uint64_t id)
{
    size_t low = 0;
    for (size_t high = group->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (group->members[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < group->count && group->members[low].id == id ? &group->members[low] : NULL;
}

/* A group reads as its size, its times, and then each member's count and loss. */
static bool read_leader(const struct gv_member *member, struct gv_count *count)
{
    uint64_t words[LONGEST_READING / sizeof(uint64_t)];
    if (read(member->fd, words, sizeof(words)) < (ssize_t)sizeof(*count))
        return false;
    bool has_lost = member->planned->attr.read_format & GV_PERF_FORMAT_LOST;
    *count = (struct gv_count){words[3], words[1], words[2], has_lost ? words[4] : 0};
    return true;
}

bool gv_member_read(const struct gv_member *member, struct gv_count *count)
{
    *count = (struct gv_count){0};
    if (member->planned->attr.read_format & PERF_FORMAT_GROUP)
        return read_leader(member, count);
    return read(member->fd, count, sizeof(*count)) >= (ssize_t)offsetof(struct gv_count, lost);
}

struct gv_count gv_switch_reader_count(const struct gv_switch_reader *reader)
{
    uint32_t head = __atomic_load_n(&reader->ring->head, __ATOMIC_ACQUIRE);
    uint32_t lost = __atomic_load_n(&reader->ring->lost, __ATOMIC_RELAXED);
    uint64_t kept = reader->tail - reader->first + (uint32_t)(head - reader->tail);
    return (struct gv_count){.value = kept + reader->lost + (lost - reader->lost_seen),
                             .lost = reader->lost};
}

bool gv_member_evicted(const struct gv_member *member)
{
    uint64_t words[LONGEST_READING / sizeof(uint64_t)];
    return member->planned->attr.pinned && read(member->fd, words, sizeof(words)) == 0;
}

bool gv_group_alive(const struct gv_group *group)
{
    struct gv_count before, after;
    if (!gv_member_read(&group->members[0], &before))
        return false;
    /* The kernel's clock may be as coarse as ours, so see ours tick twice before believing it. */
    for (int ticks = 0;; ticks++) {
        if (!gv_member_read(&group->members[0], &after))
            return false;
        if (after.time_enabled != before.time_enabled || ticks == 2)
            return after.time_enabled != before.time_enabled;
        for (uint64_t start = gv_now(); gv_now() - start < GV_MICROSECOND;)
            continue;
    }
}
