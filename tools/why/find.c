/* Finds the delays of every kind that a question asks about. */
#include "common/clock.h"
#include "protocol/name_match.h"
#include "tools/model/firings.h"
#include "tools/why/latency.h"
#include "tools/why/search.h"

/* A shorter stall, or lateness of a timer, is not listed by itself. */
#define LEAST_STALL GV_MILLISECOND

enum {
    /* An unusual request, cycle or span takes this many times the median, or more. */
    REQUEST_RATIO = 20,
    SPAN_RATIO = 5,
    /* A program that warms up is slow at first, and one that ends has other things to do. */
    WARM_UP = 8,
    WIND_DOWN = 2,
};

/* One question's search of one thread. */
struct finding {
    struct gv_why *why;
    struct gv_search *search;
    struct gv_question *question;
    const struct gv_task *task;
    const struct gv_thread_history *thread;
    bool housekeeping;
};

static bool wants(const struct gv_question *question, unsigned kinds)
{
    return !question->kinds || question->kinds & kinds;
}

bool gv_question_asks_about_span(const struct gv_question *question, const char *span)
{
    return wants(question, GV_DELAY_SPAN) &&
           (!question->span || gv_text_matches(question->span, span));
}

/* A threaded interrupt is part of the path of the thread that it serves. */
static void mark_housekeeping(struct gv_history *history)
{
    GV_EACH (item, &history->model->tasks.all) {
        const struct gv_task *task = *item;
        struct gv_thread_history *thread = gv_history_thread(history, task);
        if (thread)
            thread->housekeeping = task->kernel
                                       ? strncmp(gv_task_comm(task, UINT64_MAX), "irq/", 4) != 0
                                       : gv_history_is_recorder(history, task);
    }
}

static bool is_housekeeping(const struct gv_why *why, const struct gv_question *question,
                            const struct gv_task *task)
{
    const struct gv_thread_history *thread = gv_history_thread(&why->search->history, task);
    return !gv_question_names_threads(question) && thread && thread->housekeeping;
}

static bool is_selected(struct gv_why *why, const struct gv_question *question,
                        const struct gv_candidate *found)
{
    const struct gv_selection *selection = question->selection;
    if (found->job.to > why->search->until || found->job.to < selection->from ||
        found->job.from >= selection->to || !gv_selection_has_task(selection, found->task))
        return false;
    const struct gv_thread_history *thread = gv_history_thread(&why->search->history, found->task);
    if (!selection->cpus.words.count || !thread)
        return true;
    GV_EACH_WITHIN (stretch, &thread->stretches, found->job.from, found->job.to + 1)
        if (stretch->state == GV_THREAD_RUNNING && gv_cpuset_has(&selection->cpus, stretch->cpu))
            return true;
    return false;
}

static bool touches_gap(const struct gv_thread_history *thread, const struct gv_job *job)
{
    GV_EACH_WITHIN (stretch, &thread->stretches, job->from, job->to)
        if (stretch->gap)
            return true;
    return false;
}

static uint64_t latency_of(const struct gv_thread_history *thread, const struct gv_job *cycle)
{
    GV_EACH_WITHIN (stretch, &thread->stretches, cycle->from, cycle->to)
        if (stretch->state == GV_THREAD_RUNNING)
            return GV_MAX(stretch->from, cycle->from) - cycle->from;
    return cycle->to - cycle->from;
}

static struct gv_delay_series *series_of(struct gv_question *question,
                                         const struct gv_candidate *found)
{
    const struct gv_task *task = found->kind == GV_DELAY_CYCLE ? found->task : NULL;
    for (size_t place = question->series.count; place--;)
        if (question->series.items[place].task == task &&
            question->series.items[place].name == found->name)
            return &question->series.items[place];
    GV_PUSH(&question->series, (struct gv_delay_series){.kind = found->kind,
                                                        .task = task,
                                                        .name = found->name,
                                                        .housekeeping = found->housekeeping,
                                                        .deadline = question->deadline});
    return &GV_LAST(&question->series);
}

static void tally(struct gv_search *search, struct gv_delay_series *series,
                  const struct gv_candidate *found)
{
    uint64_t length = gv_candidate_length(found);
    bool late = found->deadline && length > found->deadline;
    series->unsure += found->job.unsure;
    series->partial += found->began_before && !found->job.ongoing && !found->job.unsure;
    *(found->job.unsure ? &series->maybe_missed : &series->missed) += late;
    if (found->job.unsure)
        return;
    if (found->job.ongoing)
        gv_histogram_add_unfinished(&series->lengths, length);
    else
        gv_histogram_add(&series->lengths, length);
    GV_PUSH(&search->candidates, *found);
}

