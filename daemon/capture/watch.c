#include "daemon/capture/watch.h"

#include <stdio.h>

#include "daemon/capture/counters.h"

int gv_watch_init(struct gv_watch *watch, uint32_t cpu, const struct gv_plan *plan,
                  struct gv_journal *journal, struct gv_names *names, struct gv_error *error)
{
    *watch = (struct gv_watch){
        .cpu = cpu,
        .plan = plan,
        .journal = journal,
        .names = names,
        .ticker = {plan->attrs->resolution},
        .running_tid = -1,
        .absence = GV__GAP__INIT,
        .exclusion = GV__GAP__INIT,
        .throttles = calloc(plan->events.count, sizeof(struct gv_throttle)),
        .tallies = calloc(plan->attrs->n_events + 1, sizeof(struct gv_tally)),
        .held_stacks = calloc(plan->events.count, sizeof(struct gv_buffer)),
    };
    watch->absence.detail = watch->detail;
    if (watch->tallies && watch->throttles && watch->held_stacks && gv_counters_init(watch))
        return 0;
    gv_watch_clear(watch);
    return gv_fail_memory(error);
}

void gv_watch_clear(struct gv_watch *watch)
{
    free(GV_TAKE(watch->tallies));
    free(GV_TAKE(watch->throttles));
    free(GV_TAKE(watch->counters));
    for (size_t i = 0; watch->held_stacks && i < watch->plan->events.count; i++)
        gv_buffer_clear(&watch->held_stacks[i]);
    free(GV_TAKE(watch->held_stacks));
}

void gv_watch_open_gap(struct gv_watch *watch, Gv__Gap *gap, Gv__Gap__Reason reason, uint64_t time)
{
    if (gap->from)
        return;
    gap->cpu = (int32_t)watch->cpu;
    gap->reason = reason;
    gap->from = time;
    if (!gap->n_events || (int)gap->events[0] == watch->plan->switch_type)
        watch->running_tid = -1;
    gv_journal_message(watch->journal, GV_FRAME_GAP, &gap->base);
}

void gv_watch_close_gap(struct gv_watch *watch, Gv__Gap *gap, uint64_t time)
{
    if (!gap->from)
        return;
    gap->to = GV_MAX(time, gap->from);
    gv_journal_message(watch->journal, GV_FRAME_GAP, &gap->base);
    gap->from = gap->to = 0;
}

void gv_watch_begin_absence(struct gv_watch *watch, Gv__Gap__Reason reason, uint64_t time,
                            const struct gv_error *why)
{
    time = GV_MAX(time, watch->absence.from);
    gv_watch_close_gap(watch, &watch->absence, time);
    snprintf(watch->detail, sizeof(watch->detail), "%s%s%s", why ? why->cause : "",
             why && *why->cure ? "; " : "", why ? why->cure : "");
    gv_watch_open_gap(watch, &watch->absence, reason, time);
}

void gv_watch_throttle(struct gv_watch *watch, const struct gv_planned *planned, bool stopped,
                       uint64_t time)
{
    struct gv_throttle *throttle = &watch->throttles[planned->leader];
    Gv__Gap *gap = &throttle->gap;
    if (!stopped)
        gv_watch_close_gap(watch, gap, time);
    if (!stopped || gap->from)
        return;
    gv__gap__init(gap);
    gap->events = throttle->events;
    gap->detail = throttle->detail;
    const char *names[GV_LENGTH(throttle->events)] = {"", ""};
    GV_EACH (member, &watch->plan->events) {
        if (member->leader != planned->leader || member->type == GV_NO_TYPE ||
            gap->n_events == GV_LENGTH(names))
            continue;
        names[gap->n_events] = member->name;
        gap->events[gap->n_events++] = (uint32_t)member->type;
    }
    snprintf(throttle->detail, sizeof(throttle->detail), "%s%s%s", names[0],
             *names[1] ? " and " : "", names[1]);
    gv_watch_open_gap(watch, gap, GV__GAP__REASON__THROTTLED, time);
}

