#include "daemon/capture/switches.h"

#include "common/clock.h"
#include "daemon/triggers/judge.h"

/* The ring's count of lost switches had reached `lost` by `time`. */
static void note_loss(struct gv_watch *watch, uint32_t lost, uint64_t time)
{
    struct gv_switch_reader *reader = &watch->group->switches;
    int32_t more = (int32_t)(lost - reader->lost_seen);
    if (more <= 0)
        return;
    reader->lost_seen = lost;
    reader->lost += (uint32_t)more;
    watch->ring_lost += (uint32_t)more;
    watch->ring_lost_now += (uint32_t)more;
    gv_watch_lose_switches(watch, reader->last_time, time);
    reader->last_time = time;
}

static size_t write_some(struct gv_watch *watch, const struct gv_switch_slot *slot, size_t count)
{
    const struct gv_planned *planned = watch->group->switches.planned;
    struct gv_streak streak = {.cpu = watch->cpu,
                               .event = (uint16_t)planned->type,
                               .time = (const uint8_t *)&slot->time,
                               .raw = {slot->raw, sizeof(slot->raw)},
                               .stride = sizeof(*slot),
                               .count = count};
    bool is_plain = !planned->judged && !watch->absence.from && !watch->journal->failed;
    if (is_plain && (count = gv_encoder_add_streak(watch->journal->encoder, &streak)))
        return count;
    struct gv_sample sample = {.time = gv_round_down(&watch->ticker, slot->time),
                               .period = 1,
                               .cpu = watch->cpu,
                               .event = streak.event,
                               .raw = streak.raw};
    if (planned->judged)
        gv_judge_sample(watch->journal->judge, planned, &sample);
    gv_watch_close_gap(watch, &watch->absence, sample.time);
    gv_journal_sample(watch->journal, &sample);
    return 1;
}

void gv_switches_take(struct gv_watch *watch, uint64_t time)
{
    struct gv_switch_reader *reader = &watch->group->switches;
    uint32_t head = __atomic_load_n(&reader->ring->head, __ATOMIC_ACQUIRE);
    while ((uint32_t)reader->tail != head) {
        uint32_t index = (uint32_t)reader->tail & reader->mask;
        const struct gv_switch_slot *slot = &reader->ring->slots[index];
        size_t count = 0,
               most = GV_MIN(GV_MIN(head - (uint32_t)reader->tail, reader->mask + 1 - index),
                             GV_LONGEST_STREAK);
        while (count < most && slot[count].time <= time && slot[count].lost == slot->lost)
            count++;
        if (!count)
            return;
        note_loss(watch, slot->lost, gv_round_down(&watch->ticker, slot->time));
        count = write_some(watch, slot, count);
        slot += count - 1;
        reader->tail += count;
        reader->last_time = gv_round_down(&watch->ticker, slot->time);
        watch->last_time = GV_MAX(watch->last_time, reader->last_time);
        watch->tallies[reader->planned->type].written += count;
        watch->running_tid = (int32_t)gv_load_u32(slot->raw + watch->plan->next_tid_offset);
    }
}

void gv_switches_release(struct gv_watch *watch)
{
    struct gv_switch_reader *reader = &watch->group->switches;
    /* If no switch has come since, this loss is later than all that were taken. */
    uint32_t lost = __atomic_load_n(&reader->ring->lost, __ATOMIC_ACQUIRE);
    bool is_empty = gv_switches_next_time(watch->group) == UINT64_MAX;
    __atomic_store_n(&reader->ring->tail, (uint32_t)reader->tail, __ATOMIC_RELEASE);
    if (is_empty && lost != reader->lost_seen)
        note_loss(watch, lost, GV_MIN(gv_now(), gv_switches_next_time(watch->group)));
}
