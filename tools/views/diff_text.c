#include "tools/views/diff_text.h"

#include <math.h>
#include <stdio.h>

#include "common/units.h"
#include "tools/formats/table.h"

static const struct section {
    const char *heading;
    const char *subject;
} sections[GV_FIGURES] = {
    [GV_FIGURE_CPU] = {"CPU time, as a share of one CPU", "Thread"},
    [GV_FIGURE_SWITCHES] = {"Switches per second", "Thread"},
    [GV_FIGURE_P50] = {"Wakeup latency, p50", "Thread"},
    [GV_FIGURE_P99] = {"Wakeup latency, p99", "Thread"},
    [GV_FIGURE_P999] = {"Wakeup latency, p99.9", "Thread"},
    [GV_FIGURE_MAX] = {"Wakeup latency, maximum (one wait, so never judged; > is unfinished)",
                       "Thread"},
    [GV_FIGURE_SPAN_P50] = {"Length of spans, p50", "Span"},
    [GV_FIGURE_SPAN_P99] = {"Length of spans, p99", "Span"},
    [GV_FIGURE_SPAN_MAX] = {"Length of spans, maximum (one span, so never judged; > is unfinished)",
                            "Span"},
    [GV_FIGURE_COUNTER] = {"Counters per second", "Counter"},
    [GV_FIGURE_SELF] = {"Share of samples, in a function's own code", "Function"},
    [GV_FIGURE_TOTAL] = {"Share of samples, with all that a function calls", "Function"},
};

/* `sign` is "" for a figure itself, or ">" for an unfinished wait. A difference of shares is in
 * points, with no %. */
static void add_figure(struct gv_table *table, enum gv_figure figure, const char *sign,
                       double value)
{
    if (isnan(value))
        gv_table_cell(table, "-");
    else if (gv_figure_is_latency(figure))
        gv_table_cell(table, "%s%s", sign, gv_format_time((uint64_t)value).text);
    else if (figure != GV_FIGURE_SWITCHES && figure != GV_FIGURE_COUNTER)
        gv_table_cell(table, "%s%.2f%s", sign, 100 * value, *sign ? "" : "%");
    else if (value < 1000)
        gv_table_cell(table, "%s%.1f", sign, value);
    else
        gv_table_cell(table, "%s%s", sign, gv_format_count((uint64_t)llround(value)).text);
}

static void add_row(struct gv_table *table, enum gv_figure figure, const struct gv_diff_row *row)
{
    static const char *const verdicts[] = {[GV_VERDICT_NOISE] = "within noise",
                                           [GV_VERDICT_MORE] = "MORE",
                                           [GV_VERDICT_LESS] = "LESS",
                                           [GV_VERDICT_UNJUDGED] = "too few"};
    const struct gv_change *change = &row->change;
    double growth = change->values[GV_NEW] - change->values[GV_OLD];
    gv_table_cell(table, "%s", row->name);
    for (size_t side = 0; side < GV_SIDES; side++)
        add_figure(table, figure, row->unfinished[side] ? ">" : "",
                   row->present[side] ? change->values[side] : NAN);
    add_figure(table, figure, growth < 0 ? "-" : "+", fabs(growth));
    if (gv_figure_is_maximum(figure))
        return;
    add_figure(table, figure, " ", change->noise);
    gv_table_cell(table, "%s", isnan(growth) ? "in one only" : verdicts[change->verdict]);
}

/* `shown` rows of the figure come before it. */
static bool is_shown(const struct gv_diff_row *row, enum gv_figure figure, size_t shown,
                     size_t limit)
{
    /* A percentile of a few waits says no more than their maximum does. */
    bool idle = !gv_figure_is_maximum(figure) && gv_figure_is_latency(figure) &&
                row->change.verdict == GV_VERDICT_UNJUDGED && limit != SIZE_MAX;
    return gv_change_is_significant(&row->change) || (!idle && shown < limit);
}

static void print_section(const struct gv_diff *diff, enum gv_figure figure, size_t limit)
{
    const struct gv_table_column columns[] = {{sections[figure].subject, true},
                                              {"Old"},
                                              {"New"},
                                              {"Change"},
                                              {gv_figure_is_maximum(figure) ? NULL : "Noise"},
                                              {"Verdict", true},
                                              {0}};
    size_t shown = 0;
    GV_EACH (row, &diff->rows[figure])
        shown += is_shown(row, figure, shown, limit);
    if (!shown)
        return;
    gv_print_heading(sections[figure].heading);
    GV_TABLE (table, columns) {
        shown = 0;
        GV_EACH (row, &diff->rows[figure]) {
            if (!is_shown(row, figure, shown, limit))
                continue;
            add_row(&table, figure, row);
            shown++;
        }
    }
    gv_print_rest(diff->rows[figure].count, shown);
}

static void print_side(const char *label, const struct gv_digest *digest, const char *name)
{
    uint64_t length = digest->to - digest->from;
    char gaps[64] = "";
    if (digest->seen_ns < length)
        snprintf(gaps, sizeof(gaps), ", less %s of gaps",
                 gv_format_time(length - digest->seen_ns).text);
    gv_print_line("%s  %s: %s on %s%s; %s samples", label, name, gv_format_time(length).text,
                  digest->model->summary->hostname, gaps,
                  gv_format_count(digest->profile.total.samples).text);
}

void gv_print_diff(const struct gv_diff *diff, const char *const names[GV_SIDES], size_t limit)
{
    print_side("Old", diff->sides[GV_OLD], names[GV_OLD]);
    print_side("New", diff->sides[GV_NEW], names[GV_NEW]);
    size_t judged = 0, figures = 0;
    for (enum gv_figure figure = 0; figure < GV_FIGURES; figure++) {
        print_section(diff, figure, limit);
        GV_EACH (row, &diff->rows[figure])
            judged += row->change.verdict != GV_VERDICT_UNJUDGED;
        figures += diff->rows[figure].count;
    }
    if (!judged)
        puts("\nNothing could be judged: there is too little in what is selected.");
    else
        printf("\n%s of %s figures %s by more than noise.\n",
               diff->differences ? gv_format_count(diff->differences).text : "None",
               gv_format_count(judged).text, diff->differences > 1 ? "differ" : "differs");
    if (judged && judged < figures)
        printf("%s more could not be judged.\n", gv_format_count(figures - judged).text);
}