static void end_throttling(struct gv_watch *watch, uint64_t time)
{
    for (size_t i = 0; i < watch->plan->events.count; i++)
        gv_watch_close_gap(watch, &watch->throttles[i].gap, time);
}

static void write_loss(struct gv_watch *watch, uint64_t from, uint64_t to)
{
    Gv__Gap gap = GV__GAP__INIT;
    gap.cpu = (int32_t)watch->cpu;
    gap.reason = GV__GAP__REASON__LOST;
    gap.from = from;
    gap.to = GV_MAX(to, from);
    gv_journal_message(watch->journal, GV_FRAME_GAP, &gap.base);
}

void gv_watch_lose(struct gv_watch *watch, uint64_t time)
{
    /* The record that ends a throttling may be among the lost. */
    end_throttling(watch, watch->last_time);
    if (watch->last_time > watch->lost_until)
        write_loss(watch, watch->last_time, time);
    watch->running_tid = -1;
    watch->overflowed = watch->counts_stale = true;
}

void gv_watch_lose_switches(struct gv_watch *watch, uint64_t from, uint64_t to)
{
    write_loss(watch, from, to);
    watch->running_tid = -1;
    watch->counts_stale = true;
}

bool gv_watch_missed_side_band(struct gv_watch *watch)
{
    if (!watch->overflowed)
        return false;
    watch->overflowed = false;
    if (!watch->plan->abilities.lost_counts || !watch->group)
        return true;
    uint64_t before = watch->side_band_lost;
    watch->side_band_lost = 0;
    for (size_t i = 0; i < watch->group->count; i++) {
        const struct gv_member *member = &watch->group->members[i];
        struct gv_count count;
        if (member->planned->use == GV_USE_SIDE_BAND && gv_member_read(member, &count))
            watch->side_band_lost += count.lost;
    }
    return watch->side_band_lost != before;
}

static bool counts_hits(const struct gv_watch *watch, int type)
{
    return watch->plan->attrs->events[type]->counting == GV__EVENT_TYPE__COUNTING__HITS;
}

/* Returns how many records of any kind the open group lost, as far as its counts show. */
static uint64_t read_counts(struct gv_watch *watch, bool final)
{
    uint64_t lost = 0;
    size_t types = watch->plan->attrs->n_events;
    for (size_t type = 0; type < types; type++)
        watch->tallies[type].lost_now = watch->tallies[type].counted_now = 0;
    for (size_t i = 0; i < watch->group->count; i++) {
        const struct gv_member *member = &watch->group->members[i];
        int type = member->planned->type;
        struct gv_count count;
        if (member->planned->use == GV_USE_SWITCH_GATE)
            count = gv_switch_reader_count(&watch->group->switches);
        else if (member->planned->use == GV_USE_COUNTER || !gv_member_read(member, &count))
            continue;
        if (type == GV_NO_TYPE) {
            lost += count.lost;
            continue;
        }
        watch->tallies[type].lost_now += count.lost;
        watch->tallies[type].counted_now += counts_hits(watch, type) ? count.value : 0;
    }
    for (size_t type = 0; type < types; type++) {
        struct gv_tally *tally = &watch->tallies[type];
        uint64_t explained = tally->written + tally->outside + tally->lost;
        if (final) {
            tally->counted += tally->counted_now;
            tally->counted_now = 0;
        }
        if (final && !watch->plan->abilities.lost_counts && tally->counted > explained)
            tally->lost_now = tally->counted - explained;
        lost += tally->lost_now;
    }
    watch->counts_stale = false;
    return lost;
}

void gv_watch_read(struct gv_watch *watch)
{
    read_counts(watch, false);
}

void gv_watch_suspect_loss(struct gv_watch *watch, size_t room)
{
    enum {
        SWITCH_SIZE = 128
    };
    if (watch->plan->abilities.lost_counts ? read_counts(watch, false) <= watch->ring_lost_now
                                           : room >= SWITCH_SIZE)
        return;
    /* It has had room again since it was drained, so this is where the loss ends. */
    watch->lost_until = 0;
    uint64_t now = gv_now();
    gv_watch_lose(watch, now);
    watch->lost_until = now;
}

