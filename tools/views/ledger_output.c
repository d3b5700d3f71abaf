#include "tools/views/ledger_output.h"

#include "common/units.h"
#include "tools/formats/table.h"
#include "tools/model/signals.h"

#define U64 gv_json_u64
#define TEXT gv_json_text

json_t *gv_json_gap(const struct gv_gap *gap)
{
    return json_pack("{s:o,s:o,s:o,s:s,s:o}", "cpu", gv_json_cpu((uint32_t)gap->cpu), "from",
                     U64(gap->from), "to", U64(gap->to), "reason", gv_gap_reason(gap).text,
                     "detail", TEXT(gap->detail));
}

static json_t *account(const struct gv_ledger_row *row)
{
    return json_pack("{s:o,s:o,s:o,s:o}", "counted",
                     row->has_count ? U64(row->account.counted) : json_null(), "delivered",
                     U64(row->account.delivered), "lost", U64(row->account.lost), "dropped",
                     U64(row->account.dropped));
}

json_t *gv_json_warnings(const struct gv_warnings *warnings)
{
    json_t *list = json_array();
    GV_EACH (warning, &warnings->list)
        list = gv_json_append(list, gv_json_problem(warning->cause, warning->cure));
    return list;
}

static json_t *event_row(const struct gv_ledger_view *ledger, const struct gv_ledger_row *total,
                         size_t *next)
{
    json_t *cpus = json_array();
    for (; *next < ledger->rows.count && ledger->rows.items[*next].type == total->type; ++*next) {
        const struct gv_ledger_row *row = &ledger->rows.items[*next];
        cpus = gv_json_append(
            cpus, gv_json_merge(json_pack("{s:o}", "cpu", U64(row->cpu)), account(row)));
    }
    json_t *event = json_pack("{s:o}", "name", TEXT(total->type->name));
    return gv_json_set(gv_json_merge(event, account(total)), "cpus", cpus);
}

void gv_write_ledger(struct gv_json_writer *out, const struct gv_reading *reading)
{
    const struct gv_model *model = &reading->source->model;
    const struct gv_ledger_view *ledger = &reading->ledger;
    gv_json_put(out, "complete", json_boolean(model->end));
    gv_json_put(out, "cut_short", json_boolean(gv_cut_short(model)));
    gv_json_put(out, "balanced", json_boolean(ledger->balanced));
    gv_json_put(out, "lost_derived", json_boolean(model->lost_derived));
    gv_json_put(out, "ring_lost", U64(ledger->ring_lost));
    size_t next = 0;
    GV_JSON_LIST (out, "events")
        GV_EACH (total, &ledger->totals)
            gv_json_put(out, NULL, event_row(ledger, total, &next));
    GV_JSON_LIST (out, "gaps")
        GV_EACH (gap, &ledger->gaps)
            gv_json_put(out, NULL, gv_json_gap(gap));
}

static void add_account(struct gv_table *table, const struct gv_ledger_row *row)
{
    if (row->has_count)
        gv_table_count(table, row->account.counted);
    else
        gv_table_cell(table, "-");
    gv_table_count(table, row->account.delivered);
    gv_table_count(table, row->account.lost);
    gv_table_count(table, row->account.dropped);
}

static void print_gaps(const struct gv_ledger_view *ledger, size_t limit)
{
    static const struct gv_table_column columns[] = {
        {"CPU"}, {"From"}, {"Length"}, {"Reason", true}, {0}};
    if (!ledger->gaps.count) {
        puts("No gaps.");
        return;
    }
    gv_print_heading("Gaps");
    GV_TABLE (table, columns)
        for (size_t i = 0; i < GV_MIN(ledger->gaps.count, limit); i++) {
            const struct gv_gap *gap = &ledger->gaps.items[i];
            if (gap->cpu < 0)
                gv_table_cell(&table, "all");
            else
                gv_table_cell(&table, "%d", gap->cpu);
            gv_table_cell(&table, "%s", gv_format_timestamp(gap->from).text);
            gv_table_time(&table, gap->to - gap->from);
            gv_table_cell(&table, "%s%s%s", gv_gap_reason(gap).text, *gap->detail ? ": " : "",
                          gap->detail);
        }
    if (ledger->gaps.count > limit)
        printf("and %s more; gavial info --json lists all\n",
               gv_format_count(ledger->gaps.count - limit).text);
}

static void add_accounts(struct gv_table *table, const struct gv_ledger_view *ledger, bool per_cpu)
{
    size_t next = 0;
    struct gv_ledger_row polled = {0};
    GV_EACH (total, &ledger->totals) {
        const struct gv_account *account = &total->account;
        if (gv_type_sensor(total->type)) {
            polled.account.delivered += account->delivered;
            polled.account.dropped += account->dropped;
            continue;
        }
        /* Every capture listens for markers, and most hear none. */
        if (gv_type_is_marker(total->type) && !gv_type_has_cpus(total->type) &&
            !(total->type->message->counting &&
              (account->delivered || account->lost || account->dropped)))
            continue;
        gv_table_cell(table, "%s", total->type->name);
        add_account(table, total);
        for (; per_cpu && next < ledger->rows.count && ledger->rows.items[next].type == total->type;
             next++) {
            gv_table_cell(table, "  CPU %u", ledger->rows.items[next].cpu);
            add_account(table, &ledger->rows.items[next]);
        }
    }
    if (polled.account.delivered || polled.account.dropped) {
        gv_table_cell(table, "polled values");
        add_account(table, &polled);
    }
}

void gv_print_ledger(const struct gv_reading *reading, bool per_cpu, size_t limit)
{
    static const struct gv_table_column columns[] = {{"Event", true}, {"Counted"}, {"Delivered"},
                                                     {"Lost"},        {"Dropped"}, {0}};
    const struct gv_ledger_view *ledger = &reading->ledger;
    gv_print_heading("Ledger");
    GV_TABLE (table, columns)
        add_accounts(&table, ledger, per_cpu);
    if (reading->source->model.lost_derived)
        printf("This kernel does not count loss by event, so Lost is derived from Counted.\n"
               "Its rings reported %s lost records of all kinds.\n",
               gv_format_count(ledger->ring_lost).text);
    print_gaps(ledger, limit);
}
