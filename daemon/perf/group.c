#include "daemon/perf/group.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "common/clock.h"
#include "common/units.h"

static int open_member(struct gv_group *group, const struct gv_plan *plan, uint32_t cpu,
                       const struct perf_event_attr *attr, struct gv_error *error)
{
    const struct gv_planned *planned = &plan->events.items[group->count];
    int leader = planned->leader == group->count ? -1 : group->members[planned->leader].fd;
    int fd = gv_perf_open(attr, plan->pid, (int)cpu, leader);
    if (fd < 0)
        return gv_fail_perf_open(error, -fd, planned->name);
    struct gv_member *member = &group->members[group->count++];
    *member = (struct gv_member){.fd = fd, .planned = planned};
    if (ioctl(fd, PERF_EVENT_IOC_ID, &member->id) < 0 ||
        (group->count > 1 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, group->members[0].fd) < 0))
        return gv_fail_errno(error, errno, "cannot attach %s to the ring", planned->name);
    return 0;
}

/* The watermark is fixed at opening, so each smaller ring needs its event opened anew. */
static int open_ring(struct gv_group *group, const struct gv_plan *plan, uint32_t cpu,
                     struct gv_error *error)
{
    for (size_t size = plan->ring_size;; size /= 2) {
        struct perf_event_attr attr = plan->events.items[0].attr;
        attr.watermark = 1;
        attr.wakeup_watermark = (uint32_t)(size / 4);
        if (open_member(group, plan, cpu, &attr, error) < 0)
            return -1;
        int result = gv_ring_map(&group->ring, group->members[0].fd, size);
        if (result == 0)
            return 0;
        if (plan->ring_chosen || size <= (size_t)sysconf(_SC_PAGESIZE)) {
            gv_fail_errno(error, -result, "cannot map a ring of %s", gv_format_size(size).text);
            return gv_cure(error, result == -EPERM
                                      ? "lower --mmap-pages, raise ulimit -l or "
                                        "kernel.perf_event_mlock_kb, or give gaviald CAP_IPC_LOCK"
                                      : "lower --mmap-pages, or free some memory");
        }
        gv_close(&group->members[--group->count].fd);
    }
}

struct gv_group *gv_group_new(const struct gv_plan *plan, uint32_t cpu, struct gv_error *error)
{
    struct gv_group *group =
        calloc(1, sizeof(*group) + plan->events.count * sizeof(struct gv_member));
    int result = group ? open_ring(group, plan, cpu, error) : gv_fail_memory(error);
    while (result == 0 && group->count < plan->events.count)
        result = open_member(group, plan, cpu, &plan->events.items[group->count].attr, error);
    if (result == 0)
        return group;
    gv_group_free(group);
    return NULL;
}

void gv_group_free(struct gv_group *group)
{
    if (!group)
        return;
    gv_ring_unmap(&group->ring);
    while (group->count)
        gv_close(&group->members[--group->count].fd);
    free(group);
}

static bool leads(const struct gv_group *group, size_t index)
{
    return group->members[index].planned->leader == index;
}

/* The side-band starts first and stops last, so that it covers every sample. */
int gv_group_enable(struct gv_group *group, struct gv_error *error)
{
    for (size_t i = 0; i < group->count; i++)
        if (leads(group, i) && ioctl(group->members[i].fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return gv_fail_errno(error, errno, "cannot enable %s", group->members[i].planned->name);
    return 0;
}

void gv_group_disable(struct gv_group *group)
{
    for (size_t i = group->count; i-- > 0;)
        if (leads(group, i))
            ioctl(group->members[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

const struct gv_member *gv_group_find(const struct gv_group *group, uint64_t id)
{
    for (size_t low = 0, high = group->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (group->members[middle].id == id)
            return &group->members[middle];
        if (group->members[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

bool gv_member_read(const struct gv_member *member, struct gv_count *count)
{
    *count = (struct gv_count){0};
    return read(member->fd, count, sizeof(*count)) >= (ssize_t)offsetof(struct gv_count, lost);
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
