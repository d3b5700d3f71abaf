#include "tools/why/why.h"

#include <xxhash.h>

#include "common/clock.h"
#include "common/median.h"
#include "common/memory.h"
#include "protocol/name_match.h"
#include "tools/model/firings.h"
#include "tools/model/signals.h"
#include "tools/why/explain.h"
#include "tools/why/latency.h"
#include "tools/why/pace.h"

#define DEFAULT_BUDGET (64 * GV_MIB)
/* What explains a delay can come this long after it, as the poll of a cgroup does. */
#define AFTERMATH (300 * GV_MILLISECOND)
#define MOST_SPAN_NAMES 4096
#define FEW_PEERS 5

/* A delay that has been found, and may be worth explaining. */
struct candidate {
    uint64_t from;
    uint64_t to;
    const struct gv_task *task;
    const char *name;
    uint32_t series; /* of a cycle or a span */
    uint8_t kind;
    uint16_t question; /* if not 0, the only one that it is for, counted from 1 */
    bool preempted;
    bool timed;
    bool ongoing;
    bool died;
    bool began_before;
    bool unsure;
    bool triggered;
};

struct gv_search {
    struct gv_history history;
    struct gv_query *query;
    GV_VECTOR(struct candidate) spans;
    GV_VECTOR(const char *) span_names;
    struct gv_map begun; /* the spans' names and owners of which a begin was seen; see key_of */
    bool lost_markers;   /* so far */
    GV_VECTOR(struct candidate) candidates; /* of the question at hand */
    struct gv_pace pace;
    uint64_t now;
    uint64_t until; /* this search is for the delays that ended by then */
};

/* Returns NULL once there are too many names. */
static const char *keep_name(struct gv_search *search, const char *name)
{
    GV_EACH (known, &search->span_names)
        if (!strcmp(*known, name))
            return *known;
    if (search->span_names.count == MOST_SPAN_NAMES)
        return NULL;
    const char *kept = gv_arena_string(&search->history.arena, name);
    GV_PUSH(&search->span_names, kept);
    return kept;
}

static bool asks_about(const struct gv_question *question, const char *span)
{
    return (!question->kinds || question->kinds & GV_DELAY_SPAN) &&
           (!question->span || gv_text_matches(question->span, span));
}

/* `name` is a kept one. A shared span has no owner. */
static uint64_t key_of(const struct gv_span *span, const char *name)
{
    return XXH64(&name, sizeof(name), span->shared ? UINT64_MAX : span->task->index);
}

/*
 * Whether a span began before the capture. That is so for an end without a begin, if its owner is
 * older than the capture, has begun no such span in it, and can have lost no marker.
 */
static bool began_before_capture(struct gv_why *why, const struct gv_span *span, const char *name)
{
    struct gv_search *search = why->search;
    if (!name || (!span->shared && span->task->birth > why->model->start_time))
        return false;
    if (span->has_begin)
        gv_map_put(&search->begun, key_of(span, name), search);
    if (gv_map_get(&search->begun, key_of(span, name)) || search->lost_markers)
        return false;
    GV_EACH (gap, &why->model->gaps)
        if ((*gap)->from < span->to &&
            (gv_gap_hides_markers(*gap) || (*gap)->reason == GV__GAP__REASON__JOINED))
            return false;
    return span->to > why->model->start_time;
}

static void take_span(void *context, const struct gv_span *span)
{
    struct gv_why *why = context;
    struct gv_search *search = why->search;
    if (!span->task)
        return;
    struct candidate found = {
        .from = span->from,
        .to = span->to,
        .task = span->task,
        .name = keep_name(search, span->name),
        .kind = GV_DELAY_SPAN,
        .ongoing = gv_span_is_unfinished(span),
        .died = span->end == GV_SPAN_THREAD_DIED,
        .unsure = !span->has_begin || span->end == GV_SPAN_END_LOST,
    };
    if (began_before_capture(why, span, found.name)) {
        found.from = why->model->start_time;
        found.began_before = true;
        found.unsure = false;
    }
    if (found.name) {
        GV_REMEMBER(&search->history, &search->spans, found);
        return;
    }
    /* Its name is not kept, so the questions are matched against that now. */
    found.name = "(other spans)";
    for (found.question = 1; found.question <= why->question_count; found.question++)
        if (asks_about(&why->questions[found.question - 1], span->name))
            GV_REMEMBER(&search->history, &search->spans, found);
}

static bool names_threads(const struct gv_question *question)
{
    return question->selection->pids.count || question->selection->comms.count;
}

static bool wants(const struct gv_question *question, enum gv_delay_kind kind)
{
    return !question->kinds || question->kinds & kind;
}

