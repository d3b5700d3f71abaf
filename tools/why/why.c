#include "tools/why/why.h"

#include <xxhash.h>

#include "common/clock.h"
#include "common/memory.h"
#include "tools/model/signals.h"
#include "tools/why/latency.h"
#include "tools/why/search.h"

#define DEFAULT_BUDGET (64 * GV_MIB)
/* What explains a delay can come this long after it, as the poll of a cgroup does. */
#define AFTERMATH (300 * GV_MILLISECOND)
#define MOST_SPAN_NAMES 4096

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
    if (!name || span->end == GV_SPAN_END_LOST ||
        (!span->shared && span->task->birth > why->model->start_time))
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
    bool lacks_end = span->end == GV_SPAN_END_LOST || span->end == GV_SPAN_LEFT;
    for (size_t i = 0; !span->of_markers && i < why->question_count; i++) {
        struct gv_question *question = &why->questions[i];
        if (question->for_budget && gv_question_asks_about_span(question, span->name)) {
            question->probed = span->begin.type ?: span->finish.type;
            question->lacks_ends |= lacks_end && span->from < question->selection->to &&
                                    span->to >= question->selection->from;
        }
    }
    if (!span->task || gv_task_is_idle(span->task))
        return;
    struct gv_candidate found = {
        .job = {.from = span->from,
                .to = span->to,
                .ongoing = gv_span_is_unfinished(span),
                .died = span->end == GV_SPAN_THREAD_DIED,
                .unsure = !span->has_begin || lacks_end},
        .task = span->task,
        .ender = span->ender == span->task ? NULL : span->ender,
        .name = keep_name(search, span->name),
        .kind = GV_DELAY_SPAN,
        .began_before = span->began_before,
    };
    if (began_before_capture(why, span, found.name)) {
        found.job.from = why->model->start_time;
        found.began_before = true;
        found.job.unsure = false;
    }
    if (found.name) {
        GV_REMEMBER(&search->history, &search->spans, found);
        return;
    }
    /* Its name is not kept, so the questions are matched against that now. */
    found.name = "(other spans)";
    for (found.question = 1; found.question <= why->question_count; found.question++)
        if (gv_question_asks_about_span(&why->questions[found.question - 1], span->name))
            GV_REMEMBER(&search->history, &search->spans, found);
}

#define KEEP_LATER(vector, end, time)              \
    ({                                             \
        size_t kept_ = 0;                          \
        GV_EACH (item_, vector)                    \
            if (item_->end > (time))               \
                (vector)->items[kept_++] = *item_; \
        (vector)->count = kept_;                   \
    })

static void search_up_to(struct gv_why *why, uint64_t until)
{
    struct gv_search *search = why->search;
    struct gv_history *history = &search->history;
    search->until = until;
    history->search++;
    if (history->naming)
        gv_naming_settle(history->naming);
    for (size_t i = 0; i < why->question_count; i++) {
        gv_find_candidates(why, &why->questions[i]);
        gv_rank_candidates(why, &why->questions[i]);
    }
    if (why->latencies)
        gv_latency_table_update(why->latencies, history, why->searched, until);
    KEEP_LATER(&history->waits, to, until);
    KEEP_LATER(&search->spans, job.to, until);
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
    GV_RELEASE(&search->jobs.list);
    GV_RELEASE(&search->usuals);
    GV_RELEASE(&search->trail.passed);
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
    for (size_t i = 0; i < why->question_count; i++)
        gv_rank_finish(&why->questions[i]);
    why->lacks |= search->history.missed_futex_calls ? GV_LACKS_FUTEXES : 0;
}
