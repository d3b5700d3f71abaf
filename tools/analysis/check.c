#include "tools/analysis/check.h"

#include "tools/model/signals.h"

enum {
    DEFAULT_LIMIT = 100,
    /* A healthy kernel leaves out a switch now and then. With this many in a row, the switches
     * say nothing of who ran. */
    TOO_MANY_BREAKS = 64,
};

/* How long a live reader waits for the event on the far side of a finding. */
#define PATIENCE (300 * GV_MILLISECOND)

static bool has_side(const struct gv_check *check, struct gv_kept *side)
{
    struct gv_event event;
    return gv_kept_event(side, check->model, &event) &&
           (gv_selection_has_task(check->selection, event.task) ||
            (event.next && gv_selection_has_task(check->selection, event.next)));
}

/* What was not seen could have been any task's, so only the other findings are chosen by task. */
static bool is_selected(const struct gv_check *check, struct gv_finding *finding)
{
    const struct gv_selection *selection = check->selection;
    if (finding->kind >= GV_FINDING_TRUNCATED)
        return true;
    if (finding->from >= selection->to || finding->to < selection->from ||
        (finding->cpu != GV_NO_CPU && !gv_selection_has_cpu(selection, finding->cpu)))
        return false;
    bool of_tasks =
        finding->kind >= GV_FINDING_RING_ORDER && finding->kind <= GV_FINDING_BROKEN_CHAIN;
    return !of_tasks || (!selection->pids.count && !selection->comms.count) ||
           has_side(check, &finding->before) || has_side(check, &finding->after);
}

/* Samples that a ring had no room for lie in a gap, which is a finding of its own. */
static bool is_shortfall(const struct gv_finding *finding)
{
    return (finding->kind == GV_FINDING_LOST || finding->kind == GV_FINDING_UNACCOUNTED) &&
           finding->cpu != GV_NO_CPU && finding->amount > 0;
}

/* Takes the finding over, and returns whether it is selected. */
static bool tell(struct gv_check *check, struct gv_finding *finding)
{
    finding->from = finding->from ?: check->model->start_time;
    finding->fails &= !(check->bears_shortfall && is_shortfall(finding));
    bool selected = is_selected(check, finding);
    struct gv_finding_count *count = &check->counts[finding->kind];
    if (selected && (finding->fails ? count->failing++ : count->passing++) < check->limit) {
        GV_PUSH(&check->findings, *finding);
        return true;
    }
    gv_finding_clear(finding);
    return selected;
}

static bool tell_between(struct gv_check *check, struct gv_finding finding, struct gv_kept *before,
                         const struct gv_sample *after)
{
    gv_keep(&finding.before, gv_kept_sample(before));
    gv_keep(&finding.after, after);
    return tell(check, &finding);
}

static bool is_loss(const struct gv_gap *gap)
{
    return gap->reason == GV__GAP__REASON__LOST || gap->reason == GV__GAP__REASON__DROPPED ||
           gap->reason == GV__GAP__REASON__DAMAGED;
}

static void tell_gap(struct gv_check *check, struct gv_check_lane *lane, struct gv_check_gap *met,
                     const struct gv_sample *after)
{
    const struct gv_gap *gap = met->gap;
    bool throttled = gap->reason == GV__GAP__REASON__THROTTLED;
    struct gv_finding finding = {
        throttled ? GV_FINDING_THROTTLED : GV_FINDING_GAP,
        .fails = throttled || is_loss(gap) || gap->reason == GV__GAP__REASON__FAILED,
        .cpu = (uint32_t)gap->cpu,
        .from = gap->from,
        .to = gap->to == GV_STILL_OPEN ? GV_MAX(check->model->end_time, gap->from) : gap->to,
        .gap = gap,
    };
    /* A gap of the whole board is met in every lane, and told from the merged one. */
    if ((gap->cpu >= 0 || lane == &check->merged) &&
        tell_between(check, finding, met->entered ? &met->before : &lane->last, after))
        check->loss_selected |= is_loss(gap);
    gv_kept_clear(&met->before);
    lane->last_switch.held &= !gv_gap_hides_switches(gap, check->model);
}