/* The kernel tells of an overflow with the next record, and at the end there is none. Some
 * kernels also count samples as lost that they withheld from a ring with room to spare. */
static bool overflowed_at_end(const struct gv_watch *watch, uint64_t lost)
{
    bool untold = lost > watch->ring_lost_now;
    if (!watch->plan->abilities.lost_counts)
        return untold || watch->brimmed;
    bool one_record_may_fill = watch->group->ring.size / 8 < GV_MAX_PART_SIZE;
    return untold && (watch->brimmed || one_record_may_fill);
}

/* The kernel does not say when it gave up on an event, so the gap is the whole capture so far. */
static void record_evictions(struct gv_watch *watch, uint64_t time)
{
    const struct gv_planned *told = NULL;
    for (size_t i = 0; i < watch->group->count; i++) {
        const struct gv_member *member = &watch->group->members[i];
        const struct gv_planned *planned = member->planned;
        if (planned == told || planned->type == GV_NO_TYPE ||
            !gv_counter_takes_turns(&planned->attr) || !gv_member_evicted(member))
            continue;
        char detail[320];
        snprintf(detail, sizeof(detail), "its PMU had no room for %s", planned->name);
        Gv__Gap gap = GV__GAP__INIT;
        gap.events = &(uint32_t){(uint32_t)planned->type};
        gap.n_events = 1;
        gap.cpu = (int32_t)watch->cpu;
        gap.reason = GV__GAP__REASON__FAILED;
        gap.from = watch->journal->log.start_time;
        gap.to = time;
        gap.detail = detail;
        gv_journal_message(watch->journal, GV_FRAME_GAP, &gap.base);
        told = planned;
    }
}

struct gv_group *gv_watch_retire(struct gv_watch *watch, uint64_t time)
{
    record_evictions(watch, time);
    if (overflowed_at_end(watch, read_counts(watch, true)))
        gv_watch_lose(watch, time);
    end_throttling(watch, time);
    gv_counters_retire(watch);
    for (size_t type = 0; type < watch->plan->attrs->n_events; type++) {
        watch->tallies[type].lost += watch->tallies[type].lost_now;
        watch->tallies[type].lost_now = 0;
    }
    watch->ring_lost_now = watch->side_band_lost = 0;
    watch->brimmed = false;
    return GV_TAKE(watch->group);
}

int gv_watch_retire_member(struct gv_watch *watch, struct gv_member *member)
{
    struct gv_tally *tally = &watch->tallies[member->planned->type];
    struct gv_count count;
    if (gv_member_read(member, &count)) {
        tally->counted += count.value;
        tally->lost += count.lost;
        watch->ring_lost_now -= GV_MIN(watch->ring_lost_now, count.lost);
    }
    watch->counts_stale = true;
    member->leads = false;
    return gv_take_fd(&member->fd);
}

bool gv_watch_account(struct gv_watch *watch, Gv__Ledger *ledger, struct gv_arena *arena)
{
    /* Reading interrupts the CPU, so it is done only when there is something new to learn. */
    if (watch->group && watch->counts_stale)
        read_counts(watch, false);
    for (size_t type = 0; type < watch->plan->attrs->n_events; type++) {
        const struct gv_tally *tally = &watch->tallies[type];
        if (!tally->written && !tally->lost && !tally->lost_now && !tally->counted &&
            !tally->counted_now)
            continue;
        Gv__Account *account = GV_MESSAGE_ADD(ledger, accounts, &gv__account__descriptor, arena);
        if (!account)
            return false;
        uint64_t counted = tally->counted + tally->counted_now;
        account->cpu = watch->cpu;
        account->event = (uint32_t)type;
        account->written = tally->written;
        account->lost = tally->lost + tally->lost_now;
        account->counted = ledger->settled ? counted - GV_MIN(counted, tally->outside) : 0;
    }
    if (!watch->ring_lost)
        return true;
    Gv__RingLoss *loss = GV_MESSAGE_ADD(ledger, ring_losses, &gv__ring_loss__descriptor, arena);
    if (!loss)
        return false;
    loss->cpu = watch->cpu;
    loss->records = watch->ring_lost;
    return true;
}
