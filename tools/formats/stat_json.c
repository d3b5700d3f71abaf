#include "tools/formats/stat_json.h"

#include "protocol/message.h"

static json_t *counter(const struct gv_stat *stat, size_t index, struct gv_stat_value value)
{
    const Gv__Counter *described = gv_stat_counter(stat, index);
    return json_pack(
        "{s:o,s:o,s:o,s:o,s:o,s:b,s:o,s:o,s:o,s:o}", "name", gv_json_text(described->name), "value",
        value.error ? json_null() : gv_json_u64(value.value), "count",
        value.error ? json_null() : gv_json_u64(value.count), "time_enabled",
        gv_json_u64(value.time_enabled), "time_running", gv_json_u64(value.time_running), "scaled",
        gv_stat_is_scaled(&value), "unit", gv_json_nonempty(described->unit), "unit_scale",
        json_real(described->scale ?: 1) ?: json_null(), "filter",
        gv_json_nonempty(described->filter), "error", gv_json_nonempty(value.error));
}

static json_t *counters_of_cpu(const struct gv_stat *stat, enum gv_stat_span span, uint32_t cpu)
{
    json_t *list = json_array();
    for (size_t i = 0; i < stat->count; i++)
        list = gv_json_append(list, counter(stat, i, gv_stat_of_cpu(stat, span, cpu, i)));
    return list;
}

static json_t *thread_row(const struct gv_stat *stat, enum gv_stat_span span,
                          const struct gv_stat_thread *thread)
{
    json_t *own = json_array();
    for (size_t i = 0; i < stat->count; i++)
        own = gv_json_append(own, counter(stat, i, gv_stat_of_thread(stat, span, thread, i)));
    return gv_json_set(gv_json_task(thread->task, gv_task_comm(thread->task, UINT64_MAX)),
                       "counters", own);
}

void gv_write_stat(struct gv_json_writer *out, struct gv_stat *stat, enum gv_stat_span span,
                   bool per_cpu)
{
    gv_json_put(out, "from", gv_json_u64(stat->from[span]));
    gv_json_put(out, "to", gv_json_u64(stat->to));
    gv_json_put(out, "counters", counters_of_cpu(stat, span, GV_NO_CPU));
    if (per_cpu) {
        GV_JSON_LIST (out, "cpus")
            for (uint32_t cpu = 0; cpu < stat->cpus.count; cpu++)
                if (stat->cpus.items[cpu].cells)
                    gv_json_put(out, NULL,
                                json_pack("{s:o,s:o}", "cpu", gv_json_cpu(cpu), "counters",
                                          counters_of_cpu(stat, span, cpu)));
    }
    if (!stat->options.per_thread)
        return;
    gv_stat_sort(stat, span);
    GV_JSON_LIST (out, "threads")
        GV_EACH (thread, &stat->threads)
            if (gv_stat_has_thread(stat, span, *thread))
                gv_json_put(out, NULL, thread_row(stat, span, *thread));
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
    return json_pack("{s:o,s:s,s:o,s:b,s:o,s:o,s:o,s:o}", "name", gv_json_text(message->name),
                     "kind", gv_enum_name(&gv__offer__kind__descriptor, (int)message->kind).text,
                     "operands", gv_json_nonempty(message->operands), "thumb", message->thumb,
                     "alias", gv_json_nonempty(message->alias), "cpus",
                     gv_json_nonempty(message->cpus), "unit", gv_json_nonempty(message->unit),
                     "fields", fields);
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
