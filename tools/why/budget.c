#include "tools/why/budget.h"

#include "common/clock.h"
#include "common/units.h"
#include "tools/analysis/spans.h"

void gv_budget_clear(struct gv_budget *budget)
{
    gv_why_clear(&budget->why);
    gv_report_clear(&budget->report);
    GV_RELEASE(&budget->questions);
    GV_RELEASE(&budget->limits);
    gv_arena_clear(&budget->arena);
}

static struct gv_question ask(const struct gv_limit *limit)
{
    const struct gv_budgeted *subject = limit->subject;
    return (struct gv_question){
        .selection = &subject->selection,
        .kinds = subject->is_span                           ? GV_DELAY_SPAN
                 : limit->kind == GV_LIMIT_MISSED_DEADLINES ? GV_DELAY_CYCLE
                                                            : GV_DELAY_WAIT,
        .wakeups_only = true,
        .span = subject->name,
        .period = subject->period,
        .deadline = subject->deadline,
        .limit = limit->kind < GV_LIMIT_CPU_SHARE,
    };
}

int gv_budget_begin(struct gv_budget *budget, struct gv_model *model,
                    const struct gv_selection *selection, struct gv_naming *naming,
                    struct gv_error *error)
{
    GV_EACH (limit, &budget->limits) {
        struct gv_budgeted *subject = limit->subject;
        subject->selection = *selection;
        if (!subject->is_span) {
            subject->selection.comms.items = &subject->name;
            subject->selection.comms.count = 1;
        }
        if (!GV_PUSH(&budget->questions, ask(limit)))
            return gv_fail_memory(error);
    }
    gv_report_init(&budget->report, model, selection, model->start_time);
    gv_why_init(&budget->why, model, naming, model->start_time, budget->questions.items,
                budget->questions.count);
    return 0;
}

void gv_budget_add(struct gv_budget *budget, const struct gv_event *event)
{
    gv_report_add(&budget->report, event);
    gv_why_add(&budget->why, event);
}

/* With no `task`, it is about markers. */
static bool lies_in_gap(const struct gv_budget *budget, const struct gv_task *task)
{
    const struct gv_report *report = &budget->report;
    uint64_t from = GV_MAX(report->from, task ? task->birth : 0);
    uint64_t to = task && task->exit ? GV_MIN(report->to, task->exit) : report->to;
    GV_EACH (item, &budget->why.model->gaps) {
        const struct gv_gap *gap = *item;
        bool hides = task ? gv_states_blinded_by(&report->states, gap) &&
                                gv_selection_has_gap(report->selection, gap)
                          : gv_gap_hides_markers(gap) || gap->reason == GV__GAP__REASON__JOINED;
        if (hides && gap->from < to && gap->to > from)
            return true;
    }
    return false;
}

static bool lost_markers(const struct gv_model *model)
{
    for (size_t i = 0; i < model->board.accounts.count; i++)
        if (gv_type_is_marker(&model->types.items[i]) && model->board.accounts.items[i].lost)
            return true;
    return false;
}

static double latency_of(const struct gv_limit *limit, const struct gv_histogram *times)
{
    return (double)(limit->kind == GV_LIMIT_MAX_LATENCY ? times->max
                                                        : gv_histogram_percentile(times, 990));
}

/* Latency is that of the worst thread of the name, and the other limits are on all together. */
static void measure_threads(const struct gv_budget *budget, struct gv_limit *limit)
{
    const struct gv_report *report = &budget->report;
    double seconds = (double)GV_MAX(report->to - report->from, 1) / (double)GV_SECOND;
    bool any = false, woken = false, hidden = false;
    GV_EACH (row, &report->threads) {
        if (!gv_selection_has_task(&limit->subject->selection, row->task))
            continue;
        any = true;
        woken |= row->latency.count > 0;
        hidden |= lies_in_gap(budget, row->task);
        if (limit->kind == GV_LIMIT_CPU_SHARE)
            limit->found += 100 * (double)row->usage.run_ns / (double)GV_SECOND / seconds;
        else if (limit->kind == GV_LIMIT_SWITCH_RATE)
            limit->found += (double)gv_usage_switches(&row->usage) / seconds;
        else if (limit->kind != GV_LIMIT_MISSED_DEADLINES)
            limit->found = GV_MAX(limit->found, latency_of(limit, &row->latency));
    }
    bool on_latency = limit->kind <= GV_LIMIT_MAX_LATENCY;
    if (!any)
        limit->doubt = "no thread of that name ran";
    else if (hidden)
        limit->doubt = "some of its time lies in a gap";
    else if (limit->kind < GV_LIMIT_CPU_SHARE && !report->states.has_wakeups)
        limit->doubt = "the capture has no wakeups; record with --wakeups or --preset latency";
    else if (on_latency && !woken)
        limit->doubt = "it was never woken";
}