static void on_gap(void *context, const struct gv_gap *gap)
{
    struct gv_check *check = context;
    GV_EXTEND(&check->cpus, check->model->cpus.count);
    check->from_zero &= gap->reason != GV__GAP__REASON__JOINED;
    if (gap->cpu >= 0) {
        GV_PUSH(&check->cpus.items[gap->cpu].gaps, (struct gv_check_gap){gap});
        return;
    }
    GV_PUSH(&check->merged.gaps, (struct gv_check_gap){gap});
    GV_EACH (lane, &check->cpus)
        GV_PUSH(&lane->gaps, (struct gv_check_gap){gap});
}

static void pass_gaps(struct gv_check *check, struct gv_check_lane *lane,
                      const struct gv_sample *sample)
{
    size_t kept = 0;
    GV_EACH (met, &lane->gaps) {
        if (sample->time > met->gap->from) {
            /* The record that tells of an overflow is stamped after the sample that brings it. */
            if (sample->time >= met->gap->to || met->gap->reason == GV__GAP__REASON__LOST) {
                tell_gap(check, lane, met, sample);
                continue;
            }
            if (!met->entered)
                gv_keep(&met->before, gv_kept_sample(&lane->last));
            met->entered = true;
            lane->last_switch.held &= !gv_gap_hides_switches(met->gap, check->model);
        }
        lane->gaps.items[kept++] = *met;
    }
    lane->gaps.count = kept;
}

static void follow_time(struct gv_check *check, struct gv_check_lane *lane,
                        enum gv_finding_kind kind, const struct gv_sample *sample)
{
    if (GV_UNLIKELY(lane->gaps.count))
        pass_gaps(check, lane, sample);
    if (GV_UNLIKELY(lane->last.held && sample->time < lane->last.sample.time)) {
        uint64_t step = lane->last.sample.time - sample->time;
        struct gv_finding finding = {kind,
                                     .fails = step > check->tolerance,
                                     .cpu = sample->cpu,
                                     .from = sample->time,
                                     .to = lane->last.sample.time,
                                     .amount = (int64_t)GV_MIN(step, INT64_MAX)};
        if (tell_between(check, finding, &lane->last, sample))
            check->largest_step = GV_MAX(check->largest_step, step);
    }
    gv_keep(&lane->last, sample);
}

static void follow_chain(struct gv_check *check, struct gv_check_lane *lane,
                         const struct gv_event_type *type, const struct gv_sample *sample)
{
    const struct gv_sample *last = &lane->last_switch.sample;
    if (lane->last_switch.held && last->event != sample->event)
        return;
    if (lane->last_switch.held && gv_load_u32(last->raw.data + type->sched.next_tid) !=
                                      gv_load_u32(sample->raw.data + type->sched.prev_tid)) {
        struct gv_finding finding = {GV_FINDING_BROKEN_CHAIN,
                                     .fails = ++lane->breaks_in_row >= TOO_MANY_BREAKS,
                                     .cpu = sample->cpu, .from = GV_MIN(last->time, sample->time),
                                     .to = GV_MAX(last->time, sample->time)};
        tell_between(check, finding, &lane->last_switch, sample);
    } else {
        lane->breaks_in_row = 0;
    }
    gv_keep(&lane->last_switch, sample);
}

static void settle(struct gv_check *check, struct gv_audit *audit)
{
    struct gv_finding finding;
    if (!gv_audit_settle(audit, &finding))
        return;
    uint64_t samples = finding.samples ?: 1;
    if (tell(check, &finding))
        audit->lost += samples;
}