/* Keeps what is usual for the search's jobs, and returns a candidate's `usual` for that. */
static uint32_t keep_usual(struct gv_search *search, uint64_t ratio)
{
    GV_PUSH(&search->usuals, gv_usual_of(&search->jobs, ratio));
    return (uint32_t)search->usuals.count;
}

static struct gv_candidate candidate_of(const struct finding *finding, enum gv_delay_kind kind,
                                        struct gv_job job)
{
    return (struct gv_candidate){
        .job = job, .task = finding->task, .kind = kind, .housekeeping = finding->housekeeping};
}

static bool is_new(const struct finding *finding, const struct gv_candidate *found)
{
    return found->job.to > finding->why->searched &&
           is_selected(finding->why, finding->question, found);
}

/* Whether the user has said that the threads have a deadline. */
static bool expects_deadline(const struct gv_question *question)
{
    return question->period || question->deadline || question->for_budget;
}

static void find_cycles(const struct finding *finding, struct gv_rhythm rhythm)
{
    struct gv_search *search = finding->search;
    struct gv_question *question = finding->question;
    bool expected = expects_deadline(question) && !finding->housekeeping;
    bool has_deadline =
        expected || (rhythm.firm && !finding->housekeeping && !finding->task->kernel);
    gv_find_cycles(&search->jobs, &search->history, finding->task, rhythm.period, search->now);
    uint32_t usual = keep_usual(search, REQUEST_RATIO);
    GV_EACH (cycle, &search->jobs.list) {
        struct gv_candidate found = candidate_of(finding, GV_DELAY_CYCLE, *cycle);
        if (!is_new(finding, &found))
            continue;
        struct gv_delay_series *series = series_of(question, &found);
        found.usual = usual;
        found.period = series->period = rhythm.period;
        series->deadline = has_deadline ? question->deadline ?: rhythm.period : series->deadline;
        found.deadline = expected || (has_deadline && !cycle->relaxed) ? series->deadline : 0;
        found.job.unsure |= touches_gap(finding->thread, cycle);
        if (!found.job.unsure)
            gv_histogram_add(&series->latencies, latency_of(finding->thread, cycle));
        tally(search, series, &found);
    }
}

/* Only the unusual ones, unless the question is for requests alone. */
static void find_requests(const struct finding *finding)
{
    struct gv_search *search = finding->search;
    bool all = finding->question->kinds == GV_DELAY_REQUEST;
    gv_find_requests(&search->jobs, &search->history, finding->task);
    size_t count = search->jobs.list.count, before = search->candidates.count;
    if (!all && count <= WARM_UP + WIND_DOWN)
        return;
    uint32_t usual = keep_usual(search, REQUEST_RATIO);
    const struct gv_usual *norm = &GV_LAST(&search->usuals);
    uint64_t unusual = norm->unusual && !norm->bimodal ? norm->unusual : UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        struct gv_candidate found =
            candidate_of(finding, GV_DELAY_REQUEST, search->jobs.list.items[i]);
        found.usual = usual;
        found.routine = i < WARM_UP || i + WIND_DOWN >= count;
        if ((all || (!found.routine && gv_candidate_length(&found) >= unusual)) &&
            is_new(finding, &found) && !touches_gap(finding->thread, &found.job))
            GV_PUSH(&search->candidates, found);
    }
    search->usuals.count -= search->candidates.count == before;
}

/* A periodic thread that waits for ever somewhere new may have hung, or may have been paused. */
static bool may_have_hung(const struct finding *finding, const struct gv_sleep *sleep,
                          struct gv_rhythm rhythm)
{
    return rhythm.period && gv_question_names_threads(finding->question) && !sleep->paces &&
           sleep > finding->thread->sleeps.items && sleep[-1].place != sleep->place;
}

static void find_stalls(const struct finding *finding, struct gv_rhythm rhythm)
{
    const struct gv_thread_history *thread = finding->thread;
    GV_EACH (sleep, &thread->sleeps) {
        struct gv_job job = {.from = sleep->from, .to = sleep->wakeup.time ?: finding->search->now};
        job.to = GV_MIN(job.to, finding->search->now);
        if (job.to < job.from + LEAST_STALL || sleep->wakeup.unseen)
            continue;
        job.died = gv_sleep_ended_in_death(thread, finding->task, sleep);
        job.ongoing = job.died || job.to != sleep->wakeup.time;
        bool held_up =
            sleep->uninterruptible || gv_sleep_is_for_lock(sleep) || gv_sleep_is_stop(sleep);
        struct gv_candidate found = candidate_of(finding, GV_DELAY_STALL, job);
        found.routine = !held_up || sleep->blocker == GV_BLOCKER_ROUTINE ||
                        (sleep->wakeup.waker == GV_WAKER_TIMER && !sleep->blocker);
        if ((held_up ? !sleep->rest : job.ongoing && may_have_hung(finding, sleep, rhythm)) &&
            is_new(finding, &found) && !touches_gap(thread, &job))
            GV_PUSH(&finding->search->candidates, found);
    }
}

