#include "tools/formats/why_json.h"

#include "tools/formats/profile_json.h"
#include "tools/formats/why_text.h"

#define U64 gv_json_u64

static json_t *number_or_null(uint64_t number)
{
    return number ? U64(number) : json_null();
}

static json_t *thread(const struct gv_task *task, uint64_t time)
{
    return gv_json_task(task, task ? gv_task_comm(task, time) : "");
}

static json_t *thread_or_null(const struct gv_task *task, uint64_t time)
{
    return task ? thread(task, time) : json_null();
}

static json_t *born(const struct gv_task *task, uint64_t time)
{
    return task ? gv_json_born_task(task, gv_task_comm(task, time)) : json_null();
}

static json_t *priority(int value)
{
    return value == GV_NO_PRIORITY ? json_null() : json_integer(value);
}

static json_t *stack(struct gv_naming *naming, const struct gv_stack *frames)
{
    return naming && frames ? gv_json_stack(naming, frames) : json_null();
}

static json_t *take_text(struct gv_buffer *text)
{
    json_t *value = gv_json_bytes(text->data, text->size);
    gv_buffer_clear(text);
    return value;
}

static json_t *futex(const struct gv_hop *hop)
{
    if (!hop || !hop->futex)
        return json_null();
    return json_pack("{s:o,s:o,s:b,s:b}", "address", gv_json_hex(hop->futex), "symbol",
                     gv_json_text(hop->futex_name), "mutex", gv_blocker_is_lock(hop->blocker),
                     "inherits", hop->inherits);
}

static json_t *chain(const struct gv_hop *last, uint64_t time, struct gv_naming *naming)
{
    static const char *const wakers[] = {
        [GV_WAKER_UNSEEN] = "unseen",   [GV_WAKER_THREAD] = "thread",
        [GV_WAKER_TIMER] = "timer",     [GV_WAKER_IRQ] = "irq",
        [GV_WAKER_SOFTIRQ] = "softirq", [GV_WAKER_NONE_YET] = "nobody",
        [GV_WAKER_CREATOR] = "creator",
    };
    json_t *hops = json_array();
    for (const struct gv_hop *hop = last; hop; hop = hop->before) {
        json_t *more = json_pack("{s:o,s:b,s:o,s:s,s:o,s:o,s:o}", "priority",
                                 priority(hop->priority), "uninterruptible", hop->uninterruptible,
                                 "futex", futex(hop), "woken_by", wakers[hop->waker], "waker",
                                 thread_or_null(hop->waker_task, time), "interrupt",
                                 gv_json_text(hop->interrupt), "stack", stack(naming, hop->stack));
        json_array_insert_new(hops, 0, gv_json_merge(thread(hop->task, time), more));
    }
    return hops;
}

static json_t *cause_json(const struct gv_delay *delay, const struct gv_cause *cause,
                          struct gv_naming *naming)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer sentences = {0};
    struct gv_buffer text = {0};
    json_t *lines = json_array();
    gv_cause_describe(delay, cause, &sentences);
    GV_EACH_LINE (line, &sentences) {
        gv_buffer_printf(&text, "%s%s", text.size ? " " : "", line);
        gv_json_append(lines, gv_json_text(line));
    }
    const char *function = cause->stack ? cause->stack->frames[0].location->function->name : NULL;
    json_t *first =
        json_pack("{s:s,s:o,s:o,s:o,s:o,s:o,s:o}", "kind", gv_cause_kind_name(cause->kind),
                  "reason", gv_json_text(gv_cause_reason(cause)), "ns", U64(cause->ns), "text",
                  take_text(&text), "lines", lines, "cure", gv_json_text(gv_cause_cure(cause)),
                  "threads", U64(cause->others + 1ULL));
    json_t *rest = json_pack(
        "{s:b,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "inferred", cause->inferred,
        "priority", priority(cause->priority), "cpu", gv_json_cpu(cause->cpu), "function",
        gv_json_text(function), "name", gv_json_text(cause->name), "usual_ns",
        cause->has_usual ? U64(cause->usual_ns) : json_null(), "idle_cpu",
        gv_json_cpu(cause->idle_ns ? cause->idle_cpu : GV_NO_CPU), "idle_ns", U64(cause->idle_ns),
        "lock", futex(cause->lock), "thread", thread_or_null(cause->thread, delay->to), "chain",
        chain(cause->chain, delay->to, naming), "stack", stack(naming, gv_cause_stack(cause)));
    return gv_json_merge(gv_json_merge(first, thread(cause->task, delay->to)), rest);
}

static json_t *legs(const struct gv_delay *delay)
{
    static const char *const states[] = {"unknown", "running", "runnable", "sleeping",
                                         "uninterruptible"};
    json_t *list = json_array();
    GV_EACH (leg, &delay->legs)
        list = gv_json_append(
            list, gv_json_merge(born(leg->task, delay->to),
                                json_pack("{s:o,s:o,s:s,s:s,s:o,s:i,s:o,s:o}", "from",
                                          U64(leg->from), "to", U64(leg->to), "state",
                                          states[leg->state], "kind", gv_cause_kind_name(leg->kind),
                                          "cpu", gv_json_cpu(leg->cpu), "depth", (int)leg->depth,
                                          "holder", born(leg->holder, delay->to), "waker",
                                          born(leg->waker, delay->to))));
    return list;
}

