#include "daemon/capture/drain.h"

#include "common/clock.h"
#include "daemon/capture/counters.h"
#include "daemon/capture/probe_hits.h"
#include "daemon/capture/stacks.h"
#include "daemon/capture/switches.h"
#include "daemon/triggers/judge.h"

/* The ring is given back in steps, so that the kernel has room again early. A step holds the
 * longest record. */
#define STEP (64 * GV_KIB)
#define COUNT_TRIES 8

static inline void note_time(struct gv_watch *watch, uint64_t time)
{
    if (GV_UNLIKELY(watch->absence.from))
        gv_watch_close_gap(watch, &watch->absence, time);
    watch->last_time = GV_MAX(watch->last_time, time);
}

static inline void note_running(struct gv_watch *watch, int type, struct gv_bytes raw)
{
    size_t next_tid = watch->plan->next_tid_offset;
    if (type == watch->plan->switch_type && raw.size >= next_tid + 4)
        watch->running_tid = (int32_t)gv_load_u32(raw.data + next_tid);
}

static inline void write_sample(struct gv_watch *watch, int type, struct gv_sample *sample)
{
    sample->event = (uint16_t)type;
    note_time(watch, sample->time);
    watch->tallies[type].written++;
    gv_names_sample(watch->names, sample);
    gv_journal_sample(watch->journal, sample);
}

static inline bool has_scoped_addresses(const struct gv_planned *planned)
{
    return planned->reach != GV_REACH_CPU &&
           planned->attr.sample_type & (PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN);
}

static void write_task(struct gv_watch *watch, const Gv__TaskRecord *task)
{
    if (watch->names->files)
        gv_names_task(watch->names, task); /* it waits for the mappings of its round */
    else
        gv_journal_task(watch->journal, task);
}

/* The sample is of an exec if it has no raw record, and otherwise of a move to a cgroup. Returns
 * whether it made sense. */
static bool take_process_event(struct gv_watch *watch, const struct gv_sample *sample)
{
    const struct gv_plan *plan = watch->plan;
    struct gv_bytes raw = sample->raw;
    if (!raw.size) {
        gv_detail_reader_add(&watch->names->details, sample->pid);
        return true;
    }
    if (!plan->moved_path_offset)
        return true; /* this kernel's record lacks the fields */
    if (raw.size < GV_MAX(plan->moved_pid_offset, plan->moved_path_offset) + sizeof(uint32_t))
        return false;
    size_t start = gv_load_u32(raw.data + plan->moved_path_offset) & UINT16_MAX;
    if (start >= raw.size)
        return false;
    Gv__TaskRecord move = GV__TASK_RECORD__INIT;
    move.kind = GV__TASK_RECORD__KIND__MOVED;
    move.time = sample->time;
    move.pid = (int32_t)gv_load_u32(raw.data + plan->moved_pid_offset);
    move.cgroup.data = (uint8_t *)raw.data + start;
    move.cgroup.len = strnlen((const char *)move.cgroup.data, raw.size - start);
    write_task(watch, &move);
    return true;
}

static inline bool take_sample(struct gv_watch *watch, const struct gv_member *member,
                               struct gv_perf_record *record)
{
    const struct gv_planned *planned = member->planned;
    if (GV_UNLIKELY(planned->use == GV_USE_STACKS)) {
        gv_stacks_hold(watch, planned, record);
        return true;
    }
    struct gv_sample sample = {.cpu = watch->cpu, .period = planned->attr.sample_period};
    struct gv_sample_extra extra;
    if (!gv_perf_read_sample(record, &planned->attr, &sample, &extra))
        return false;
    gv_switches_catch_up(watch, sample.time);
    if (planned->use == GV_USE_SWITCH_BELL)
        return true;
    sample.time = gv_round_down(&watch->ticker, sample.time);
    struct gv_hit_record hit;
    if (planned->breakpoint && !gv_probe_hit(watch, planned, &sample, &record->body, &hit)) {
        watch->tallies[planned->type].outside++;
        return true;
    }
    if (planned->judged)
        gv_judge_sample(watch->journal->judge, planned, &sample);
    if (planned->type == GV_NO_TYPE)
        return planned->use == GV_USE_SIDE_BAND ? take_process_event(watch, &sample)
                                                : planned->judged;
    if (GV_UNLIKELY(planned->use == GV_USE_SWITCH_READER))
        gv_counters_take_switch(watch, member, &sample, &extra);
    if (planned->stack_event ? gv_stacks_attach(watch, planned, &sample, &extra)
                             : has_scoped_addresses(planned))
        gv_scoped_mappings_sampled(&watch->names->scoped, sample.pid, sample.time);
    write_sample(watch, planned->type, &sample);
    note_running(watch, planned->type, sample.raw);
    return true;
}