static bool is_selected(struct gv_why *why, const struct gv_question *question,
                        const struct candidate *found)
{
    const struct gv_selection *selection = question->selection;
    if (found->to > why->search->until || found->to < selection->from ||
        found->from >= selection->to || !gv_selection_has_task(selection, found->task))
        return false;
    const struct gv_thread_history *thread = gv_history_thread(&why->search->history, found->task);
    if (!selection->cpus.words.count || !thread)
        return true;
    GV_EACH_WITHIN (stretch, &thread->stretches, found->from, found->to + 1)
        if (stretch->state == GV_THREAD_RUNNING && gv_cpuset_has(&selection->cpus, stretch->cpu))
            return true;
    return false;
}

static struct gv_delay_series *series_of(struct gv_question *question, struct candidate *found)
{
    const struct gv_task *task = found->kind == GV_DELAY_CYCLE ? found->task : NULL;
    size_t place = question->series.count;
    while (place && (question->series.items[place - 1].task != task ||
                     question->series.items[place - 1].name != found->name))
        place--;
    if (!place) {
        GV_PUSH(&question->series, (struct gv_delay_series){found->kind, task, found->name,
                                                            .deadline = question->deadline});
        place = question->series.count;
    }
    found->series = (uint32_t)place - 1;
    return &question->series.items[place - 1];
}

static void tally(struct gv_why *why, struct gv_delay_series *series, const struct candidate *found)
{
    uint64_t length = found->to - found->from;
    bool late = series->deadline && length > series->deadline;
    series->unsure += found->unsure;
    series->partial += found->began_before;
    *(found->unsure ? &series->maybe_missed : &series->missed) += late;
    if (found->unsure)
        return;
    if (found->ongoing)
        gv_histogram_add_unfinished(&series->lengths, length);
    else
        gv_histogram_add(&series->lengths, length);
    GV_PUSH(&why->search->candidates, *found);
}

/* Returns the time until the thread first ran, and notes whether a gap touches the cycle. */
static uint64_t look_into(const struct gv_thread_history *thread, struct candidate *cycle)
{
    uint64_t first_run = cycle->to;
    GV_EACH_WITHIN (stretch, &thread->stretches, cycle->from, cycle->to) {
        cycle->unsure |= stretch->gap != NULL;
        if (stretch->state == GV_THREAD_RUNNING)
            first_run = GV_MIN(first_run, GV_MAX(stretch->from, cycle->from));
    }
    return first_run - cycle->from;
}

