/*
 * Decides which delays stand out as faults, and puts the list in order. A delay that looks like one
 * is explained first, and is notable if enough of its time has a cause that is to blame.
 */
#include "common/clock.h"
#include "tools/why/search.h"

enum {
    LEAST_KEPT = 64, /* faults, so that those which recur later in the capture are counted */
    MOST_ANCESTORS = 64,
    /* Once so many of a thread's longest delays were no faults, its shorter ones are none. */
    MOST_DISMISSALS = 3,
    /* Explaining stops once it has taken this many steps, and so many more for each candidate. */
    LEAST_STEPS = 1000000,
    STEPS_EACH = 2,

    /* What multiplies a delay's time to give its score. */
    SCOPE_WEIGHT = 8,
    REAL_TIME_WEIGHT = 4,
    SPAN_WEIGHT = 4,
    /* Time whose cause is in doubt counts for one part in this many. So does each recurrence. */
    DOUBT = 4,
};

static const struct {
    uint64_t real_time; /* the least time beyond the usual for which such a thread's is notable */
    uint64_t other;
    double weight;
} bars[] = {
    [GV_NO_EVIDENCE] = {UINT64_MAX, UINT64_MAX, 1},
    [GV_EVIDENCE_LONG] = {10 * GV_MILLISECOND, 50 * GV_MILLISECOND, 1},
    [GV_EVIDENCE_UNUSUAL] = {10 * GV_MILLISECOND, 25 * GV_MILLISECOND, 2},
    [GV_EVIDENCE_MISSED] = {2 * GV_MILLISECOND, 10 * GV_MILLISECOND, 4},
};

struct ranking {
    struct gv_search *search;
    struct gv_history *history;
    struct gv_question *question;
    uint16_t number; /* the question's, counted from 1 */
};

static bool is_real_time(const struct ranking *ranking, const struct gv_candidate *found)
{
    return gv_history_priority(ranking->history, found->task, found->job.from) <
           GV_FIRST_NORMAL_PRIORITY;
}

/* Under a cgroup's scope, only the threads in it have stacks. */
static bool is_in_scope(const struct ranking *ranking, const struct gv_task *task)
{
    const struct gv_model *model = ranking->history->model;
    const struct gv_process *process = task->process;
    for (int i = 0; process && i < MOST_ANCESTORS; i++, process = process->parent) {
        if (process->pid == model->summary->command_pid)
            return true;
        for (size_t pid = 0; pid < model->attrs->n_pids; pid++)
            if (process->pid == model->attrs->pids[pid])
                return true;
    }
    const struct gv_thread_history *thread = gv_history_thread(ranking->history, task);
    return *model->attrs->cgroup && thread && thread->sleeps.count &&
           gv_history_site(ranking->history, GV_LAST(&thread->sleeps).stack).place;
}

/* How much a user cares. Among threads that were named, no more for one than for another. */
static double weight_of(const struct ranking *ranking, const struct gv_candidate *found)
{
    if (ranking->question->for_budget || gv_question_names_threads(ranking->question))
        return 1;
    return (is_in_scope(ranking, found->task) ? SCOPE_WEIGHT : 1) *
           (found->kind == GV_DELAY_SPAN   ? SPAN_WEIGHT
            : is_real_time(ranking, found) ? REAL_TIME_WEIGHT
                                           : 1);
}

static uint64_t usual_length(const struct ranking *ranking, const struct gv_candidate *found)
{
    const struct gv_usual *usual = gv_usual_for(ranking->search, found);
    return usual ? usual->median : 0;
}

static uint64_t bar_of(const struct ranking *ranking, const struct gv_candidate *found)
{
    /* Whoever marks a span cares about it as much as about a deadline. */
    uint8_t evidence =
        found->kind == GV_DELAY_SPAN && found->evidence ? GV_EVIDENCE_MISSED : found->evidence;
    return is_real_time(ranking, found) ? bars[evidence].real_time : bars[evidence].other;
}

/* A deadline that the user gave needs no more evidence than that it was missed. */
static bool broke_given_deadline(const struct ranking *ranking, const struct gv_candidate *found)
{
    return (ranking->question->deadline || ranking->question->period) && found->deadline &&
           gv_candidate_length(found) > found->deadline;
}

/* A periodic thread may be meant to wait for another in each cycle. Its cycles are judged instead.
 */