static void follow_count(struct gv_check *check, struct gv_check_lane *lane,
                         const struct gv_event_type *type, const struct gv_sample *sample)
{
    GV_EXTEND(&lane->audits, (size_t)type->index + 1);
    struct gv_audit *audit = &lane->audits.items[type->index];
    if (gv_audit_is_due(audit, sample))
        settle(check, audit);
    gv_audit_add(audit, type, sample, check->from_zero);
}

/* With a filter or a period, switches are left out on purpose. */
static bool should_chain(const struct gv_event_type *type, const struct gv_sample *sample)
{
    return type->role == GV_ROLE_SWITCH && sample->raw.size >= type->least_size &&
           type->message->period <= 1 && !*type->message->filter;
}

static void on_batch(void *context, const struct gv_batch *batch)
{
    struct gv_check *check = context;
    GV_EXTEND(&check->cpus, check->model->cpus.count);
    GV_EACH (sample, &batch->samples) {
        if (sample->cpu >= check->cpus.count)
            continue;
        struct gv_check_lane *lane = &check->cpus.items[sample->cpu];
        const struct gv_event_type *type = &check->model->types.items[sample->event];
        follow_time(check, lane, GV_FINDING_RING_ORDER, sample);
        if (should_chain(type, sample))
            follow_chain(check, lane, type, sample);
        if (check->audited.items[sample->event])
            follow_count(check, lane, type, sample);
    }
}

static void on_event(void *context, const struct gv_event *event)
{
    struct gv_check *check = context;
    struct gv_marker marker;
    if (gv_event_marker(event, &marker) && marker.kind == GV_MARKER_LOST) {
        struct gv_finding finding = {GV_FINDING_LOST,     .fails = true,     .cpu = GV_NO_CPU,
                                     .from = event->time, .to = event->time, .type = event->type};
        finding.amount = marker.value > 0 && marker.value < 0x1p62 ? (int64_t)marker.value : 0;
        finding.samples = (uint64_t)finding.amount;
        check->loss_selected |= tell_between(check, finding, &check->merged.last, event->sample);
    }
    follow_time(check, &check->merged, GV_FINDING_MERGED_ORDER, event->sample);
    if (gv_selection_covers(check->selection, event)) {
        check->events++;
        check->switches += event->is_switch;
    }
}

static void flush_lane(struct gv_check *check, struct gv_check_lane *lane, uint64_t until)
{
    size_t kept = 0;
    GV_EACH (met, &lane->gaps) {
        if (met->gap->to <= until)
            tell_gap(check, lane, met, NULL);
        else
            lane->gaps.items[kept++] = *met;
    }
    lane->gaps.count = kept;
    GV_EACH (audit, &lane->audits)
        if (audit->suspected && audit->last.sample.time <= until)
            settle(check, audit);
}

static void flush(struct gv_check *check, uint64_t until)
{
    GV_EACH (lane, &check->cpus)
        flush_lane(check, lane, until);
    flush_lane(check, &check->merged, until);
}

void gv_check_advance(struct gv_check *check)
{
    uint64_t complete = check->query->horizon;
    if (complete > PATIENCE)
        flush(check, complete - PATIENCE);
}

static uint64_t audited_loss(const struct gv_check *check, const struct gv_ledger_row *row)
{
    const struct gv_check_lane *lane =
        row->cpu < check->cpus.count ? &check->cpus.items[row->cpu] : NULL;
    return lane && row->type->index < lane->audits.count ? lane->audits.items[row->type->index].lost
                                                         : 0;
}