static void measure_series(const struct gv_budget *budget, struct gv_limit *limit,
                           const struct gv_question *question)
{
    bool is_span = limit->subject->is_span;
    uint64_t count = 0;
    GV_EACH (series, &question->series) {
        count += series->lengths.count;
        if (limit->kind == GV_LIMIT_MISSED_DEADLINES)
            limit->found += (double)series->missed;
        else
            limit->found = GV_MAX(limit->found, latency_of(limit, &series->lengths));
    }
    if (limit->doubt)
        return;
    if (!count)
        limit->doubt = is_span ? "no span of that name is whole in the capture"
                               : "it has no steady cycle; give its period";
    else if (is_span && (lies_in_gap(budget, NULL) || lost_markers(budget->why.model)))
        limit->doubt = "markers are missing, in a gap or lost";
}

int gv_budget_finish(struct gv_budget *budget, struct gv_error *error)
{
    if (gv_report_finish(&budget->report, error) < 0 ||
        gv_why_finish(&budget->why, budget->why.model->end_time, error) < 0)
        return -1;
    for (size_t i = 0; i < budget->limits.count; i++) {
        struct gv_limit *limit = &budget->limits.items[i];
        const struct gv_question *question = &budget->questions.items[i];
        const struct gv_delay *worst = question->delays.items;
        if (!limit->subject->is_span)
            measure_threads(budget, limit);
        if (question->kinds != GV_DELAY_WAIT)
            measure_series(budget, limit, question);
        /* A thread that is still waiting at the end is in no histogram. */
        if (limit->kind == GV_LIMIT_MAX_LATENCY && question->delays.count)
            limit->found = GV_MAX(limit->found, (double)gv_delay_length(worst));
        /* What was seen is breach enough, whatever else was not. */
        if (limit->found > limit->allowed) {
            limit->doubt = NULL;
            limit->why = question->delays.count ? worst : NULL;
        }
    }
    return 0;
}

size_t gv_budget_breaches(const struct gv_budget *budget)
{
    size_t count = 0;
    GV_EACH (limit, &budget->limits)
        count += !gv_limit_passed(limit);
    return count;
}

static struct gv_label spell(enum gv_limit_kind kind, double amount)
{
    struct gv_label label;
    if (kind <= GV_LIMIT_MAX_LATENCY)
        return gv_format_time((uint64_t)amount);
    snprintf(label.text, sizeof(label.text), "%.*f%s", kind == GV_LIMIT_MISSED_DEADLINES ? 0 : 1,
             amount,
             kind == GV_LIMIT_CPU_SHARE     ? "%"
             : kind == GV_LIMIT_SWITCH_RATE ? "/s"
                                            : "");
    return label;
}

void gv_limit_describe(const struct gv_limit *limit, struct gv_buffer *out)
{
    gv_buffer_printf(out, "%s %s: %s ", limit->subject->is_span ? "span" : "thread",
                     limit->subject->name, gv_limit_name(limit->kind));
    if (limit->doubt)
        gv_buffer_printf(out, "cannot be judged: %s", limit->doubt);
    else
        gv_buffer_printf(out, "is %s, %s its limit of %s", spell(limit->kind, limit->found).text,
                         gv_limit_passed(limit) ? "within" : "over",
                         spell(limit->kind, limit->allowed).text);
}
