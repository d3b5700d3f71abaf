#include "tools/exporter/series.h"

#include <ctype.h>
#include <math.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"

enum {
    MOST_SERIES = 4096,
    LONGEST_LABEL = 128,
};

struct gv_series {
    enum gv_metric metric;
    uint64_t key;
    uint64_t turn; /* the last in which it was found */
    double value;
    double shown;
    char name[]; /* with its labels */
};

static const struct metric {
    const char *name;
    const char *type;
    const char *help;
    /* It is left out while the link is down, since standing still would pass for an idle board. */
    bool live;
} metrics[GV_METRIC_COUNT] = {
    [GV_METRIC_BOARD] = {"gavial_board_info", "gauge", "What the board says of itself."},
    [GV_METRIC_CAPTURES] = {"gavial_captures_total", "counter",
                            "Captures that the exporter has started on the board."},
    [GV_METRIC_RESUMES] = {"gavial_link_resumes_total", "counter",
                           "Times that a capture went on over a new link."},
    [GV_METRIC_REBOOTS] = {"gavial_reboots_total", "counter",
                           "Times that the board came back with another boot id."},
    [GV_METRIC_CPU] = {"gavial_cpu_seconds_total", "counter",
                       "Time that a CPU was busy, idle, or not seen.", true},
    [GV_METRIC_UNKNOWN] = {"gavial_unknown_cpu_seconds_total", "counter",
                           "Time of all CPUs that was not seen, by why."},
    [GV_METRIC_SWITCHES] = {"gavial_context_switches_total", "counter",
                            "Context switches on a CPU.", true},
    [GV_METRIC_MIGRATIONS] = {"gavial_migrations_total", "counter",
                              "Moves of a task to this CPU from another.", true},
    [GV_METRIC_LATENCY] = {"gavial_wakeup_latency_seconds", "histogram",
                           "Time from the wakeup of a thread until it ran."},
    [GV_METRIC_UNFINISHED_WAIT] = {"gavial_unfinished_wakeup_latency_seconds", "gauge",
                                   "The longest that a woken thread has so far waited to run.",
                                   true},
    [GV_METRIC_SPAN] = {"gavial_span_seconds", "histogram",
                        "Length of a call, a request or a marked span."},
    [GV_METRIC_UNFINISHED_SPAN] = {"gavial_unfinished_span_seconds", "gauge",
                                   "The longest that a span under way has so far lasted.", true},
    [GV_METRIC_INCOMPLETE_SPANS] =
        {"gavial_incomplete_spans_total", "counter",
         "Spans whose begin or end was not seen, and which so have no length."},
    [GV_METRIC_TRIGGERS] = {"gavial_triggers_fired_total", "counter",
                            "Times that a trigger has fired."},
    [GV_METRIC_COUNTER] = {"gavial_counted_events_total", "counter",
                           "What a perf counter has counted on all CPUs.", true},
    [GV_METRIC_FREQUENCY] = {"gavial_frequency_hertz", "gauge", "Frequency of a group of CPUs.",
                             true},
    [GV_METRIC_TEMPERATURE] = {"gavial_temperature_celsius", "gauge", "Temperature at a sensor.",
                               true},
    [GV_METRIC_POWER] = {"gavial_power_watts", "gauge", "Power at a sensor.", true},
    [GV_METRIC_MEMORY] = {"gavial_memory_bytes", "gauge", "Memory of one kind.", true},
    [GV_METRIC_PRESSURE] = {"gavial_pressure_ratio", "gauge",
                            "Share of the last poll's time in which some task was stalled.", true},
    [GV_METRIC_SENSOR] = {"gavial_sensor_value", "gauge",
                          "Any other polled value, such as a file's.", true},
    [GV_METRIC_EVENTS] = {"gavial_events_total", "counter",
                          "The ledger: events delivered, lost in a ring, or dropped on the way."},
    [GV_METRIC_RING_LOST] = {"gavial_ring_lost_records_total", "counter",
                             "Records of any kind that the kernel's rings had no room for."},
    [GV_METRIC_DAEMON_CPU] = {"gavial_daemon_cpu_seconds_total", "counter",
                              "CPU time of gaviald, for all of its captures.", true},
    [GV_METRIC_LEFT_OUT] = {"gavial_series_left_out", "gauge",
                            "Series that are missing, since the board has too many."},
};

int gv_label_check_name(const char *name, struct gv_error *error)
{
    static const char *const taken[] = {
        "board",  "instance", "cpu",      "mode",           "reason",  "thread",
        "le",     "trigger",  "event",    "outcome",        "sensor",  "unit",
        "kernel", "machine",  "hostname", "daemon_version", "capture", "job"};
    bool fit = isalpha((unsigned char)*name);
    for (const char *at = name; *at; at++)
        fit &= isalnum((unsigned char)*at) || *at == '_';
    if (!fit) {
        gv_fail_usage(error, "Prometheus takes no label called '%s'", name);
        return gv_cure(error, "begin with a letter, and go on with letters, digits and _");
    }
    for (size_t i = 0; i < GV_LENGTH(taken); i++) {
        if (!strcmp(name, taken[i])) {
            gv_fail_usage(error, "the exporter has a label called '%s' of its own", name);
            return gv_cure(error, "choose another name");
        }
    }
    return 0;
}

