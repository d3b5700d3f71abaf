#include "daemon/triggers/judge.h"

#include "common/clock.h"
#include "common/cursor.h"
#include "common/log.h"
#include "common/typed.h"
#include "daemon/triggers/long_spans.h"
#include "daemon/triggers/moves.h"
#include "protocol/gavial_mark.h"
#include "protocol/message.h"
#include "protocol/name_match.h"
#include "protocol/signals.h"

/* Of each trigger, this many firings are written in a second, and then the last of each round. */
#define WRITTEN_IN_SECOND 16
/* Every tracepoint's record opens with a type, two bytes of flags, and the running thread. */
#define COMMON_PID_AT 4

struct tally {
    Gv__TriggerStatus status;
    uint32_t allowance;
    bool has_last;
    struct gv_held_firing last; /* of those past the allowance */
};

struct gv_judge {
    const struct gv_triggers *triggers;
    struct gv_threads threads;
    struct gv_moves *moves;                 /* or NULL */
    const struct gv_span_rules *span_rules; /* or NULL; so is the next */
    struct gv_long_spans *spans;
    bool on_markers;
    bool warned;
    uint64_t allowed_at;
    GV_VECTOR(struct gv_held_firing) found;    /* in this round */
    GV_VECTOR(struct gv_held_firing) earliest; /* of each cause, in this round */
    size_t user_causes;                        /* among those */
    Gv__TriggerStatus *statuses[GV_MAX_TRIGGERS];
    struct tally tallies[];
};

static void note_earliest(struct gv_judge *judge, const struct gv_held_firing *held)
{
    const Gv__Firing *firing = &held->message;
    GV_EACH (known, &judge->earliest) {
        if (known->message.index != firing->index || known->message.uid != firing->uid)
            continue;
        if (firing->time < known->message.time)
            *known = *held;
        return;
    }
    if (gv_firing_cause_of(firing).origin != GV_ORIGIN_USER ||
        judge->user_causes++ < GV_MAX_USER_CAUSES)
        GV_PUSH(&judge->earliest, *held);
}

static void fire(void *context, const Gv__Firing *bare)
{
    struct gv_judge *judge = context;
    struct tally *tally = &judge->tallies[bare->index];
    Gv__Firing firing = *bare;
    firing.trigger = tally->status.text;
    firing.count = ++tally->status.fired;
    gv_firing_hold(&tally->last, &firing);
    note_earliest(judge, &tally->last);
    tally->has_last = !tally->allowance || !GV_PUSH(&judge->found, tally->last);
    tally->allowance -= !tally->has_last;
}

