#include "tools/why/budget.h"

#include "common/clock.h"
#include "common/units.h"
#include "tools/analysis/ledger.h"
#include "tools/engine/spans.h"

#define COULD_HIDE "events of it that the kernel did not write could hide a breach"

void gv_budget_clear(struct gv_budget *budget)
{
    gv_why_clear(&budget->why);
    gv_report_clear(&budget->report);
    gv_latency_table_clear(&budget->latencies);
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
        .for_budget = true,
        .span = subject->name,
        .period = subject->period,
        .deadline = subject->deadline,
        .limit = limit->kind < GV_LIMIT_CPU_SHARE,
    };
}

void gv_budget_begin(struct gv_budget *budget, struct gv_query *query, struct gv_naming *naming)
{
    const struct gv_selection *selection = query->selection;
    GV_EACH (limit, &budget->limits) {
        struct gv_budgeted *subject = limit->subject;
        subject->selection = *selection;
        if (!subject->is_span) {
            subject->selection.comms.items = &subject->name;
            subject->selection.comms.count = 1;
        }
        GV_PUSH(&budget->questions, ask(limit));
    }
    gv_report_init(&budget->report, query);
    gv_why_init(&budget->why, query, naming, budget->questions.items, budget->questions.count);
    budget->latencies.selection = selection;
    budget->why.latencies = &budget->latencies;
}

