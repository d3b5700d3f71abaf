/*
 * Puts the samples of a capture back into rings, as the kernel wrote them, and drains those as
 * gaviald does. Under callgrind, `drain_round` is all of a round's work but for the kernel's.
 */
#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"
#include "daemon/capture/drain.h"
#include "daemon/names/names.h"
#include "protocol/perf_record.h"
#include "tools/engine/query.h"

#define RING_SIZE (32 * GV_MIB)
#define EPOCH_SIZE (256 * GV_KIB)
#define EPOCH_TIME (5 * GV_SECOND)

struct cpu {
    struct gv_watch watch;
    struct perf_event_mmap_page control;
};

struct replay {
    struct gv_plan plan;
    struct gv_journal journal;
    struct gv_names names;
    GV_VECTOR(struct cpu *) cpus;
    struct gv_buffer record;
    uint64_t events;
    uint64_t spent;
    struct gv_error error;
};

static void require(const struct replay *replay, bool condition)
{
    if (condition)
        return;
    fprintf(stderr, "replay: %s\n", *replay->error.cause ? replay->error.cause : "out of memory");
    exit(3);
}

static void put(struct gv_buffer *record, uint64_t word)
{
    gv_buffer_append(record, &word, sizeof(word));
}

static void put_padding(struct gv_buffer *record, size_t size)
{
    while (size--)
        gv_buffer_byte(record, 0);
}

static void make_record(struct gv_buffer *record, const struct perf_event_attr *attr,
                        const struct gv_sample *sample)
{
    const struct gv_sample_extra *extra = sample->extra;
    uint64_t type = attr->sample_type;
    record->size = 0;
    put(record, 0);
    put(record, sample->event + 1U);
    if (type & PERF_SAMPLE_IP)
        put(record, sample->ip);
    if (type & PERF_SAMPLE_TID)
        put(record, (uint32_t)sample->pid | (uint64_t)sample->tid << 32);
    put(record, sample->time);
    if (type & PERF_SAMPLE_PERIOD)
        put(record, sample->period);
    if (type & PERF_SAMPLE_READ)
        gv_buffer_append(record, extra->values.data, extra->values.count * 8);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        put(record, extra->stack.count);
        gv_buffer_append(record, extra->stack.data, extra->stack.count * 8);
    }
    if (type & PERF_SAMPLE_RAW) {
        gv_buffer_append(record, &(uint32_t){(uint32_t)sample->raw.size}, 4);
        gv_buffer_append(record, sample->raw.data, sample->raw.size);
    }
    if (type & PERF_SAMPLE_REGS_USER)
        gv_buffer_append(record, extra->registers.data, extra->registers.count * 8);
    if (type & PERF_SAMPLE_STACK_USER)
        put(record, extra->user_stack.size ? attr->sample_stack_user : 0);
    if (type & PERF_SAMPLE_STACK_USER && extra->user_stack.size) {
        gv_buffer_append(record, extra->user_stack.data, extra->user_stack.size);
        put_padding(record, attr->sample_stack_user - extra->user_stack.size);
        put(record, extra->user_stack.size);
    }
    struct perf_event_header header = {PERF_RECORD_SAMPLE, sample->misc, (uint16_t)record->size};
    if (!record->failed)
        memcpy(record->data, &header, sizeof(header));
}

static struct cpu *add_cpu(struct replay *replay, uint32_t number)
{
    size_t count = replay->plan.events.count;
    struct cpu *cpu = calloc(1, sizeof(*cpu));
    struct gv_group *group = calloc(1, sizeof(*group) + count * sizeof(struct gv_member));
    require(replay, cpu && group && GV_PUSH(&replay->cpus, cpu));
    require(replay, gv_watch_init(&cpu->watch, number, &replay->plan, &replay->journal,
                                  &replay->names, &replay->error) == 0);
    group->ring = (struct gv_ring){&cpu->control, 0, malloc(RING_SIZE), RING_SIZE};
    require(replay, group->ring.data);
    for (; group->count < count; group->count++)
        group->members[group->count] =
            (struct gv_member){-1, group->count + 1, &replay->plan.events.items[group->count]};
    cpu->watch.group = group;
    return cpu;
}