/* At a moment, every thread that was named is doing something. Of the others, those that ran. */
static void find_state(const struct finding *finding)
{
    const struct gv_task *task = finding->task;
    uint64_t moment = finding->question->selection->from, now = finding->search->now;
    const struct gv_stretch *stretch = gv_stretch_at(finding->thread, moment);
    /* A thread that no event has shown has no stretch. */
    struct gv_job job = {.from = GV_MAX(task->birth, finding->why->model->start_time),
                         .to = GV_MIN(task->exit ?: now, now)};
    if (stretch)
        job = (struct gv_job){.from = stretch->from, .to = stretch->to};
    bool listed = gv_question_names_threads(finding->question)
                      ? stretch || (!finding->thread->only_cpu && job.from < job.to)
                      : stretch && stretch->state == GV_THREAD_RUNNING;
    job.ongoing = job.to == now;
    struct gv_candidate found = candidate_of(finding, GV_DELAY_STATE, job);
    if (listed && is_new(finding, &found))
        GV_PUSH(&finding->search->candidates, found);
}

/* Keeps the longest stall of a thread for as long as it shows no period. */
static void note_stall(struct gv_why *why, struct gv_question *question, const struct gv_task *task,
                       bool periodic)
{
    struct gv_history *history = &why->search->history;
    const struct gv_thread_history *thread = gv_history_thread(history, task);
    if (!thread || (task->exit && task->exit < history->since))
        return;
    uint64_t from = GV_MAX(GV_MAX(task->birth, why->model->start_time), question->selection->from);
    uint64_t to =
        GV_MIN(GV_MIN(task->exit ?: UINT64_MAX, why->search->now), question->selection->to);
    /* Its earlier sleeps may have been forgotten. */
    if (thread->sleeps.count)
        from = GV_MAX(from, GV_MIN(history->since, thread->sleeps.items[0].from));
    GV_EXTEND(&question->stalls, (size_t)task->index + 1);
    struct gv_stall *kept = &question->stalls.items[task->index];
    struct gv_stall stall = periodic ? (struct gv_stall){0} : gv_longest_stall(thread, from, to);
    if (periodic || stall.ns > kept->ns)
        *kept = stall;
}

static void search_thread(struct gv_why *why, struct gv_question *question,
                          const struct gv_task *task)
{
    struct gv_search *search = why->search;
    struct gv_history *history = &search->history;
    struct finding finding = {why, search, question, task, gv_history_thread(history, task)};
    if (!finding.thread || !gv_selection_has_task(question->selection, task))
        return;
    finding.housekeeping = is_housekeeping(why, question, task);
    bool named = gv_question_names_threads(question);
    struct gv_expectation expected = {.period = question->period,
                                      .insist = named,
                                      .periodic = named && expects_deadline(question)};
    struct gv_rhythm rhythm = gv_rests_mark(history, task, expected, search->now);
    if (question->for_budget)
        note_stall(why, question, task, rhythm.period);
    if (rhythm.period && wants(question, GV_DELAY_CYCLE))
        find_cycles(&finding, rhythm);
    if (!finding.housekeeping && wants(question, GV_DELAY_REQUEST))
        find_requests(&finding);
    if (wants(question, GV_DELAY_STALL))
        find_stalls(&finding, rhythm);
    if (question->selection->to == question->selection->from + 1 && !question->kinds)
        find_state(&finding);
}

static int by_name_and_time(const void *left, const void *right)
{
    const struct gv_candidate *a = left, *b = right;
    return (a->name == b->name ? 0 : strcmp(a->name, b->name))
               ?: GV_COMPARE(a->job.from, b->job.from) ?: GV_COMPARE(a->job.to, b->job.to);
}