void gv_series_table_clear(struct gv_series_table *table)
{
    GV_EACH (series, &table->all)
        free(*series);
    GV_RELEASE(&table->all);
    gv_map_clear(&table->by_name);
}

void gv_series_turn(struct gv_series_table *table)
{
    size_t kept = 0;
    pthread_mutex_lock(&table->lock);
    GV_EACH (series, &table->all) {
        if ((*series)->turn == table->turn)
            table->all.items[kept++] = *series;
        else
            free(gv_map_remove(&table->by_name, (*series)->key));
    }
    table->all.count = kept;
    pthread_mutex_unlock(&table->lock);
    table->turn++;
    table->left_out = 0;
    /* Before the table can fill. */
    GV_SERIES(table, GV_METRIC_LEFT_OUT, NULL);
}

static void put_label(struct gv_buffer *out, const char *name, const char *value)
{
    char safe[LONGEST_LABEL + 1];
    gv_text_escape(safe, sizeof(safe), value, SIZE_MAX, GV_TEXT_TERMINAL);
    gv_buffer_printf(out, ",%s=\"", name);
    for (const char *at = safe; *at; at++)
        gv_buffer_printf(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    gv_buffer_printf(out, "\"");
}

/* Those of the last capture wait beside this one's, so there is room for both. */
static bool has_room(const struct gv_series_table *table)
{
    size_t used = 0;
    GV_EACH (series, &table->all)
        used += (*series)->turn == table->turn;
    return used < MOST_SERIES;
}

static struct gv_series *add(struct gv_series_table *table, enum gv_metric metric, uint64_t key,
                             const struct gv_buffer *name)
{
    struct gv_series *series = gv_zalloc(1, sizeof(*series) + name->size + 1);
    gv_map_put(&table->by_name, key, series);
    *series = (struct gv_series){metric, key, .shown = NAN};
    memcpy(series->name, name->data, name->size + 1);
    pthread_mutex_lock(&table->lock);
    GV_PUSH(&table->all, series);
    pthread_mutex_unlock(&table->lock);
    return series;
}

double *gv_series_find(struct gv_series_table *table, enum gv_metric metric, const char *suffix,
                       const char *const *labels)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer name = {0};
    gv_buffer_printf(&name, "%s%s{board=\"%s\"", metrics[metric].name, suffix, table->board);
    for (; labels[0]; labels += 2)
        put_label(&name, labels[0], labels[1]);
    gv_buffer_printf(&name, "}");
    uint64_t key = XXH3_64bits(name.data, name.size);
    struct gv_series *series = gv_map_get(&table->by_name, key);
    if (series && series->turn == table->turn)
        return &series->value;
    if (table->left_out || !has_room(table)) {
        table->left_out++;
        return &table->spill;
    }
    series = series ?: add(table, metric, key, &name);
    series->turn = table->turn;
    return &series->value;
}

void gv_series_publish(struct gv_series_table *table, uint64_t up_until)
{
    pthread_mutex_lock(&table->lock);
    GV_EACH (item, &table->all) {
        struct gv_series *series = *item;
        if (series->metric == GV_METRIC_LEFT_OUT)
            series->value = (double)table->left_out;
        series->shown = series->turn == table->turn ? series->value : NAN;
    }
    table->up_until = up_until;
    pthread_mutex_unlock(&table->lock);
}

bool gv_series_is_up(struct gv_series_table *table)
{
    pthread_mutex_lock(&table->lock);
    bool up = gv_now() < table->up_until;
    pthread_mutex_unlock(&table->lock);
    return up;
}

static bool is_time(const struct gv_series *series)
{
    const char *unit = strstr(metrics[series->metric].name, "_seconds");
    return unit && (strcmp(metrics[series->metric].type, "histogram") != 0 ||
                    !strncmp(series->name + strlen(metrics[series->metric].name), "_sum", 4));
}

/* Each metric's lines must stand together, so they are gathered apart. */
static void write_board(struct gv_series_table *table, struct gv_buffer *links,
                        struct gv_buffer *lines)
{
    pthread_mutex_lock(&table->lock);
    bool up = gv_now() < table->up_until;
    gv_buffer_printf(links, "gavial_link_up{board=\"%s\"} %d\n", table->board, up);
    GV_EACH (item, &table->all) {
        const struct gv_series *series = *item;
        if (isfinite(series->shown) && (up || !metrics[series->metric].live))
            gv_buffer_printf(&lines[series->metric], "%s %.15g\n", series->name,
                             is_time(series) ? series->shown / GV_SECOND : series->shown);
    }
    pthread_mutex_unlock(&table->lock);
}

static void write_heading(struct gv_buffer *out, const struct metric *metric)
{
    gv_buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                     metric->type);
}

void gv_series_write(struct gv_buffer *out, struct gv_series_table *const *tables, size_t count)
{
    struct gv_buffer lines[GV_METRIC_COUNT] = {0};
    write_heading(out, &(struct metric){"gavial_link_up", "gauge",
                                        "Whether events are coming from the board."});
    for (size_t i = 0; i < count; i++)
        write_board(tables[i], out, lines);
    for (size_t i = 0; i < GV_METRIC_COUNT; i++) {
        if (lines[i].size)
            write_heading(out, &metrics[i]);
        gv_buffer_append(out, lines[i].data, lines[i].size);
        gv_buffer_clear(&lines[i]);
    }
}