static void take_task(struct gv_watch *watch, const Gv__TaskRecord *task)
{
    if (task->kind == GV__TASK_RECORD__KIND__EXIT) {
        watch->exited_pid = task->pid;
        watch->exited_tid = task->tid;
    }
    if (task->tid <= 0)
        return; /* it is outside our PID namespace */
    if (watch->journal->judge)
        gv_judge_task(watch->journal->judge, task);
    if (task->kind == GV__TASK_RECORD__KIND__FORK)
        gv_probe_scope_fork(watch->plan->targets, task);
    if (task->kind == GV__TASK_RECORD__KIND__EXEC)
        gv_detail_reader_add(&watch->names->details, task->pid);
    write_task(watch, task);
}

/* Under a cgroup a mapping has a CPU-wide record, and before it the scope's if it is within. */
static void take_mapping(struct gv_watch *watch, const struct gv_planned *planned,
                         const Gv__Mapping *mapping)
{
    struct gv_names *names = watch->names;
    bool is_recorded = !names->scoped.scope || planned->reach != GV_REACH_CPU;
    if (is_recorded && mapping->pid > 0)
        gv_names_mapping(names, mapping);
    else if (mapping->pid != watch->scoped_mapper)
        gv_scoped_mappings_forget(&names->scoped, mapping->pid);
    watch->scoped_mapper = is_recorded ? mapping->pid : 0;
}

static bool take_other(struct gv_watch *watch, struct gv_perf_record *record)
{
    struct gv_cursor *body = &record->body;
    struct gv_sample sample = {.cpu = watch->cpu};
    const struct gv_member *member =
        gv_cursor_left(body) >= 8 ? gv_group_find(watch->group, gv_load_u64(body->end - 8)) : NULL;
    if (!member || !gv_perf_read_trailer(record, &member->planned->attr, &sample))
        return false;
    /* The gap of a loss comes before the switches that lie in it. */
    if (record->type != PERF_RECORD_LOST)
        gv_switches_catch_up(watch, sample.time);
    sample.time = gv_round_down(&watch->ticker, sample.time);
    /* We ask for no build ids, but the kernel leaves this flag set once another user has. */
    if (record->type == PERF_RECORD_MMAP2)
        record->misc &= ~GV_PERF_MISC_MMAP_BUILD_ID;
    Gv__TaskRecord task;
    Gv__Mapping mapping;
    if (record->type == PERF_RECORD_LOST) {
        gv_cursor_take(body, 8);
        uint64_t lost = gv_cursor_u64(body);
        watch->ring_lost += lost;
        watch->ring_lost_now += lost;
        gv_stacks_drop(watch);
        gv_watch_lose(watch, sample.time);
    } else if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE) {
        gv_watch_throttle(watch, member->planned, record->type == PERF_RECORD_THROTTLE,
                          sample.time);
    } else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        sample.raw = gv_cursor_bytes(body, gv_cursor_left(body));
        if (member->planned->type != GV_NO_TYPE)
            write_sample(watch, member->planned->type, &sample);
        else
            gv_probe_scope_switch(watch->plan->targets, sample.pid);
    } else if (gv_perf_read_task(record, &task)) {
        task.time = sample.time;
        if (!member->planned->mappings_only)
            take_task(watch, &task);
    } else if (gv_perf_read_mapping(record, &mapping)) {
        mapping.time = sample.time;
        take_mapping(watch, member->planned, &mapping);
    }
    note_time(watch, sample.time);
    return !body->failed;
}

/* Most records are switches and wakeups, with nothing but this before their raw fields. */
struct bare_record {
    struct perf_event_header header;
    uint64_t id;
    uint64_t time;
    uint32_t raw_size;
    uint8_t raw[];
};

#define BARE_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW)
#define BARE(record, field) ((record) + offsetof(struct bare_record, field))

static inline bool is_bare(const struct gv_watch *watch, const struct gv_planned *planned)
{
    return planned->attr.sample_type == BARE_FIELDS && planned->type != GV_NO_TYPE &&
           !planned->judged && !watch->absence.from && !watch->journal->failed;
}