static bool find_pace(struct gv_why *why, const struct gv_question *question,
                      const struct gv_task *task)
{
    struct gv_search *search = why->search;
    const struct gv_thread_history *thread = gv_history_thread(&search->history, task);
    if (thread)
        gv_pace_find(&search->pace, thread, task, question->period, names_threads(question),
                     search->now);
    return thread && search->pace.period;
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

static void find_cycles(struct gv_why *why, struct gv_question *question,
                        const struct gv_task *task)
{
    struct gv_search *search = why->search;
    if (!gv_selection_has_task(question->selection, task))
        return;
    bool periodic = find_pace(why, question, task);
    if (question->with_stalls)
        note_stall(why, question, task, periodic);
    if (!periodic)
        return;
    GV_EACH (cycle, &search->pace.cycles) {
        struct candidate found = {cycle->from,
                                  cycle->to,
                                  task,
                                  .kind = GV_DELAY_CYCLE,
                                  .ongoing = cycle->ongoing,
                                  .died = cycle->died,
                                  .unsure = cycle->unsure};
        if (cycle->to <= why->searched || !is_selected(why, question, &found))
            continue;
        struct gv_delay_series *series = series_of(question, &found);
        series->period = search->pace.period;
        series->deadline = question->deadline ?: series->period;
        uint64_t latency = look_into(gv_history_thread(&search->history, task), &found);
        if (!found.unsure)
            gv_histogram_add(&series->latencies, latency);
        tally(why, series, &found);
    }
}

static void find_spans(struct gv_why *why, struct gv_question *question)
{
    GV_EACH (span, &why->search->spans) {
        struct candidate found = *span;
        bool asked = span->question ? &why->questions[span->question - 1] == question
                                    : asks_about(question, span->name);
        if (asked && is_selected(why, question, &found))
            tally(why, series_of(question, &found), &found);
    }
}

static void find_waits(struct gv_why *why, const struct gv_question *question)
{
    struct gv_search *search = why->search;
    GV_EACH (wait, &search->history.waits) {
        uint64_t from = question->latencies ? gv_latency_start(&search->history, wait) : wait->from;
        struct candidate found = {.from = from,
                                  .to = wait->to,
                                  .task = wait->task,
                                  .kind = GV_DELAY_WAIT,
                                  .preempted = wait->preempted,
                                  .timed = from != wait->from,
                                  .ongoing = wait->unfinished};
        if (from && is_selected(why, question, &found))
            GV_PUSH(&search->candidates, found);
    }
}

/* The delay that fired the trigger comes first, even if no period shows it to be a cycle. */
static void find_trigger(struct gv_why *why, const struct gv_question *question)
{
    struct gv_search *search = why->search;
    const Gv__Firing *firing = gv_model_cause(why->model);
    if (!firing || !firing->limit_ns || firing->to <= why->searched || firing->from >= firing->to)
        return;
    struct candidate fired = {
        firing->from,
        firing->to,
        gv_firing_task(why->model, firing),
        .series = UINT32_MAX,
        .kind = firing->kind == GV__FIRING__KIND__WAIT ? GV_DELAY_WAIT : GV_DELAY_CYCLE,
        .ongoing = firing->ongoing,
        .triggered = true,
    };
    struct candidate *around = NULL;
    GV_EACH (found, &search->candidates)
        if (found->task == fired.task && found->kind != GV_DELAY_SPAN &&
            found->kind >= (around ? around->kind : fired.kind) && found->from <= firing->time &&
            firing->time <= found->to)
            around = found;
    if (around)
        around->triggered = true;
    else if (fired.task && is_selected(why, question, &fired))
        GV_PUSH(&search->candidates, fired);
}

static int by_length(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return GV_COMPARE(b->triggered, a->triggered)
               ?: GV_COMPARE(b->to - b->from, a->to - a->from)
                  ?: GV_COMPARE(b->kind, a->kind) ?: GV_COMPARE(a->from, b->from);
}

static const struct gv_delay_series *series_at(const struct gv_question *question,
                                               const struct candidate *found)
{
    return found->kind != GV_DELAY_WAIT && found->series < question->series.count
               ? &question->series.items[found->series]
               : NULL;
}

/* Among all of a board's threads, a cycle that is as long as ever is nobody's trouble. */
static bool is_ordinary(const struct gv_question *question, const struct candidate *found)
{
    const struct gv_delay_series *series = series_at(question, found);
    uint64_t length = found->to - found->from;
    return found->kind == GV_DELAY_CYCLE && series && !names_threads(question) &&
           length <= series->deadline &&
           length <= 2 * gv_histogram_percentile(&series->lengths, 500);
}

/* Whether most of it is part of a delay that is listed already. */
static bool is_told(struct gv_why *why, uint16_t number, const struct candidate *found)
{
    const struct gv_thread_history *thread = gv_history_thread(&why->search->history, found->task);
    uint64_t told = 0;
    if (!thread || found->kind == GV_DELAY_SPAN)
        return false;
    GV_EACH_WITHIN (stretch, &thread->stretches, found->from, found->to)
        if (stretch->told[1] == number ||
            (stretch->told[0] == number && found->kind == GV_DELAY_WAIT))
            told += GV_OVERLAP(stretch, found->from, found->to);
    return 2 * told > found->to - found->from;
}

static struct gv_peers choose_peers(const struct gv_search *search, const struct candidate *found)
{
    struct gv_peers peers = {.count = 0};
    size_t stride = search->candidates.count / 4096 + 1, alike = 0;
    for (int pass = 0; pass < 2 && found->kind != GV_DELAY_WAIT; pass++) {
        for (size_t i = 0, seen = 0; i < search->candidates.count; i += stride) {
            const struct candidate *other = &search->candidates.items[i];
            if (other == found || other->kind != found->kind || other->series != found->series)
                continue;
            alike += !pass;
            if (pass && seen++ % (alike / GV_MOST_PEERS + 1) == 0) {
                peers.all[peers.count].from = other->from;
                peers.all[peers.count++].to = other->to;
            }
        }
    }
    return peers;
}

static void add_peer(struct gv_peers *peers, const struct candidate *found, uint64_t from,
                     uint64_t to)
{
    if (from == found->from || peers->count == GV_MOST_PEERS)
        return;
    peers->all[peers->count].from = from;
    peers->all[peers->count++].to = to;
}

/* What is usual does not depend on the time that was asked about. */
static struct gv_peers unselected_peers(struct gv_why *why, const struct gv_question *question,
                                        const struct candidate *found)
{
    struct gv_search *search = why->search;
    struct gv_peers peers = {.count = 0};
    if (found->kind == GV_DELAY_CYCLE && find_pace(why, question, found->task)) {
        const struct gv_cycle *cycles = search->pace.cycles.items;
        size_t count = search->pace.cycles.count;
        for (size_t i = 0; i < count; i += count / GV_MOST_PEERS + 1)
            add_peer(&peers, found, cycles[i].from, cycles[i].to);
    }
    GV_EACH (span, &search->spans)
        if (found->kind == GV_DELAY_SPAN && span->name == found->name && !span->unsure)
            add_peer(&peers, found, span->from, span->to);
    return peers;
}

static uint64_t median_length(const struct gv_peers *peers)
{
    uint64_t lengths[GV_MOST_PEERS];
    for (size_t i = 0; i < peers->count; i++)
        lengths[i] = peers->all[i].to - peers->all[i].from;
    return peers->count > 1 ? gv_median(lengths, peers->count) : 0;
}

static struct gv_delay explain(struct gv_why *why, const struct gv_question *question,
                               uint16_t number, struct candidate *found)
{
    struct gv_search *search = why->search;
    const struct gv_delay_series *series = series_at(question, found);
    const struct gv_thread_history *thread = gv_history_thread(&search->history, found->task);
    struct gv_delay delay = {
        .kind = found->kind,
        .task = found->task,
        .from = found->from,
        .to = found->to,
        .name = found->name,
        .preempted = found->preempted,
        .timed = found->timed,
        .ongoing = found->ongoing,
        .died = found->died,
        .began_before = found->began_before,
        .triggered = found->triggered,
        .period = series ? series->period : 0,
        .deadline = series ? series->deadline : 0,
        .usual_ns = series ? gv_histogram_percentile(&series->lengths, 500) : 0,
    };
    if (found->kind == GV_DELAY_CYCLE && thread)
        delay.latency = look_into(thread, found);
    struct gv_peers peers = choose_peers(search, found);
    if (found->kind != GV_DELAY_WAIT && peers.count < FEW_PEERS) {
        peers = unselected_peers(why, question, found);
        delay.usual_ns = median_length(&peers);
    }
    gv_explain(&search->history, &delay, &peers, number);
    return delay;
}

/* Where a delay of this length goes in the list. */
static size_t rank_of(const struct gv_question *question, const struct candidate *found)
{
    size_t place = question->delays.count;
    for (; place; place--) {
        const struct gv_delay *above = &question->delays.items[place - 1];
        if (above->triggered ||
            (!found->triggered && gv_delay_length(above) >= found->to - found->from))
            break;
    }
    return place;
}

static void remove_delay(struct gv_question *question, size_t place)
{
    struct gv_delay *delay = &question->delays.items[place];
    gv_delay_clear(delay);
    memmove(delay, delay + 1, (--question->delays.count - place) * sizeof(*delay));
}

/* Returns whether its thread has room for one more at `rank`, after giving up a shorter one. */
static bool make_room(struct gv_question *question, const struct gv_task *task, size_t rank)
{
    size_t count = 0;
    for (size_t i = 0; question->limit_per_thread && i < question->delays.count; i++) {
        if (question->delays.items[i].task != task || ++count < question->limit_per_thread)
            continue;
        if (i >= rank)
            remove_delay(question, i);
        return i >= rank;
    }
    return true;
}

static void answer(struct gv_why *why, struct gv_question *question, uint16_t number)
{
    struct gv_search *search = why->search;
    search->candidates.count = 0;
    for (size_t i = 0; wants(question, GV_DELAY_CYCLE) && i < search->history.threads.count; i++)
        find_cycles(why, question, why->model->tasks.all.items[i]);
    if (wants(question, GV_DELAY_SPAN))
        find_spans(why, question);
    if (wants(question, GV_DELAY_WAIT))
        find_waits(why, question);
    if (question->with_trigger)
        find_trigger(why, question);
    GV_SORT(&search->candidates, by_length);
    GV_EACH (found, &search->candidates) {
        size_t rank = rank_of(question, found);
        if (rank >= question->limit || found->to == found->from)
            break;
        if (!found->triggered && (is_ordinary(question, found) || is_told(why, number, found)))
            continue;
        if (!make_room(question, found->task, rank))
            continue;
        if (question->delays.count == question->limit)
            remove_delay(question, question->limit - 1);
        GV_RESERVE(&question->delays, question->delays.count + 1);
        struct gv_delay *place = &question->delays.items[rank];
        memmove(place + 1, place, (question->delays.count++ - rank) * sizeof(*place));
        *place = explain(why, question, number, found);
    }
}

#define KEEP_LATER(vector, time)                   \
    ({                                             \
        size_t kept_ = 0;                          \
        GV_EACH (item_, vector)                    \
            if (item_->to > (time))                \
                (vector)->items[kept_++] = *item_; \
        (vector)->count = kept_;                   \
    })

static void search_up_to(struct gv_why *why, uint64_t until)
{
    struct gv_search *search = why->search;
    struct gv_history *history = &search->history;
    search->until = until;
    if (history->naming)
        gv_naming_settle(history->naming);
    for (size_t i = 0; i < why->question_count; i++)
        answer(why, &why->questions[i], (uint16_t)(i + 1));
    if (why->latencies)
        gv_latency_table_update(why->latencies, history, why->searched, until);
    KEEP_LATER(&history->waits, until);
    KEEP_LATER(&search->spans, until);
    why->searched = until;
}

static unsigned find_lacks(const struct gv_model *model, const struct gv_history *history)
{
    static const struct {
        enum gv_lack lack;
        enum gv_role role;
    } needs[] = {
        {GV_LACKS_INTERRUPTS, GV_ROLE_SOFTIRQ_ENTRY},
        {GV_LACKS_FUTEXES, GV_ROLE_FUTEX_ENTRY},
        {GV_LACKS_POWER, GV_ROLE_CPU_IDLE},
    };
    unsigned lacks = GV_LACKS_STACKS | GV_LACKS_SAMPLES | GV_LACKS_CGROUPS, has = 0;
    for (size_t i = 0; i < GV_LENGTH(needs); i++)
        lacks |= gv_model_role(model, needs[i].role) ? 0 : needs[i].lack;
    GV_EACH (type, &model->types)
        has |=
            (type->drives_sampling ? GV_LACKS_SAMPLES : 0) |
            (gv_type_is_throttle(type) ? GV_LACKS_CGROUPS : 0) |
            (type->role == GV_ROLE_SWITCH && gv_event_type_has_stacks(type) ? GV_LACKS_STACKS : 0);
    lacks |= (gv_model_has_switches(model) ? 0 : GV_LACKS_SWITCHES) |
             (gv_model_has_wakeups(model) ? 0 : GV_LACKS_WAKEUPS);
    return (lacks & ~has) | (history->has_timers ? 0 : GV_LACKS_TIMERS);
}

/* Once the history is full, the delays in it are searched, and its older half is forgotten. */
static void before_event(void *context, const struct gv_event *event)
{
    struct gv_why *why = context;
    struct gv_search *search = why->search;
    struct gv_history *history = &search->history;
    struct gv_marker marker;
    search->lost_markers |= gv_event_marker(event, &marker) && marker.kind == GV_MARKER_LOST;
    if (history->size <= why->budget || event->time <= history->since)
        return;
    uint64_t held = event->time - history->since;
    search->now = event->time;
    gv_query_flush(search->query, event->time);
    search_up_to(why, event->time - GV_MIN(AFTERMATH, held / 8));
    gv_history_trim(history, history->since + held / 2);
}

void gv_why_init(struct gv_why *why, struct gv_query *query, struct gv_naming *naming,
                 struct gv_question *questions, size_t question_count)
{
    *why = (struct gv_why){query->model, questions, question_count, .budget = DEFAULT_BUDGET,
                           .search = GV_NEW(struct gv_search)};
    why->search->query = query;
    gv_history_init(&why->search->history, query, naming);
    gv_query_subscribe(query,
                       &(struct gv_handlers){.before_event = before_event, .span = take_span}, why);
    why->lacks = find_lacks(query->model, &why->search->history);
}

void gv_why_clear(struct gv_why *why)
{
    for (size_t i = 0; i < why->question_count; i++) {
        struct gv_question *question = &why->questions[i];
        GV_EACH (delay, &question->delays)
            gv_delay_clear(delay);
        GV_EACH (series, &question->series) {
            gv_histogram_clear(&series->lengths);
            gv_histogram_clear(&series->latencies);
        }
        GV_RELEASE(&question->delays);
        GV_RELEASE(&question->series);
        GV_RELEASE(&question->stalls);
    }
    GV_AUTO(free) struct gv_search *search = GV_TAKE(why->search);
    if (!search)
        return;
    gv_history_clear(&search->history);
    gv_pace_clear(&search->pace);
    GV_RELEASE(&search->spans);
    GV_RELEASE(&search->span_names);
    gv_map_clear(&search->begun);
    GV_RELEASE(&search->candidates);
}

void gv_why_finish(struct gv_why *why)
{
    struct gv_search *search = why->search;
    search->now = search->query->horizon;
    search_up_to(why, UINT64_MAX);
}