static void fill(struct replay *replay, const struct gv_sample *sample)
{
    const struct perf_event_attr *attr = &replay->plan.events.items[sample->event].attr;
    if (sample->cpu == GV_NO_CPU || attr->context_switch ||
        gv_perf_parts(attr) != replay->plan.attrs->events[sample->event]->parts)
        return;
    while (replay->cpus.count <= sample->cpu)
        add_cpu(replay, (uint32_t)replay->cpus.count);
    struct cpu *cpu = replay->cpus.items[sample->cpu];
    make_record(&replay->record, attr, sample);
    uint8_t *ring = (uint8_t *)cpu->watch.group->ring.data;
    require(replay, !replay->record.failed);
    for (size_t at = 0; at < replay->record.size; at += 8, cpu->control.data_head += 8)
        memcpy(ring + cpu->control.data_head % RING_SIZE, replay->record.data + at, 8);
    replay->events++;
}

static __attribute__((noinline)) void drain_round(struct replay *replay, uint64_t time)
{
    GV_EACH (cpu, &replay->cpus)
        gv_drain(&(*cpu)->watch);
    gv_journal_flush(&replay->journal, time);
}

static void begin_epoch(struct replay *replay, uint64_t time)
{
    Gv__Epoch epoch = GV__EPOCH__INIT;
    epoch.time = time;
    gv_journal_begin_epoch(&replay->journal, &epoch);
}

static void on_batch(void *context, const struct gv_batch *batch)
{
    struct replay *replay = context;
    GV_EACH (sample, &batch->samples)
        fill(replay, sample);
    if (!batch->round_time)
        return;
    uint64_t before = gv_now();
    drain_round(replay, batch->round_time);
    replay->spent += gv_now() - before;
    const struct gv_log_epoch *epoch = gv_log_newest(&replay->journal.log);
    if (epoch->frames.size >= EPOCH_SIZE || batch->round_time - epoch->time >= EPOCH_TIME)
        begin_epoch(replay, batch->round_time);
}

static void make_plan(struct replay *replay, Gv__Attrs *attrs)
{
    struct gv_plan *plan = &replay->plan;
    *plan = (struct gv_plan){.attrs = attrs, .pid = -1, .switch_type = GV_NO_TYPE};
    for (size_t i = 0; i < attrs->n_events; i++) {
        const Gv__EventType *type = attrs->events[i];
        struct gv_planned planned = {.use = GV_USE_SAMPLES, .leader = i, .type = (int)i};
        /* A made capture has none, and gets those that gaviald would ask for. */
        planned.attr.sample_type =
            PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME |
            (type->parts == GV_PART_RAW ? PERF_SAMPLE_RAW : PERF_SAMPLE_IP | PERF_SAMPLE_TID);
        if (type->attr.len)
            memcpy(&planned.attr, type->attr.data, GV_MIN(type->attr.len, sizeof(planned.attr)));
        require(replay, GV_PUSH(&plan->events, planned));
        if (type->layout && type->layout->outgoing) {
            plan->switch_type = (int)i;
            plan->next_tid_offset = type->layout->subject->tid;
        }
    }
}

int main(int argc, char **argv)
{
    static struct replay replay;
    if (argc != 2) {
        fputs("Usage: replay CAPTURE\n", stderr);
        return 2;
    }
    GV_AUTO(gv_source_free)
    struct gv_source *source =
        gv_source_new(&(struct gv_source_setup){argv[1], .wake_fd = -1}, &replay.error);
    require(&replay, source);
    make_plan(&replay, (Gv__Attrs *)source->model.attrs);
    require(&replay, gv_journal_init(&replay.journal, source->model.summary, replay.plan.attrs,
                                     &replay.error) == 0);
    begin_epoch(&replay, source->model.start_time);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, source, &gv_everything);
    gv_query_subscribe(&query, &(struct gv_handlers){.batch = on_batch}, &replay);
    source->threads = 0;
    int result = gv_query_run(&query, &replay.error);
    require(&replay, result == 0 && !replay.journal.failed);
    printf("{\"events\": %" PRIu64 ", \"bytes\": %zu, \"ns\": %" PRIu64 "}\n", replay.events,
           gv_log_size(&replay.journal.log), replay.spent);
    return 0;
}