static bool lies_in_cycle(const struct ranking *ranking, const struct gv_candidate *found)
{
    const struct gv_thread_history *thread = gv_history_thread(ranking->history, found->task);
    return thread && thread->firm_period > gv_candidate_length(found);
}

static enum gv_evidence_of_fault evidence_of(const struct ranking *ranking,
                                             const struct gv_candidate *found)
{
    const struct gv_usual *usual = gv_usual_for(ranking->search, found);
    uint64_t length = gv_candidate_length(found);
    if (found->housekeeping || found->routine || found->kind == GV_DELAY_STATE ||
        ranking->question->for_budget)
        return GV_NO_EVIDENCE;
    if (found->kind & (GV_DELAY_WAIT | GV_DELAY_STALL))
        return lies_in_cycle(ranking, found) ? GV_NO_EVIDENCE : GV_EVIDENCE_LONG;
    if (found->deadline && length > found->deadline)
        return GV_EVIDENCE_MISSED;
    return usual && usual->unusual && !usual->bimodal && length >= usual->unusual &&
                   (found->kind != GV_DELAY_CYCLE || found->deadline)
               ? GV_EVIDENCE_UNUSUAL
               : GV_NO_EVIDENCE;
}

static void appraise(const struct ranking *ranking, struct gv_candidate *found)
{
    uint64_t length = gv_candidate_length(found);
    found->evidence = evidence_of(ranking, found);
    if (found->evidence && !broke_given_deadline(ranking, found) &&
        length - GV_MIN(length, usual_length(ranking, found)) < bar_of(ranking, found))
        found->evidence = GV_NO_EVIDENCE;
    found->score = (double)length * weight_of(ranking, found) * bars[found->evidence].weight;
}

/* The kernel's own chores, which land on whatever runs when a virtual CPU stands still. */
static bool is_chore(const struct gv_cause *cause)
{
    static const char *const threads[] = {"ksoftirqd/", "ktimers/", "kworker/", "migration/",
                                          "rcu"};
    static const char *const interrupts[] = {"IPI", "TIMER", "HRTIMER", "SCHED", "RCU"};
    bool chore = cause->kind == GV_CAUSE_IRQ && cause->name && strstr(cause->name, "timer");
    for (size_t i = 0; cause->kind == GV_CAUSE_IRQ && cause->name && i < GV_LENGTH(interrupts); i++)
        chore |= !strcmp(cause->name, interrupts[i]);
    for (size_t i = 0; cause->task && cause->task->kernel && i < GV_LENGTH(threads); i++)
        chore |= !strncmp(gv_task_comm(cause->task, UINT64_MAX), threads[i], strlen(threads[i]));
    return chore && !cause->blocker;
}

/* How much of a cause's time is no sign of a fault. */
static uint64_t excused_part(const struct ranking *ranking, const struct gv_candidate *found,
                             const struct gv_cause *cause)
{
    if (cause->detail == GV_DETAIL_GAP || cause->detail == GV_DETAIL_UNSEEN ||
        cause->detail == GV_DETAIL_TIMER_SLACK ||
        (gv_history_is_recorder(ranking->history, cause->task) &&
         !gv_history_is_recorder(ranking->history, found->task)))
        return cause->ns;
    /* A virtual CPU stands still now and then. Only a long stop with no cause stands out. */
    if (cause->detail == GV_DETAIL_TIMER_LATE || cause->detail == GV_DETAIL_CPU_STAYED_IDLE)
        return cause->ns - cause->ns / DOUBT;
    return 0;
}

static void judge(const struct ranking *ranking, const struct gv_candidate *found,
                  struct gv_delay *delay)
{
    const struct gv_trail *trail = &ranking->search->trail;
    uint64_t length = gv_delay_length(delay);
    uint64_t excused = found->evidence == GV_EVIDENCE_LONG ? trail->shared_ns
                       : found->evidence == GV_EVIDENCE_UNUSUAL
                           ? (trail->shared_ns + trail->shared_with_kin_ns) / 2
                           : 0;
    uint64_t chores = 0, usual = delay->usual_ns;
    GV_EACH (cause, &delay->causes) {
        uint64_t part = excused_part(ranking, found, cause);
        excused += part;
        chores += !part && is_chore(cause) ? cause->ns - cause->ns / DOUBT : 0;
    }
    uint64_t left = length - GV_MIN(length, excused), clear = left - GV_MIN(left, chores);
    uint64_t blamed = found->evidence == GV_EVIDENCE_MISSED ? left : clear;
    delay->notable = found->triggered || broke_given_deadline(ranking, found) ||
                     (found->evidence && blamed >= 2 * usual && DOUBT * blamed >= length &&
                      blamed - usual >= bar_of(ranking, found));
    delay->score = weight_of(ranking, found) *
                   (delay->notable ? (double)clear * bars[found->evidence].weight : (double)length);
    delay->worst_score = delay->score;
}

