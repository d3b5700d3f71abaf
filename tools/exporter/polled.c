#include "tools/exporter/polled.h"

#include <math.h>

#include "tools/model/signals.h"

enum {
    MOST_TOTALS = 1 << 16,
};

void gv_polled_clear(struct gv_polled *polled)
{
    GV_RELEASE(&polled->sensors);
    GV_RELEASE(&polled->counters);
    GV_RELEASE(&polled->last);
}

/* Prometheus wants the unit in the metric's name, and a share as a ratio. */
static struct gv_polled_sensor find_sensor(struct gv_series_table *table, const char *name,
                                           const Gv__Sensor *sensor)
{
    static const struct {
        Gv__Sensor__Kind kind;
        enum gv_metric metric;
        double factor;
    } kinds[] = {
        {GV__SENSOR__KIND__FREQUENCY, GV_METRIC_FREQUENCY, 1},
        {GV__SENSOR__KIND__TEMPERATURE, GV_METRIC_TEMPERATURE, 1},
        {GV__SENSOR__KIND__POWER, GV_METRIC_POWER, 1},
        {GV__SENSOR__KIND__MEMORY, GV_METRIC_MEMORY, 1},
        {GV__SENSOR__KIND__PRESSURE, GV_METRIC_PRESSURE, 0.01},
    };
    const char *colon = strchr(name, ':'), *own = colon ? colon + 1 : name;
    for (size_t i = 0; i < GV_LENGTH(kinds); i++)
        if (sensor->kind == kinds[i].kind)
            return (struct gv_polled_sensor){GV_SERIES(table, kinds[i].metric, "sensor", own),
                                             kinds[i].factor};
    own = sensor->kind == GV__SENSOR__KIND__FILE ? own : name;
    return (struct gv_polled_sensor){
        GV_SERIES(table, GV_METRIC_SENSOR, "sensor", own, "unit", sensor->unit), 1};
}

void gv_polled_init(struct gv_polled *polled, const struct gv_model *model,
                    struct gv_series_table *table)
{
    const Gv__Attrs *attrs = model->attrs;
    *polled = (struct gv_polled){attrs};
    GV_EXTEND(&polled->sensors, model->types.count);
    GV_EXTEND(&polled->counters, attrs->n_counters);
    GV_EACH (type, &model->types) {
        if (!gv_type_sensor(type))
            continue;
        polled->sensors.items[type->index] = find_sensor(table, type->name, gv_type_sensor(type));
        *polled->sensors.items[type->index].series = NAN;
    }
    for (size_t i = 0; i < attrs->n_counters; i++)
        if (!attrs->counters[i]->problem)
            polled->counters.items[i] =
                GV_SERIES(table, GV_METRIC_COUNTER, "event", attrs->counters[i]->name, "unit",
                          attrs->counters[i]->unit);
}

static void add_reading(struct gv_polled *polled, const struct gv_event *event)
{
    size_t count = polled->counters.count;
    uint64_t end = ((uint64_t)event->cpu + 1) * count;
    if (end > MOST_TOTALS)
        return;
    GV_EXTEND(&polled->last, (size_t)end);
    for (size_t i = 0; i < count; i++) {
        struct gv_counter_total now, *last = &polled->last.items[end - count + i];
        if (!polled->counters.items[i] ||
            gv_counter_total(event->sample, i, &now) != GV_COUNTER_GOOD)
            continue;
        double scale = polled->attrs->counters[i]->scale;
        *polled->counters.items[i] +=
            gv_counter_gain(last, now) * (isnormal(scale) ? fabs(scale) : 1);
    }
}

void gv_polled_add(struct gv_polled *polled, const struct gv_event *event)
{
    struct gv_value value;
    const struct gv_polled_sensor *sensor = &polled->sensors.items[event->type->index];
    if (sensor->series && gv_event_value(event, &value))
        *sensor->series = value.value * sensor->factor;
    if (event->type->counters)
        add_reading(polled, event);
}