/* Takes the bare records, like the first, that `rest` begins with. Returns their size. */
static inline size_t take_streak(struct gv_watch *watch, int type, struct gv_bytes rest,
                                 size_t stride)
{
    const uint8_t *first = rest.data;
    if (stride < sizeof(struct bare_record))
        return 0;
    gv_switches_catch_up(watch, gv_load_u64(BARE(first, time)));
    uint64_t next_switch = gv_switches_next_time(watch->group);
    struct gv_streak streak = {watch->cpu,
                               (uint16_t)type,
                               BARE(first, time),
                               {BARE(first, raw), stride - offsetof(struct bare_record, raw)},
                               stride};
    /* These loads do not wait for each other, so they also fetch the ring from other caches. */
    uint64_t header = gv_load_u64(first), id = gv_load_u64(BARE(first, id));
    for (const uint8_t *at = first, *last = first + rest.size - stride;
         at <= last && streak.count < GV_LONGEST_STREAK &&
         gv_load_u64(BARE(at, time)) < next_switch && gv_load_u64(at) == header &&
         gv_load_u64(BARE(at, id)) == id && gv_load_u32(BARE(at, raw_size)) == streak.raw.size;
         at += stride)
        streak.count++;
    size_t count = gv_encoder_add_streak(watch->journal->encoder, &streak);
    if (!count)
        return 0;
    note_time(watch,
              gv_round_down(&watch->ticker, gv_load_u64(streak.time + (count - 1) * stride)));
    watch->tallies[type].written += count;
    note_running(watch, type,
                 (struct gv_bytes){streak.raw.data + (count - 1) * stride, streak.raw.size});
    return count * stride;
}

/* Returns how many bytes were whole records. */
static size_t take_records(struct gv_watch *watch, struct gv_bytes bytes)
{
    struct gv_cursor records = gv_cursor_over(bytes.data, bytes.size);
    const struct gv_member *member = watch->group->members;
    struct gv_perf_record record;
    size_t taken = 0;
    for (; gv_perf_record_next(&records, &record); taken = gv_cursor_offset(&records)) {
        bool good;
        if (GV_LIKELY(record.type == PERF_RECORD_SAMPLE && gv_cursor_left(&record.body) >= 8)) {
            uint64_t id = gv_load_u64(record.body.at);
            if (!member || member->id != id)
                member = gv_group_find(watch->group, id);
            size_t size = gv_cursor_offset(&records) - taken;
            size_t streak =
                member && is_bare(watch, member->planned)
                    ? take_streak(watch, member->planned->type,
                                  (struct gv_bytes){bytes.data + taken, bytes.size - taken}, size)
                    : 0;
            good = streak ? gv_cursor_take(&records, streak - size) != NULL
                          : member && take_sample(watch, member, &record);
        } else {
            good = take_other(watch, &record);
        }
        if (GV_UNLIKELY(!good))
            gv_watch_lose(watch, gv_now());
    }
    return taken;
}

static void drain_perf_ring(struct gv_watch *watch)
{
    struct gv_ring *ring = &watch->group->ring;
    size_t left = gv_ring_waiting(ring);
    if (!left)
        return;
    size_t least_room = ring->size;
    while (left) {
        size_t taken = take_records(watch, gv_ring_peek(ring, GV_MIN(left, STEP)));
        if (!taken) {
            /* No record begins here, and the next boundary that we know is the head. */
            gv_watch_lose(watch, gv_now());
            taken = left;
        }
        size_t room = ring->size - gv_ring_waiting(ring);
        least_room = GV_MIN(least_room, room);
        gv_ring_consume(ring, taken);
        left -= taken;
    }
    watch->brimmed = least_room < ring->size / 8;
    if (watch->brimmed)
        gv_watch_suspect_loss(watch, least_room);
}

/* Perf records up to `now` are in their ring before it is read, so no switch overtakes one. */
void gv_drain(struct gv_watch *watch)
{
    uint64_t now = watch->group->switches.ring ? gv_now() : 0;
    drain_perf_ring(watch);
    if (!now)
        return;
    gv_switches_catch_up(watch, now);
    gv_switches_release(watch);
}

/*
 * The count at the moment of draining lies between one that is read before and one that is read
 * after. The value in that range nearest to the ledger's is taken, so only a true difference shows.
 */
static bool count_around_drain(struct gv_watch *watch, uint64_t *least)
{
    size_t types = watch->plan->attrs->n_events;
    gv_watch_read(watch);
    for (size_t type = 0; type < types; type++)
        least[type] = watch->tallies[type].counted_now;
    gv_drain(watch);
    gv_watch_read(watch);
    bool balanced = true;
    for (size_t type = 0; type < types; type++) {
        struct gv_tally *tally = &watch->tallies[type];
        uint64_t known = tally->written + tally->outside + tally->lost + tally->lost_now;
        known -= GV_MIN(known, tally->counted);
        tally->counted_now = GV_MAX(least[type], GV_MIN(known, tally->counted_now));
        balanced &= !tally->counted_now || tally->counted_now == known;
    }
    return balanced;
}

bool gv_drain_and_count(struct gv_watch *watch)
{
    GV_AUTO(free) uint64_t *least = calloc(watch->plan->attrs->n_events + 1, sizeof(*least));
    /* A reading can fall between an event's count and its record. */
    for (int tries = 0; least && tries < COUNT_TRIES; tries++)
        if (count_around_drain(watch, least))
            return true;
    return least && watch->plan->abilities.lost_counts;
}