static struct gv_delay explain(const struct ranking *ranking, const struct gv_candidate *found)
{
    struct gv_search *search = ranking->search;
    struct gv_delay delay = {
        .kind = found->kind,
        .task = found->task,
        .ender = found->ender,
        .from = found->job.from,
        .to = found->job.to,
        .name = found->name,
        .preempted = found->preempted,
        .timed = found->timed,
        .ongoing = found->job.ongoing,
        .died = found->job.died,
        .began_before = found->began_before,
        .triggered = found->triggered,
        .period = found->period,
        .deadline = found->deadline,
        .usual_ns = usual_length(ranking, found),
        .housekeeping = found->housekeeping,
        .count = 1,
        .total_ns = gv_candidate_length(found),
    };
    gv_explain(ranking->history, &delay, gv_usual_for(search, found), search->now, &search->trail);
    judge(ranking, found, &delay);
    return delay;
}

/* Marks the stretches of the delay that was explained last. */
static void mark_listed(const struct ranking *ranking, const struct gv_delay *delay)
{
    uint8_t own = delay->kind == GV_DELAY_SPAN ? GV_LISTED_IN_SPAN : GV_LISTED_IN_DELAY;
    GV_EACH (passed, &ranking->search->trail.passed) {
        struct gv_stretch *stretch = passed->stretch;
        if (stretch->listed_for != ranking->number)
            stretch->listed_as = 0;
        stretch->listed_for = ranking->number;
        stretch->listed_as |= passed->in_chain ? GV_LISTED_IN_CHAIN : own;
    }
}

/* Whether most of it is part of a delay that is listed already. A span and a cycle both may be. */
static bool is_listed(const struct ranking *ranking, const struct gv_candidate *found)
{
    const struct gv_thread_history *thread = gv_history_thread(ranking->history, found->task);
    if (!thread || found->kind == GV_DELAY_SPAN || found->triggered)
        return false;
    uint8_t hiding = found->kind == GV_DELAY_CYCLE   ? (uint8_t)~GV_LISTED_IN_SPAN
                     : found->kind == GV_DELAY_STATE ? (uint8_t)~GV_LISTED_IN_CHAIN
                                                     : UINT8_MAX;
    uint64_t listed = 0;
    GV_EACH_WITHIN (stretch, &thread->stretches, found->job.from, found->job.to)
        if (stretch->listed_for == ranking->number && stretch->listed_as & hiding)
            listed += GV_OVERLAP(stretch, found->job.from, found->job.to);
    return 2 * listed > gv_candidate_length(found);
}

/* Less is nearer the top. */
static int tier_of(bool triggered, bool notable, bool housekeeping, enum gv_delay_kind kind)
{
    return triggered ? 0 : notable ? 1 : 2 + 2 * housekeeping + (kind == GV_DELAY_STATE);
}