json_t *gv_json_delay(const struct gv_delay *delay, struct gv_naming *naming, bool with_legs)
{
    struct gv_buffer text = {0};
    gv_delay_describe(delay, &text);
    json_t *causes = json_array();
    GV_EACH (cause, &delay->causes)
        causes = gv_json_append(causes, cause_json(delay, cause, naming));
    bool cycle = delay->kind == GV_DELAY_CYCLE;
    json_t *object = gv_json_merge(
        born(delay->task, delay->to),
        json_pack("{s:s,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:b,s:b,s:b,s:b,s:b,s:b,s:o}",
                  "kind", gv_delay_kind_name(delay->kind), "from", U64(delay->from), "to",
                  U64(delay->to), "waited_ns", U64(gv_delay_length(delay)), "text",
                  take_text(&text), "name", gv_json_text(delay->name), "priority",
                  priority(delay->priority), "period_ns", number_or_null(delay->period),
                  "deadline_ns", number_or_null(delay->deadline), "latency_ns",
                  cycle ? U64(delay->latency) : json_null(), "usual_ns",
                  number_or_null(delay->usual_ns), "missed", gv_delay_missed(delay), "preempted",
                  delay->preempted, "ongoing", delay->ongoing, "died", delay->died, "began_before",
                  delay->began_before, "triggered", delay->triggered, "causes", causes));
    bool timed = delay->has_timer_latency;
    gv_json_merge(object,
                  json_pack("{s:b,s:o,s:o,s:o,s:o}", "notable", delay->notable, "count",
                            U64(delay->count), "total_ns", U64(delay->total_ns), "irq_latency_ns",
                            timed ? U64(delay->irq_latency) : json_null(), "thread_latency_ns",
                            timed ? U64(delay->thread_latency) : json_null()));
    return with_legs ? gv_json_set(object, "legs", legs(delay)) : object;
}

static json_t *series_json(const struct gv_delay_series *series)
{
    const struct gv_histogram *lengths = &series->lengths;
    return gv_json_merge(
        thread(series->task, UINT64_MAX),
        json_pack("{s:s,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "kind",
                  gv_delay_kind_name(series->kind), "name", gv_json_text(series->name), "period_ns",
                  number_or_null(series->period), "deadline_ns", number_or_null(series->deadline),
                  "count", U64(lengths->count), "unfinished", U64(lengths->unfinished), "missed",
                  U64(series->missed), "unsure", U64(series->unsure), "p50_ns",
                  U64(gv_histogram_percentile(lengths, 500)), "p99_ns",
                  U64(gv_histogram_percentile(lengths, 990)), "max_ns", U64(lengths->max),
                  "max_latency_ns", number_or_null(series->latencies.max)));
}

void gv_write_why(struct gv_json_writer *out, const struct gv_why *why,
                  const struct gv_question *question, struct gv_naming *naming, bool with_legs)
{
    struct gv_buffer summary = {0};
    gv_question_summarise(question, &summary);
    gv_json_put(out, "summary", take_text(&summary));
    gv_json_put(out, "more_notable", U64(question->more_notable));
    gv_json_put(out, "unexamined", U64(question->unexamined));
    GV_JSON_LIST (out, "delays")
        GV_EACH (delay, &question->delays)
            gv_json_put(out, NULL, gv_json_delay(delay, naming, with_legs));
    GV_JSON_LIST (out, "series")
        GV_EACH (series, &question->series)
            gv_json_put(out, NULL, series_json(series));
    GV_JSON_LIST (out, "lacks")
        for (unsigned left = why->lacks; left; left &= left - 1)
            gv_json_put(out, NULL, json_string(gv_lack_text(left & -left)));
}

json_t *gv_json_budget(const struct gv_budget *budget, struct gv_naming *naming)
{
    json_t *limits = json_array();
    GV_EACH (limit, &budget->limits) {
        struct gv_buffer text = {0};
        gv_limit_describe(limit, &text);
        limits = gv_json_append(
            limits,
            json_pack("{s:s,s:o,s:s,s:i,s:f,s:o,s:b,s:b,s:o,s:o}", "kind",
                      gv_budgeted_kind(limit->subject), "name", gv_json_text(limit->subject->name),
                      "limit", gv_limit_name(limit->kind), "line", limit->line, "allowed",
                      limit->allowed, "found", limit->doubt ? json_null() : json_real(limit->found),
                      "unfinished", limit->unfinished, "passed", gv_limit_passed(limit), "text",
                      take_text(&text), "why",
                      limit->why ? gv_json_delay(limit->why, naming, false) : json_null()));
    }
    return limits;
}
