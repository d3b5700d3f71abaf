#include "daemon/capture/hot_probes.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/capture/drain.h"

static bool is_too_hot(const struct gv_targets *targets, struct gv_target *target, uint64_t now)
{
    uint64_t hits = target->hits;
    target->hits = 0;
    if (!hits || !targets->rate)
        return false;
    target->paid_until =
        GV_MAX(target->paid_until, targets->rated_at ?: now) + hits * GV_SECOND / targets->rate;
    /* One that was removed has hits again only from a CPU that has come online since. */
    return target->gap.from || target->paid_until > now + GV_PROBE_BURST_SECONDS * GV_SECOND;
}

static bool is_of(const struct gv_member *member, const struct gv_target *target)
{
    const struct gv_breakpoint *breakpoint = member->planned->breakpoint;
    return member->fd >= 0 && breakpoint && breakpoint->target == target;
}

static void add_fd(gv_fd_list *fds, int fd)
{
    if (fd >= 0 && !GV_PUSH(fds, fd))
        close(fd);
}

static void disable(struct gv_cpus *cpus, const struct gv_target *target)
{
    size_t position = 0;
    for (struct gv_watch *watch; (watch = gv_cpus_next(cpus, &position));)
        for (size_t i = 0; watch->group && i < watch->group->count; i++)
            if (is_of(&watch->group->members[i], target))
                ioctl(watch->group->members[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

static void retire(struct gv_cpus *cpus, struct gv_target *target, gv_fd_list *fds)
{
    size_t position = 0;
    for (struct gv_watch *watch; (watch = gv_cpus_next(cpus, &position));) {
        if (watch->group)
            gv_drain(watch);
        for (size_t i = 0; watch->group && i < watch->group->count; i++)
            if (is_of(&watch->group->members[i], target))
                add_fd(fds, gv_watch_retire_member(watch, &watch->group->members[i]));
    }
    target->hits = 0;
}

static void open_gap(const struct gv_targets *targets, struct gv_target *target,
                     struct gv_journal *journal, uint64_t time)
{
    char name[200];
    snprintf(target->detail, sizeof(target->detail),
             "the probe of %s was removed, since it was hit over %s times a second",
             gv_text_escape(name, sizeof(name), target->name, SIZE_MAX, GV_TEXT_UTF8),
             gv_format_count(targets->rate).text);
    target->gap.cpu = -1;
    target->gap.reason = GV__GAP__REASON__TOO_HOT;
    target->gap.from = time;
    target->gap.events = target->types;
    target->gap.detail = target->detail;
    gv_journal_message(journal, GV_FRAME_GAP, &target->gap.base);
}

void gv_hot_probes_remove(struct gv_cpus *cpus, struct gv_targets *targets,
                          struct gv_journal *journal, gv_fd_list *fds)
{
    uint64_t now = gv_now();
    GV_EACH (target, &targets->list) {
        if (!is_too_hot(targets, *target, now))
            continue;
        disable(cpus, *target);
        if (!(*target)->gap.from)
            open_gap(targets, *target, journal, now);
        retire(cpus, *target, fds);
    }
    targets->rated_at = now;
}

void gv_hot_probes_end(struct gv_targets *targets, struct gv_journal *journal, uint64_t time)
{
    GV_EACH (target, &targets->list) {
        (*target)->gap.to = time;
        if ((*target)->gap.from)
            gv_journal_message(journal, GV_FRAME_GAP, &(*target)->gap.base);
    }
}