static size_t place_for(const struct gv_question *question, int tier, double score)
{
    size_t place = question->delays.count;
    for (; place; place--) {
        const struct gv_delay *above = &question->delays.items[place - 1];
        int its = tier_of(above->triggered, above->notable, above->housekeeping, above->kind);
        if (its < tier || (its == tier && above->score >= score))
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

/* It takes the delay over. */
static void insert(struct gv_question *question, const struct gv_delay *delay)
{
    size_t place = place_for(
        question, tier_of(delay->triggered, delay->notable, delay->housekeeping, delay->kind),
        delay->score);
    GV_RESERVE(&question->delays, question->delays.count + 1);
    struct gv_delay *item = &question->delays.items[place];
    memmove(item + 1, item, (question->delays.count++ - place) * sizeof(*item));
    *item = *delay;
    const struct gv_delay *last = &GV_LAST(&question->delays);
    if (question->delays.count <= GV_MAX(question->limit, last->notable ? LEAST_KEPT : 0))
        return;
    question->more_notable += last->notable;
    remove_delay(question, question->delays.count - 1);
}

static bool have_one_name(const struct gv_task *a, const struct gv_task *b)
{
    return a == b || (a && b && !strcmp(gv_task_comm(a, UINT64_MAX), gv_task_comm(b, UINT64_MAX)));
}

static bool have_one_cause(const struct gv_delay *a, const struct gv_delay *b)
{
    const struct gv_cause *x = a->causes.items, *y = b->causes.items;
    return (a->kind == GV_DELAY_SPAN) == (b->kind == GV_DELAY_SPAN) && a->name == b->name &&
           x->kind == y->kind && x->blocker == y->blocker && x->name == y->name &&
           have_one_name(x->task, y->task);
}

/* For one thread, or for a program that is run again and again. */
static bool recurs(const struct gv_delay *known, const struct gv_delay *fault)
{
    return (known->task == fault->task || (known->task->process != fault->task->process &&
                                           have_one_name(known->task, fault->task))) &&
           have_one_cause(known, fault);
}

/* One hog or one stop delays many threads of a process. */
static bool coincides(const struct gv_delay *known, const struct gv_delay *fault)
{
    return known->task != fault->task && known->task->process == fault->task->process &&
           have_one_cause(known, fault);
}

/* Whether `outer` is mostly a wait for the thread of `inner`, and so tells the same and more. */
static bool contains(const struct gv_delay *outer, const struct gv_delay *inner)
{
    uint64_t from = GV_MAX(outer->from, inner->from), to = GV_MIN(outer->to, inner->to);
    for (const struct gv_hop *hop = outer->causes.items->chain; hop; hop = hop->before)
        if (hop->waker_task == inner->task && to > from && inner->kind != GV_DELAY_SPAN)
            return 2 * (to - from) > gv_delay_length(inner) && 4 * outer->score > inner->score;
    return false;
}

/* Makes one entry of two, which shows the worse. It takes `known` over. */
static void merge(struct gv_delay *fault, struct gv_delay *known, bool again)
{
    if (known->triggered || (!fault->triggered && known->worst_score >= fault->worst_score)) {
        struct gv_delay worse = *known;
        *known = *fault;
        *fault = worse;
    }
    fault->other_threads |= !again || known->other_threads;
    if (again) {
        fault->count += known->count;
        fault->total_ns += known->total_ns;
        fault->score += known->worst_score / DOUBT + (known->score - known->worst_score);
    } else if (known->count > fault->count) {
        fault->count = known->count;
        fault->total_ns = known->total_ns;
    }
}

static void add_fault(struct gv_question *question, struct gv_delay *fault)
{
    bool merged = false;
    for (size_t i = question->limit == SIZE_MAX ? 0 : question->delays.count; i--;) {
        struct gv_delay *known = &question->delays.items[i];
        if (!known->notable)
            continue;
        bool again = recurs(known, fault);
        if (!merged &&
            (again || (!gv_question_names_threads(question) && coincides(known, fault)))) {
            merge(fault, known, again);
            merged = true;
        } else if (!known->triggered && known->count == 1 && contains(fault, known)) {
            fault->score = GV_MAX(fault->score, known->score);
        } else {
            continue;
        }
        remove_delay(question, i);
    }
    insert(question, fault);
}

/* Returns whether its thread has room for one more at `place`, after giving up a lesser one. */
static bool make_room(struct gv_question *question, const struct gv_task *task, size_t place)
{
    size_t count = 0;
    for (size_t i = 0; question->limit_per_thread && i < question->delays.count; i++) {
        if (question->delays.items[i].task != task || ++count < question->limit_per_thread)
            continue;
        if (i >= place)
            remove_delay(question, i);
        return i >= place;
    }
    return true;
}

static int by_promise(const void *left, const void *right)
{
    const struct gv_candidate *a = left, *b = right;
    return GV_COMPARE(tier_of(a->triggered, a->evidence, a->housekeeping, a->kind),
                      tier_of(b->triggered, b->evidence, b->housekeeping, b->kind))
               ?: GV_COMPARE(b->score, a->score)
                  ?: GV_COMPARE(b->kind == GV_DELAY_CYCLE, a->kind == GV_DELAY_CYCLE)
                     ?: GV_COMPARE(b->kind, a->kind)
                        ?: GV_COMPARE(a->job.from, b->job.from)
                           ?: GV_COMPARE(a->task->index, b->task->index);
}

/* Among all of a board's threads, a cycle that is as long as ever is nobody's trouble. */
static bool is_ordinary(const struct ranking *ranking, const struct gv_candidate *found)
{
    uint64_t length = gv_candidate_length(found);
    return found->kind == GV_DELAY_CYCLE && !gv_question_names_threads(ranking->question) &&
           ((found->housekeeping && !ranking->question->kinds) ||
            (length <= (found->deadline ?: found->period) &&
             length <= 2 * usual_length(ranking, found)));
}

static void list_faults(const struct ranking *ranking, struct gv_candidate *suspects, size_t count)
{
    struct gv_search *search = ranking->search;
    size_t steps = 0, most_steps = LEAST_STEPS + STEPS_EACH * search->candidates.count;
    GV_VECTOR(uint8_t) dismissed = {0};
    GV_EXTEND(&dismissed, ranking->history->model->tasks.all.count);
    for (struct gv_candidate *found = suspects; found < suspects + count; found++) {
        uint8_t *dismissals = &dismissed.items[found->task->index];
        if (is_listed(ranking, found)) {
            found->settled = true;
        } else if (*dismissals == MOST_DISMISSALS && found->evidence != GV_EVIDENCE_MISSED) {
            found->settled = false;
        } else if (steps < most_steps) {
            struct gv_delay delay = explain(ranking, found);
            steps += search->trail.steps;
            if ((found->settled = delay.notable)) {
                mark_listed(ranking, &delay);
                add_fault(ranking->question, &delay);
            } else {
                *dismissals += found->evidence != GV_EVIDENCE_MISSED;
                gv_delay_clear(&delay);
            }
        } else {
            ranking->question->unexamined++;
        }
        found->evidence = GV_NO_EVIDENCE;
        found->score = (double)gv_candidate_length(found) * weight_of(ranking, found);
    }
    GV_RELEASE(&dismissed);
}

static void swap(struct gv_candidate *a, struct gv_candidate *b)
{
    struct gv_candidate held = *a;
    *a = *b;
    *b = held;
}

/* The candidates are a heap with the most promising on top. Few are ever taken from it. */
static void sift_down(struct gv_candidate *heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && by_promise(&heap[child + 1], &heap[child]) < 0;
        if (by_promise(&heap[child], &heap[at]) >= 0)
            return;
        swap(&heap[child], &heap[at]);
    }
}

static void list_others(const struct ranking *ranking)
{
    struct gv_question *question = ranking->question;
    struct gv_candidate *heap = ranking->search->candidates.items;
    size_t count = ranking->search->candidates.count;
    for (size_t at = count / 2; at--;)
        sift_down(heap, count, at);
    while (count) {
        swap(heap, &heap[--count]);
        sift_down(heap, count, 0);
        const struct gv_candidate *found = &heap[count];
        if (found->settled || !gv_candidate_length(found))
            continue;
        size_t place = place_for(question, tier_of(false, false, found->housekeeping, found->kind),
                                 found->score);
        if (place >= question->limit)
            return;
        if (is_ordinary(ranking, found) || is_listed(ranking, found) ||
            !make_room(question, found->task, place))
            continue;
        struct gv_delay delay = explain(ranking, found);
        mark_listed(ranking, &delay);
        insert(question, &delay);
    }
}

void gv_rank_candidates(struct gv_why *why, struct gv_question *question)
{
    struct gv_search *search = why->search;
    struct ranking ranking = {search, &search->history, question,
                              (uint16_t)(question - why->questions + 1)};
    size_t suspects = 0;
    if (!question->limit || !search->candidates.count)
        return;
    GV_EACH (found, &search->candidates) {
        appraise(&ranking, found);
        if (found->evidence || found->triggered)
            swap(found, &search->candidates.items[suspects++]);
    }
    qsort(search->candidates.items, suspects, sizeof(struct gv_candidate), by_promise);
    list_faults(&ranking, search->candidates.items, suspects);
    list_others(&ranking);
}

void gv_rank_finish(struct gv_question *question)
{
    while (question->delays.count > question->limit) {
        question->more_notable += GV_LAST(&question->delays).notable;
        remove_delay(question, question->delays.count - 1);
    }
}
