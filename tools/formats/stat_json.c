#include "tools/formats/stat_json.h"

#include "protocol/message.h"

static json_t *text_or_null(const char *text)
{
    return text && *text ? gv_json_text(text) : json_null();
}

static json_t *counter(const struct gv_stat *stat, size_t index, struct gv_stat_value value)
{
    const Gv__Counter *described = gv_stat_counter(stat, index);
    return json_pack(
        "{s:o,s:o,s:o,s:o,s:o,s:b,s:o,s:o,s:o,s:o}", "name", gv_json_text(described->name), "value",
        value.error ? json_null() : gv_json_u64(value.value), "count",
        value.error ? json_null() : gv_json_u64(value.count), "time_enabled",
        gv_json_u64(value.time_enabled), "time_running", gv_json_u64(value.time_running), "scaled",
        gv_stat_is_scaled(&value), "unit", text_or_null(described->unit), "unit_scale",
        json_real(described->scale ?: 1) ?: json_null(), "filter", text_or_null(described->filter),
        "error", text_or_null(value.error));
}

static json_t *counters_of_cpu(const struct gv_stat *stat, enum gv_stat_span span, uint32_t cpu)
{
    json_t *list = json_array();
    for (size_t i = 0; i < stat->count; i++)
        list = gv_json_append(list, counter(stat, i, gv_stat_of_cpu(stat, span, cpu, i)));
    return list;
}

static json_t *cpus(const struct gv_stat *stat, enum gv_stat_span span)
{
    json_t *list = json_array();
    for (uint32_t cpu = 0; cpu < stat->cpus.count; cpu++)
        if (stat->cpus.items[cpu].cells)
            list = gv_json_append(list, json_pack("{s:o,s:o}", "cpu", gv_json_cpu(cpu), "counters",
                                                  counters_of_cpu(stat, span, cpu)));
    return list;
}

static json_t *threads(struct gv_stat *stat, enum gv_stat_span span)
{
    json_t *list = json_array();
    gv_stat_sort(stat, span);
    GV_EACH (thread, &stat->threads) {
        if (!gv_stat_has_thread(stat, span, *thread))
            continue;
        json_t *own = json_array();
        for (size_t i = 0; i < stat->count; i++)
            own = gv_json_append(own, counter(stat, i, gv_stat_of_thread(stat, span, *thread, i)));
        const struct gv_task *task = (*thread)->task;
        list = gv_json_append(
            list, gv_json_set(gv_json_task(task, gv_task_comm(task, UINT64_MAX)), "counters", own));
    }
    return list;
}

json_t *gv_json_stat(struct gv_stat *stat, enum gv_stat_span span, bool per_cpu)
{
    json_t *result =
        json_pack("{s:o,s:o,s:o}", "from", gv_json_u64(stat->from[span]), "to",
                  gv_json_u64(stat->to), "counters", counters_of_cpu(stat, span, GV_NO_CPU));
    if (per_cpu)
        result = gv_json_set(result, "cpus", cpus(stat, span));
    return stat->options.per_thread ? gv_json_set(result, "threads", threads(stat, span)) : result;
}

json_t *gv_json_reading(const Gv__Attrs *attrs, const struct gv_sample *sample)
{
    json_t *fields = json_object();
    for (size_t i = 0; i < attrs->n_counters; i++) {
        GV_AUTO(json_decref) json_t *name = gv_json_text(attrs->counters[i]->name);
        struct gv_counter_total total;
        bool good = gv_counter_total(sample, i, &total) == GV_COUNTER_GOOD;
        fields = gv_json_set(fields, json_string_value(name),
                             good ? gv_json_u64(total.value) : json_null());
    }
    return fields;
}

static json_t *offer(const Gv__Offer *message)
{
    json_t *fields = json_array();
    for (size_t i = 0; i < message->n_fields; i++)
        fields = gv_json_append(fields, json_pack("{s:o,s:o}", "name",
                                                  gv_json_text(message->fields[i]->name), "type",
                                                  gv_json_text(message->fields[i]->type)));
    return json_pack("{s:o,s:s,s:o,s:o,s:o,s:o}", "name", gv_json_text(message->name), "kind",
                     gv_enum_name(&gv__offer__kind__descriptor, (int)message->kind).text, "alias",
                     text_or_null(message->alias), "cpus", text_or_null(message->cpus), "unit",
                     text_or_null(message->unit), "fields", fields);
}

json_t *gv_json_catalog(const Gv__Catalog *catalog)
{
    json_t *events = json_array(), *notes = json_array();
    for (size_t i = 0; i < catalog->n_offers; i++)
        events = gv_json_append(events, offer(catalog->offers[i]));
    for (size_t i = 0; i < catalog->n_notes; i++)
        notes = gv_json_append(notes,
                               gv_json_problem(catalog->notes[i]->cause, catalog->notes[i]->cure));
    return json_pack("{s:o,s:o}", "events", events, "notes", notes);
}