/* What is usual does not depend on the time that was asked about. */
static void find_spans(struct gv_why *why, struct gv_question *question)
{
    struct gv_search *search = why->search;
    GV_SORT(&search->spans, by_name_and_time);
    const struct gv_candidate *spans = search->spans.items;
    for (size_t first = 0, end = 0; first < search->spans.count; first = end) {
        search->jobs.list.count = 0;
        for (; end < search->spans.count && spans[end].name == spans[first].name; end++)
            GV_PUSH(&search->jobs.list, spans[end].job);
        uint32_t usual = keep_usual(search, SPAN_RATIO);
        for (size_t i = first; i < end; i++) {
            struct gv_candidate found = spans[i];
            bool asked = found.question ? &why->questions[found.question - 1] == question
                                        : gv_question_asks_about_span(question, found.name);
            found.usual = usual;
            found.deadline = question->deadline;
            if (asked && is_selected(why, question, &found))
                tally(search, series_of(question, &found), &found);
        }
    }
}

/* When a wait is taken to begin, or 0 if it is none. */
static uint64_t start_of(struct gv_history *history, const struct gv_question *question,
                         const struct gv_wait *wait)
{
    const struct gv_thread_history *thread = gv_history_thread(history, wait->task);
    if (!thread || (!thread->has_yielded && !thread->timer_kind.function && !question->for_budget))
        return wait->from;
    const struct gv_sleep *sleep = gv_sleep_at(thread, wait->from);
    if (sleep && sleep->yielded && sleep->from == wait->from)
        return sleep->wakeup.time;
    uint64_t due = gv_latency_start(history, wait);
    return question->for_budget || (due && due + LEAST_STALL < wait->from) ? due : wait->from;
}

static void find_waits(struct gv_why *why, const struct gv_question *question)
{
    struct gv_search *search = why->search;
    GV_EACH (wait, &search->history.waits) {
        struct gv_candidate found = {
            .job = {.from = start_of(&search->history, question, wait),
                    .to = wait->to,
                    .ongoing = wait->unfinished},
            .task = wait->task,
            .kind = GV_DELAY_WAIT,
            .preempted = wait->preempted,
        };
        found.timed = found.job.from != wait->from;
        if (!found.job.from || found.job.from >= wait->to || !is_selected(why, question, &found))
            continue;
        found.housekeeping = is_housekeeping(why, question, wait->task);
        GV_PUSH(&search->candidates, found);
    }
}

/* Spans are paired here as on the board, so the one that fired begins at the same moment. */
static void mark_fired_span(struct gv_why *why, const Gv__Firing *firing)
{
    uint64_t from = GV_MAX(firing->from, why->model->start_time);
    GV_EACH (found, &why->search->candidates)
        found->triggered |= found->kind == GV_DELAY_SPAN && found->job.from == from;
}

/* The delay that fired the trigger comes first, even if no period shows it to be a cycle. */
static void find_trigger(struct gv_why *why, const struct gv_question *question)
{
    struct gv_search *search = why->search;
    const Gv__Firing *firing = gv_model_cause(why->model);
    if (!firing || !firing->limit_ns || firing->to <= why->searched || firing->from >= firing->to)
        return;
    if (firing->kind == GV__FIRING__KIND__SPAN) {
        mark_fired_span(why, firing);
        return;
    }
    struct gv_candidate fired = {
        .job = {.from = firing->from, .to = firing->to, .ongoing = firing->ongoing},
        .task = gv_firing_task(why->model, firing),
        .kind = firing->kind == GV__FIRING__KIND__WAIT ? GV_DELAY_WAIT : GV_DELAY_CYCLE,
        .triggered = true,
    };
    struct gv_candidate *around = NULL;
    GV_EACH (found, &search->candidates)
        if (found->task == fired.task && found->kind & (GV_DELAY_WAIT | GV_DELAY_CYCLE) &&
            found->kind >= (around ? around->kind : fired.kind) &&
            found->job.from <= firing->time && firing->time <= found->job.to)
            around = found;
    if (around)
        around->triggered = true;
    else if (fired.task && is_selected(why, question, &fired))
        GV_PUSH(&search->candidates, fired);
}

void gv_find_candidates(struct gv_why *why, struct gv_question *question)
{
    struct gv_search *search = why->search;
    search->candidates.count = search->usuals.count = 0;
    mark_housekeeping(&search->history);
    if (wants(question, GV_DELAY_CYCLE | GV_DELAY_REQUEST | GV_DELAY_STALL))
        for (size_t i = 0; i < why->model->tasks.all.count; i++)
            search_thread(why, question, why->model->tasks.all.items[i]);
    if (wants(question, GV_DELAY_SPAN))
        find_spans(why, question);
    if (wants(question, GV_DELAY_WAIT))
        find_waits(why, question);
    if (question->with_trigger)
        find_trigger(why, question);
}