/* With no `task`, it is about markers. */
static bool lies_in_gap(const struct gv_budget *budget, const struct gv_task *task)
{
    const struct gv_report *report = &budget->report;
    uint64_t from = GV_MAX(report->from, task ? task->birth : 0);
    uint64_t to = task && task->exit ? GV_MIN(report->to, task->exit) : report->to;
    GV_EACH (item, &budget->why.model->gaps) {
        const struct gv_gap *gap = *item;
        bool hides = task ? gv_gap_hides_states(gap, budget->why.model) &&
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

/* How many events of a role the kernel counted, and never wrote. */
static uint64_t shortfall_of(const struct gv_model *model, enum gv_role role)
{
    uint64_t missing = 0;
    GV_EACH (cpu, &model->cpus) {
        for (size_t i = 0; i < cpu->accounts.count; i++) {
            const struct gv_account *account = &cpu->accounts.items[i];
            uint64_t hits = GV_MAX(account->counted, account->delivered + account->lost);
            if (model->types.items[i].role == role)
                missing += hits - account->delivered;
        }
    }
    return missing;
}

static double latency_of(const struct gv_limit *limit, const struct gv_histogram *times)
{
    return (double)(limit->kind == GV_LIMIT_MAX_LATENCY ? times->max
                                                        : gv_histogram_percentile(times, 990));
}

/* A limit on latency is held against the worst thread, or the worst name of a span. */
static void take_worst(struct gv_limit *limit, const struct gv_histogram *times)
{
    double found = latency_of(limit, times);
    if (found < limit->found)
        return;
    limit->found = found;
    limit->unfinished = gv_histogram_max_is_unfinished(times) && found == (double)times->max;
}

static void doubt(struct gv_limit *limit, bool in_doubt, const char *reason)
{
    if (in_doubt && !limit->doubt)
        limit->doubt = reason;
}

/* Points `row` at each thread that a limit is on. */
#define EACH_THREAD(row, budget, limit)      \
    GV_EACH (row, &(budget)->report.threads) \
        if (gv_selection_has_task(&(limit)->subject->selection, (row)->task))

static void doubt_threads(const struct gv_budget *budget, struct gv_limit *limit)
{
    bool any = false, hidden = false;
    EACH_THREAD (row, budget, limit) {
        any = true;
        hidden |= lies_in_gap(budget, row->task);
    }
    doubt(limit, !any, "no thread of that name ran");
    doubt(limit, hidden, "some of its time lies in a gap");
    doubt(limit, limit->kind < GV_LIMIT_CPU_SHARE && !budget->report.has_wakeups,
          "the capture has no wakeups; record with --wakeups or --preset latency");
}

static void measure_latency(const struct gv_budget *budget, struct gv_limit *limit)
{
    bool lacks_timers = budget->why.lacks & GV_LACKS_TIMERS, woken = false;
    bool missed_timers = shortfall_of(budget->why.model, GV_ROLE_HRTIMER_START) ||
                         shortfall_of(budget->why.model, GV_ROLE_HRTIMER_ENTRY) ||
                         shortfall_of(budget->why.model, GV_ROLE_HRTIMER_EXIT);
    EACH_THREAD (row, budget, limit) {
        const struct gv_thread_latency *thread = &budget->latencies.threads.items[row->task->index];
        GV_SCOPED(gv_histogram_clear) struct gv_histogram at_worst = {0};
        gv_histogram_merge(&at_worst, &thread->seen);
        gv_histogram_merge(&at_worst, &thread->hidden);
        woken |= thread->seen.count > 0;
        take_worst(limit, &thread->seen);
        bool maybe_late = (double)gv_latency_of_undated_timer(thread) > limit->allowed;
        doubt(limit, latency_of(limit, &at_worst) > limit->allowed || (maybe_late && missed_timers),
              COULD_HIDE);
        doubt(limit, maybe_late && lacks_timers,
              "one of its sleeps is so long that its timer may have been late; record with "
              "--preset latency");
    }
    doubt(limit, !woken, "it was never woken");
}

/* These limits are on all the threads together. */
static void measure_usage(const struct gv_budget *budget, struct gv_limit *limit)
{
    const struct gv_report *report = &budget->report;
    uint64_t run_ns = 0, unseen_run_ns = 0, switches = 0;
    EACH_THREAD (row, budget, limit) {
        run_ns += row->usage.run_ns;
        switches += gv_usage_switches(&row->usage);
        unseen_run_ns += budget->latencies.threads.items[row->task->index].unseen_run_ns;
    }
    /* A switch of the threads' own that is missing leaves some of their time unknown. */
    uint64_t unseen_switches = unseen_run_ns ? shortfall_of(budget->why.model, GV_ROLE_SWITCH) : 0;
    bool share = limit->kind == GV_LIMIT_CPU_SHARE;
    double unit = (share ? 100 : (double)GV_SECOND) / (double)GV_MAX(report->to - report->from, 1);
    limit->found = unit * (double)(share ? run_ns : switches);
    doubt(limit,
          limit->found + unit * (double)(share ? unseen_run_ns : unseen_switches) > limit->allowed,
          COULD_HIDE);
}

/*
 * A thread that was never given a name has its process's. Beside a periodic thread of that process
 * it is taken for a helper, such as a main thread that waits for the others.
 */
static bool is_unnamed_helper(const struct gv_question *question, const struct gv_task *task)
{
    if (strcmp(gv_task_comm(task, UINT64_MAX), gv_task_comm(gv_task_namer(task), UINT64_MAX)) != 0)
        return false;
    GV_EACH (series, &question->series)
        if (task->process && series->task->process == task->process)
            return true;
    return false;
}

/* A thread that is stuck before it has shown a period has no cycle that could be found late. */
static void doubt_stalls(struct gv_budget *budget, struct gv_limit *limit,
                         const struct gv_question *question)
{
    struct gv_selection named = *question->selection;
    named.by_last_name = true;
    uint64_t period = question->period;
    GV_EACH (series, &question->series)
        period = GV_MAX(period, series->period);
    for (size_t i = 0; period && !limit->doubt && i < question->stalls.count; i++) {
        const struct gv_stall *stall = &question->stalls.items[i];
        const struct gv_task *task = budget->why.model->tasks.all.items[i];
        if (stall->ns > period + (question->deadline ?: period) &&
            gv_selection_has_task(&named, task) &&
            (stall->on_lock || !is_unnamed_helper(question, task)))
            limit->doubt = gv_arena_printf(
                &budget->arena, "%s (%d) began no cycle for %s, so it is stuck or is not periodic",
                gv_task_comm(task, UINT64_MAX), task->tid, gv_format_time(stall->ns).text);
    }
}

static void doubt_probes(const struct gv_budget *budget, struct gv_limit *limit,
                         const struct gv_question *question)
{
    const struct gv_model *model = budget->why.model;
    const struct gv_span example = {.begin.type = question->probed};
    GV_EACH (gap, &model->gaps)
        doubt(limit,
              gv_gap_hides_span(*gap, model, &example) && (*gap)->from < budget->report.to &&
                  (*gap)->to > budget->report.from,
              "some of them may lie in a gap");
    doubt(limit, question->lacks_ends, "some of them have no end that was seen");
    GV_EACH (cpu, &model->cpus) {
        const struct gv_account *account = question->probed->index < cpu->accounts.count
                                               ? &cpu->accounts.items[question->probed->index]
                                               : NULL;
        doubt(limit,
              account && account->counted > account->delivered + account->lost + account->dropped,
              COULD_HIDE);
    }
}

static void measure_series(struct gv_budget *budget, struct gv_limit *limit,
                           const struct gv_question *question)
{
    bool is_span = limit->subject->is_span;
    uint64_t finished = 0, maybe_missed = 0;
    GV_EACH (series, &question->series) {
        finished += series->lengths.count - series->lengths.unfinished - series->partial;
        maybe_missed += series->maybe_missed;
        if (limit->kind == GV_LIMIT_MISSED_DEADLINES)
            limit->found += (double)series->missed;
        else
            take_worst(limit, &series->lengths);
    }
    doubt_stalls(budget, limit, question);
    doubt(limit, !finished,
          is_span            ? "no span of that name is whole in the capture"
          : question->period ? "no cycle of it is whole in the capture"
                             : "it has no steady cycle; give its period");
    if (question->probed)
        doubt_probes(budget, limit, question);
    doubt(limit, is_span && (lies_in_gap(budget, NULL) || lost_markers(budget->why.model)),
          "markers are missing, in a gap or lost");
    doubt(limit,
          limit->kind == GV_LIMIT_MISSED_DEADLINES &&
              limit->found + (double)maybe_missed > limit->allowed,
          COULD_HIDE);
}

static void judge(struct gv_budget *budget, struct gv_limit *limit,
                  const struct gv_question *question)
{
    if (!limit->subject->is_span)
        doubt_threads(budget, limit);
    if (question->kinds != GV_DELAY_WAIT)
        measure_series(budget, limit, question);
    else if (limit->kind >= GV_LIMIT_CPU_SHARE)
        measure_usage(budget, limit);
    else
        measure_latency(budget, limit);
    doubt(limit, gv_cut_short(budget->why.model), "the capture did not reach its planned end");
    /* What was seen is breach enough, whatever else was not. */
    if (limit->found > limit->allowed) {
        limit->doubt = NULL;
        limit->why = question->delays.count ? question->delays.items : NULL;
    }
}

void gv_budget_finish(struct gv_budget *budget)
{
    gv_report_finish(&budget->report);
    gv_why_finish(&budget->why);
    for (size_t i = 0; i < budget->limits.count; i++)
        if (!budget->limits.items[i].subject->is_query)
            judge(budget, &budget->limits.items[i], &budget->questions.items[i]);
}

size_t gv_budget_breaches(const struct gv_budget *budget)
{
    size_t count = 0;
    GV_EACH (limit, &budget->limits)
        count += !gv_limit_passed(limit);
    return count;
}

static struct gv_label spell(const struct gv_limit *limit, double amount)
{
    enum gv_limit_kind kind = limit->kind;
    struct gv_label label;
    if (kind <= GV_LIMIT_MAX_LATENCY || (limit->is_time && amount >= 0 && amount < 0x1p63))
        return gv_format_time((uint64_t)amount);
    if (limit->subject->is_query)
        snprintf(label.text, sizeof(label.text), "%.15g", amount);
    else
        snprintf(label.text, sizeof(label.text), "%.*f%s",
                 kind == GV_LIMIT_MISSED_DEADLINES ? 0 : 1, amount,
                 kind == GV_LIMIT_CPU_SHARE     ? "%"
                 : kind == GV_LIMIT_SWITCH_RATE ? "/s"
                                                : "");
    return label;
}

void gv_limit_describe(const struct gv_limit *limit, struct gv_buffer *out)
{
    gv_buffer_printf(out, "%s %s: %s ", gv_budgeted_kind(limit->subject), limit->subject->name,
                     gv_limit_name(limit->kind));
    if (limit->doubt)
        gv_buffer_printf(out, "cannot be judged: %s", limit->doubt);
    else
        gv_buffer_printf(out, "is %s%s, %s its limit of %s", spell(limit, limit->found).text,
                         limit->unfinished ? " and unfinished" : "",
                         gv_limit_passed(limit)        ? "within"
                         : limit->kind == GV_LIMIT_MIN ? "under"
                                                       : "over",
                         spell(limit, limit->allowed).text);
}
