#include "tools/exporter/meter.h"

#include "common/units.h"
#include "protocol/message.h"

/* The model forgets at each epoch, or sooner if it has grown by this much. */
#define MOST_GROWTH GV_MIB
#define MOST_KEPT (64 * GV_MIB)

void gv_meter_clear(struct gv_meter *meter)
{
    gv_query_clear(&meter->query);
    gv_latencies_clear(&meter->latencies);
    gv_span_times_clear(&meter->spans);
    gv_polled_clear(&meter->polled);
    gv_totals_clear(&meter->totals);
    GV_RELEASE(&meter->cpus);
    gv_source_free(GV_TAKE(meter->source));
    gv_forgetter_clear(&meter->forgetter);
}

static struct gv_meter_cpu *add_cpu(struct gv_meter *meter, uint32_t number)
{
    GV_EXTEND(&meter->cpus, (size_t)number + 1);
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
    cpu->migrations = gv_model_role(&meter->source->model, GV_ROLE_MIGRATION)
                          ? GV_SERIES(table, GV_METRIC_MIGRATIONS, "cpu", label)
                          : &table->spill;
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
    gv_latencies_add(&meter->latencies, wait);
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
        if (!model->cpus.items[number].exists)
            continue;
        *add_cpu(meter, number)->unknown += (double)outage;
        *down += (double)outage;
    }
}

static void take_event(void *context, const struct gv_event *event)
{
    struct gv_meter *meter = context;
    struct gv_migration move;
    if (event->is_switch && event->task && event->cpu != GV_NO_CPU)
        *find_cpu(meter, event->cpu)->switches += 1;
    else if (gv_migration_read(&move, event) && move.to_cpu < meter->source->model.cpus.count)
        *find_cpu(meter, move.to_cpu)->migrations += 1;
    else
        gv_polled_add(&meter->polled, event);
}

void gv_meter_init(struct gv_meter *meter, const struct gv_board *board, struct gv_source *source,
                   struct gv_series_table *table, uint64_t outage)
{
    struct gv_model *model = &source->model;
    *meter = (struct gv_meter){source, table, .kept = gv_model_footprint(model)};
    gv_query_init(&meter->query, source, &gv_everything);
    gv_query_subscribe(
        &meter->query,
        &(struct gv_handlers){.event = take_event, .slice = take_slice, .wait = take_wait}, meter);
    /* An empty histogram would say that no thread was late. */
    if (gv_model_has_wakeups(model))
        gv_latencies_init(&meter->latencies, board, model, table);
    gv_span_times_init(&meter->spans, board, &meter->query, table);
    start_cpus(meter, outage);
    gv_totals_init(&meter->totals, board, model, table);
    gv_polled_init(&meter->polled, model, table);
}

static int forget(struct gv_meter *meter, struct gv_error *error)
{
    gv_query_forget(&meter->query, &meter->forgetter);
    meter->latencies.matches.count = 0;
    meter->kept = gv_model_footprint(&meter->source->model);
    if (meter->kept <= MOST_KEPT)
        return 0;
    gv_fail(error, "it tells of over %s of tasks and gaps ahead of its events",
            gv_format_size(MOST_KEPT).text);
    return gv_cure(error, "see whether gavial check finds fault with a capture of that board");
}

int gv_meter_update(struct gv_meter *meter, int timeout_ms, struct gv_error *error)
{
    struct gv_query *query = &meter->query;
    struct gv_model *model = query->model;
    int result = gv_query_step(query, timeout_ms, error);
    if (result < 0)
        return -1;
    gv_totals_update(&meter->totals, model);
    if (result == 0)
        return 0;
    gv_latencies_update(&meter->latencies, query);
    gv_span_times_update(&meter->spans, query);
    gv_slicer_flush(&query->states.slicer, query->horizon);
    bool due = (model->epochs.count && model->epochs.items[0].time < query->horizon) ||
               gv_model_footprint(model) > 2 * meter->kept + MOST_GROWTH;
    return due && forget(meter, error) < 0 ? -1 : 1;
}
