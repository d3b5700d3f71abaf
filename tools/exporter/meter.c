#include "tools/exporter/meter.h"

#include "common/units.h"
#include "protocol/message.h"

/* The model forgets at each epoch, or sooner if it has grown by this much. */
#define MOST_GROWTH GV_MIB
#define MOST_KEPT (64 * GV_MIB)

void gv_meter_clear(struct gv_meter *meter)
{
    gv_states_clear(&meter->states);
    gv_latencies_clear(&meter->latencies);
    gv_polled_clear(&meter->polled);
    gv_totals_clear(&meter->totals);
    GV_RELEASE(&meter->cpus);
    gv_source_free(GV_TAKE(meter->source));
    gv_forgetter_clear(&meter->forgetter);
}

static struct gv_meter_cpu *add_cpu(struct gv_meter *meter, uint32_t number)
{
    if (!GV_EXTEND(&meter->cpus, (size_t)number + 1)) {
        meter->failed = true;
        return NULL;
    }
    struct gv_series_table *table = meter->table;
    bool has_switches = gv_model_has_switches(&meter->source->model);
    char label[16];
    snprintf(label, sizeof(label), "%u", number);
    struct gv_meter_cpu *cpu = &meter->cpus.items[number];
    cpu->busy = GV_SERIES(table, GV_METRIC_CPU, "cpu", label, "mode", "busy");
    cpu->idle = GV_SERIES(table, GV_METRIC_CPU, "cpu", label, "mode", "idle");
    cpu->unknown = GV_SERIES(table, GV_METRIC_CPU, "cpu", label, "mode", "unknown");
    cpu->switches =
        has_switches ? GV_SERIES(table, GV_METRIC_SWITCHES, "cpu", label) : &table->spill;
    cpu->migrations =
        meter->migration ? GV_SERIES(table, GV_METRIC_MIGRATIONS, "cpu", label) : &table->spill;
    return cpu;
}

static inline struct gv_meter_cpu *find_cpu(struct gv_meter *meter, uint32_t number)
{
    bool known = number < meter->cpus.count && meter->cpus.items[number].busy;
    return GV_LIKELY(known) ? &meter->cpus.items[number] : add_cpu(meter, number);
}

static void take_slice(void *context, const struct gv_slice *slice)
{
    struct gv_meter *meter = context;
    const struct gv_meter_cpu *cpu = find_cpu(meter, slice->cpu);
    double length = (double)(slice->to - slice->from);
    if (!cpu)
        return;
    *(!slice->task ? cpu->unknown : gv_task_is_idle(slice->task) ? cpu->idle : cpu->busy) += length;
    if (slice->gap)
        *meter->gaps[(uint32_t)slice->gap->reason < GV_METER_REASONS ? slice->gap->reason : 0] +=
            length;
    else if (!slice->task)
        *meter->unseen += length;
}

static void take_wait(void *context, const struct gv_wait *wait)
{
    struct gv_meter *meter = context;
    meter->failed |= !gv_latencies_add(&meter->latencies, wait);
}

static void start_cpus(struct gv_meter *meter, uint64_t outage)
{
    const struct gv_model *model = &meter->source->model;
    for (int reason = 0; reason < GV_METER_REASONS; reason++)
        meter->gaps[reason] = GV_SERIES(meter->table, GV_METRIC_UNKNOWN, "reason",
                                        gv_enum_name(&gv__gap__reason__descriptor, reason).text);
    meter->unseen = GV_SERIES(meter->table, GV_METRIC_UNKNOWN, "reason", "no_switch");
    double *down = GV_SERIES(meter->table, GV_METRIC_UNKNOWN, "reason", "link_down");
    for (uint32_t number = 0; number < model->cpus.count; number++) {
        const struct gv_meter_cpu *cpu =
            model->cpus.items[number].exists ? add_cpu(meter, number) : NULL;
        if (!cpu)
            continue;
        *cpu->unknown += (double)outage;
        *down += (double)outage;
    }
}

int gv_meter_init(struct gv_meter *meter, const struct gv_board *board, struct gv_source *source,
                  struct gv_series_table *table, uint64_t outage, struct gv_error *error)
{
    struct gv_model *model = &source->model;
    *meter = (struct gv_meter){source, table, .kept = gv_model_footprint(model)};
    if (!gv_states_init(&meter->states, model, model->start_time))
        return gv_fail_memory(error);
    meter->states.take_slice = take_slice;
    meter->states.take_wait = take_wait;
    meter->states.context = meter;
    /* An empty histogram would say that no thread was late. */
    if (meter->states.has_wakeups && !gv_latencies_init(&meter->latencies, board, table))
        return gv_fail_memory(error);
    const struct gv_event_type *migration = gv_model_type(model, GV_MIGRATE_EVENT);
    if (gv_migration_fields_find(&meter->migration_fields, migration))
        meter->migration = migration;
    start_cpus(meter, outage);
    if (meter->failed || !gv_totals_init(&meter->totals, board, model, table) ||
        !gv_polled_init(&meter->polled, model, table))
        return gv_fail_memory(error);
    return 0;
}

static void count_migration(struct gv_meter *meter, const struct gv_event *event)
{
    struct gv_migration move;
    if (!gv_migration_read(&move, &meter->migration_fields, event) ||
        move.to_cpu >= meter->source->model.cpus.count)
        return;
    const struct gv_meter_cpu *cpu = find_cpu(meter, move.to_cpu);
    if (cpu)
        *cpu->migrations += 1;
}

static inline void take_event(struct gv_meter *meter, const struct gv_event *event)
{
    meter->failed |= !gv_states_add(&meter->states, event);
    if (event->is_switch && event->task && event->cpu != GV_NO_CPU) {
        const struct gv_meter_cpu *cpu = find_cpu(meter, event->cpu);
        if (cpu)
            *cpu->switches += 1;
    } else if (event->type == meter->migration) {
        count_migration(meter, event);
    } else {
        meter->failed |= !gv_polled_add(&meter->polled, event);
    }
}

static int forget(struct gv_meter *meter, uint64_t time, struct gv_error *error)
{
    if (gv_states_forget(&meter->states, &meter->forgetter, meter->source, time, error) < 0)
        return -1;
    meter->latencies.matches.count = 0;
    meter->kept = gv_model_footprint(&meter->source->model);
    if (meter->kept <= MOST_KEPT)
        return 0;
    gv_fail(error, "it tells of over %s of tasks and gaps ahead of its events",
            gv_format_size(MOST_KEPT).text);
    return gv_cure(error, "see whether gavial check finds fault with a capture of that board");
}

int gv_meter_update(struct gv_meter *meter, struct gv_error *error)
{
    struct gv_source *source = meter->source;
    struct gv_model *model = &source->model;
    int result;
    for (struct gv_event event; (result = gv_source_ready(source, &event, error)) > 0;)
        take_event(meter, &event);
    if (result < 0)
        return -1;
    uint64_t seen = model->end ? model->end_time : source->loader.complete;
    uint64_t time = GV_MAX(GV_MIN(source->merge.released, seen), meter->states.slicer.from);
    gv_latencies_update(&meter->latencies, &meter->states, time);
    if (meter->failed || !gv_slicer_flush(&meter->states.slicer, time) ||
        !gv_totals_update(&meter->totals, model))
        return gv_fail_memory(error);
    bool due = (model->epochs.count && model->epochs.items[0].time < time) ||
               gv_model_footprint(model) > 2 * meter->kept + MOST_GROWTH;
    return due ? forget(meter, time, error) : 0;
}