/* Returns the events that a row of the ledger lacks. The ledger knows no times. */
static uint64_t review(struct gv_check *check, const struct gv_ledger_row *row)
{
    const struct gv_account *account = &row->account;
    const struct gv_model *model = check->model;
    struct gv_finding finding = {GV_FINDING_UNACCOUNTED, .fails = true,
                                 .cpu = row->cpu,        .from = model->start_time,
                                 .to = model->end_time,  .type = row->type};
    finding.amount = gv_ledger_row_shortfall(row);
    uint64_t audited = audited_loss(check, row);
    uint64_t missing = (uint64_t)GV_MAX(finding.amount, 0);
    if (finding.amount)
        tell(check, &finding);
    bool whole = !check->selection->given_from.given && !check->selection->given_to.given;
    /* Some kernels withhold samples, and count them as lost, with no overflow to show for it. */
    if (whole && account->lost && !audited && !check->loss_selected)
        tell(check, &(struct gv_finding){GV_FINDING_LOST, .fails = true, .cpu = row->cpu,
                                         .from = model->start_time, .to = model->end_time,
                                         .type = row->type,
                                         .amount = (int64_t)GV_MIN(account->lost, INT64_MAX),
                                         .samples = account->lost});
    /* What came before a reader joined counts as dropped, and is no loss. */
    if (whole || check->loss_selected)
        missing +=
            account->lost + (check->from_zero || check->loss_selected ? account->dropped : 0);
    return GV_MAX(missing, audited);
}

static void review_end(struct gv_check *check)
{
    const struct gv_model *model = check->model;
    struct gv_finding finding = {.kind = GV_FINDING_TRUNCATED,
                                 .fails = true,
                                 .cpu = GV_NO_CPU,
                                 .from = model->end_time,
                                 .to = model->end_time,
                                 .reason = gv_cut_short(model)};
    if (finding.reason || check->selection->from > model->end_time)
        tell_between(check, finding, &check->merged.last, NULL);
    finding.kind = GV_FINDING_CONCATENATED;
    if (model->next_capture)
        tell(check, &finding);
}

void gv_check_finish(struct gv_check *check, const struct gv_ledger_view *ledger)
{
    const struct gv_model *model = check->model;
    flush(check, GV_STILL_OPEN);
    GV_EACH (row, &ledger->rows)
        check->lost += review(check, row);
    for (size_t i = 0; i < model->board.accounts.count; i++)
        check->lost += review(check, &(struct gv_ledger_row){&model->types.items[i], GV_NO_CPU,
                                                             model->board.accounts.items[i]});
    review_end(check);
}

bool gv_check_passed(const struct gv_check *check)
{
    for (size_t kind = 0; kind < GV_FINDING_KINDS; kind++)
        if (check->counts[kind].failing)
            return false;
    return !check->lost || check->bears_shortfall;
}

uint64_t gv_check_out_of_order(const struct gv_check *check)
{
    const struct gv_finding_count *ring = &check->counts[GV_FINDING_RING_ORDER],
                                  *merged = &check->counts[GV_FINDING_MERGED_ORDER];
    return ring->failing + ring->passing + merged->failing + merged->passing;
}

void gv_check_init(struct gv_check *check, struct gv_query *query)
{
    *check = (struct gv_check){.model = query->model,
                               .query = query,
                               .selection = query->selection,
                               .tolerance = GV_CHECK_TOLERANCE,
                               .limit = DEFAULT_LIMIT,
                               .from_zero = true};
    GV_EACH (type, &query->model->types)
        GV_PUSH(&check->audited, gv_type_is_audited(type));
    gv_query_subscribe(
        query,
        &(struct gv_handlers){.event = on_event, .gap = on_gap, .batch = on_batch, .whole = true},
        check);
}

static void clear_lane(struct gv_check_lane *lane)
{
    gv_kept_clear(&lane->last);
    gv_kept_clear(&lane->last_switch);
    GV_EACH (met, &lane->gaps)
        gv_kept_clear(&met->before);
    GV_EACH (audit, &lane->audits)
        gv_audit_clear(audit);
    GV_RELEASE(&lane->gaps);
    GV_RELEASE(&lane->audits);
}

void gv_check_clear(struct gv_check *check)
{
    GV_EACH (lane, &check->cpus)
        clear_lane(lane);
    clear_lane(&check->merged);
    GV_EACH (finding, &check->findings)
        gv_finding_clear(finding);
    GV_RELEASE(&check->cpus);
    GV_RELEASE(&check->audited);
    GV_RELEASE(&check->findings);
}