static Gv__Firing instant(const struct gv_judge *judge, size_t index, int32_t tid, uint64_t time,
                          struct gv_bytes text)
{
    Gv__Firing firing = GV__FIRING__INIT;
    firing.kind = judge->triggers->list.items[index].kind;
    firing.index = (uint32_t)index;
    firing.time = firing.from = firing.to = time;
    firing.tid = tid;
    firing.text = (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
    return firing;
}

void gv_judge_sample(struct gv_judge *judge, const struct gv_planned *planned,
                     const struct gv_sample *sample)
{
    if (judge->moves)
        gv_moves_sample(judge->moves, planned->type, sample);
    if (judge->spans && planned->type != GV_NO_TYPE) {
        struct gv_sample typed = *sample;
        typed.event = (uint16_t)planned->type;
        gv_long_spans_sample(judge->spans, &typed, -1);
    }
    for (uint64_t left = planned->fires; left; left &= left - 1) {
        bool has_tid = sample->raw.size >= COMMON_PID_AT + 4;
        Gv__Firing firing = instant(
            judge, (size_t)__builtin_ctzll(left),
            has_tid ? (int32_t)gv_load_u32(sample->raw.data + COMMON_PID_AT) : 0, sample->time,
            (struct gv_bytes){(const uint8_t *)planned->name, strlen(planned->name)});
        fire(judge, &firing);
    }
}

void gv_judge_marker(struct gv_judge *judge, const struct gv_sample *sample, uint32_t uid)
{
    struct gv_marker_record record;
    memcpy(&record, sample->raw.data, sizeof(record));
    if (judge->spans && record.kind == GV_MARKER_LOST)
        gv_long_spans_blind(judge->spans, sample->time, sample->time);
    else if (judge->spans)
        gv_long_spans_sample(judge->spans, sample, uid);
    if (!judge->on_markers || record.kind == GV_MARKER_END || record.kind == GV_MARKER_SHARED_END ||
        record.kind == GV_MARKER_ID_END || record.kind == GV_MARKER_LOST)
        return;
    struct gv_bytes text = {sample->raw.data + sizeof(record), sample->raw.size - sizeof(record)};
    char copy[GAVIAL_MARK_TEXT + 1] = "";
    memcpy(copy, text.data, GV_MIN(text.size, GAVIAL_MARK_TEXT));
    gv_typed_clean(copy); /* as the glob was */
    for (size_t i = 0; i < judge->triggers->list.count; i++) {
        const struct gv_trigger *trigger = &judge->triggers->list.items[i];
        if (trigger->kind != GV__FIRING__KIND__MARKER || !gv_text_matches(trigger->subject, copy))
            continue;
        Gv__Firing firing = instant(judge, i, sample->tid, sample->time - record.late, text);
        firing.marker_owner_case = GV__FIRING__MARKER_OWNER_UID;
        firing.uid = uid;
        fire(judge, &firing);
    }
}

void gv_judge_task(struct gv_judge *judge, const Gv__TaskRecord *record)
{
    if (judge->moves)
        gv_moves_task(judge->moves, record);
}

void gv_judge_gap(struct gv_judge *judge, const Gv__Gap *gap)
{
    if (judge->moves)
        gv_moves_gap(judge->moves, gap);
    bool hides = !gap->n_events && gap->reason != GV__GAP__REASON__OFFLINE;
    for (size_t i = 0; judge->spans && i < gap->n_events; i++)
        hides |= gv_span_rules_use(judge->span_rules, gap->events[i]);
    if (judge->spans && hides)
        gv_long_spans_blind(judge->spans, gap->from, gap->to ?: gv_now());
}

static int by_time(const void *left, const void *right)
{
    const struct gv_held_firing *a = left, *b = right;
    return GV_COMPARE(a->message.time, b->message.time)
               ?: GV_COMPARE(a->message.index, b->message.index);
}

void gv_judge_round(struct gv_judge *judge, uint64_t time, struct gv_firing_sink sink)
{
    if (judge->moves)
        gv_moves_release(judge->moves, time);
    if (judge->spans)
        gv_long_spans_round(judge->spans, time);
    if (judge->threads.left_out && !judge->warned)
        gv_log(GV_LOG_WARNING, "there is no memory to watch every thread that triggers match");
    judge->warned = judge->threads.left_out;

    GV_EACH (held, &judge->found)
        sink.record(sink.context, gv_held_firing(held));
    judge->found.count = 0;
    bool renewed = time - judge->allowed_at >= GV_SECOND * 9 / 10;
    judge->allowed_at = renewed ? time : judge->allowed_at;
    for (size_t i = 0; i < judge->triggers->list.count; i++) {
        struct tally *tally = &judge->tallies[i];
        if (tally->has_last)
            sink.record(sink.context, gv_held_firing(&tally->last));
        tally->has_last = false;
        tally->allowance = renewed ? WRITTEN_IN_SECOND : tally->allowance;
    }
    GV_SORT(&judge->earliest, by_time);
    GV_EACH (held, &judge->earliest)
        sink.tell(sink.context, gv_held_firing(held));
    judge->earliest.count = judge->user_causes = 0;
}

void gv_judge_describe(const struct gv_judge *judge, Gv__CaptureStatus *status)
{
    status->n_triggers = judge->triggers->list.count;
    status->triggers = (Gv__TriggerStatus **)judge->statuses;
    status->threads_left_out = judge->threads.left_out;
}

static bool has_markers(const Gv__Attrs *attrs)
{
    for (size_t i = 0; i < attrs->n_events; i++)
        if (attrs->events[i]->kind == GV__EVENT_TYPE__KIND__MARKER)
            return true;
    return false;
}

static int set_up(struct gv_judge *judge, const struct gv_triggers *triggers,
                  const struct gv_plan *plan, struct gv_error *error)
{
    judge->triggers = triggers;
    judge->threads = (struct gv_threads){triggers, fire, judge};
    for (size_t i = 0; i < triggers->list.count; i++) {
        const struct gv_trigger *trigger = &triggers->list.items[i];
        judge->tallies[i] = (struct tally){GV__TRIGGER_STATUS__INIT, WRITTEN_IN_SECOND};
        judge->tallies[i].status.text = (char *)trigger->text;
        judge->statuses[i] = &judge->tallies[i].status;
        judge->on_markers |= trigger->kind == GV__FIRING__KIND__MARKER;
        if (judge->on_markers && !has_markers(plan->attrs)) {
            gv_fail(error, "--trigger %s: this capture has no markers", trigger->text);
            return gv_cure(error, "leave out --no-markers, or end some of the board's captures");
        }
    }
    if (judge->span_rules &&
        !(judge->spans = gv_long_spans_new(triggers, judge->span_rules, fire, judge)))
        return gv_fail_memory(error);
    if (!gv_triggers_on_threads(triggers))
        return 0;
    judge->moves = gv_moves_new(plan, &judge->threads, error);
    return judge->moves ? 0 : -1;
}

struct gv_judge *gv_judge_new(const struct gv_triggers *triggers, const struct gv_plan *plan,
                              const struct gv_span_rules *rules, struct gv_error *error)
{
    struct gv_judge *judge =
        calloc(1, sizeof(*judge) + triggers->list.count * sizeof(*judge->tallies));
    if (judge)
        judge->span_rules = rules;
    if ((judge ? set_up(judge, triggers, plan, error) : gv_fail_memory(error)) == 0)
        return judge;
    gv_judge_free(judge);
    return NULL;
}

void gv_judge_free(struct gv_judge *judge)
{
    if (!judge)
        return;
    gv_moves_free(judge->moves);
    gv_long_spans_free(judge->spans);
    gv_threads_clear(&judge->threads);
    GV_RELEASE(&judge->found);
    GV_RELEASE(&judge->earliest);
    free(judge);
}
