#include "tools/formats/check_format.h"

#include "common/units.h"
#include "tools/formats/named_event.h"
#include "tools/model/signals.h"

#define U64 gv_json_u64

static void describe_loss(const struct gv_finding *finding, struct gv_buffer *out)
{
    struct gv_label amount = gv_format_count((uint64_t)finding->amount);
    const char *verb = finding->samples == 1 ? " was" : "s were";
    if (gv_type_is_marker(finding->type))
        gv_buffer_printf(out, "%s marker%s lost", finding->samples ? amount.text : "some", verb);
    else if (!finding->samples)
        gv_buffer_printf(out, "samples of %s that counted %s in all were lost", finding->type->name,
                         amount.text);
    else
        gv_buffer_printf(out, "%s %s sample%s lost", gv_format_count(finding->samples).text,
                         finding->type->name, verb);
    if (finding->samples > 0 && finding->samples != (uint64_t)finding->amount)
        gv_buffer_printf(out, ", a count of %s", amount.text);
}

static const char *gap_cause(const struct gv_gap *gap)
{
    switch (gap->reason) {
    case GV__GAP__REASON__LOST:
        return "the ring overflowed";
    case GV__GAP__REASON__THROTTLED:
        return "the kernel throttled sampling";
    case GV__GAP__REASON__OFFLINE:
        return "the CPU was offline";
    case GV__GAP__REASON__STARTING:
        return "the CPU was back, and not yet watched";
    case GV__GAP__REASON__FAILED:
        return "the CPU's events could not be opened";
    case GV__GAP__REASON__SUSPEND:
        return "the board was suspended";
    case GV__GAP__REASON__DROPPED:
        return "this reader fell behind the board";
    case GV__GAP__REASON__JOINED:
        return "this reader had not yet joined";
    case GV__GAP__REASON__DAMAGED:
        return "the capture is damaged";
    case GV__GAP__REASON__EXCLUDED:
        return "the CPU was left out";
    case GV__GAP__REASON__PAUSED:
        return "the capture was paused";
    case GV__GAP__REASON__TOO_HOT:
        return "a probe was hit too often, and was removed";
    default:
        return "events were not seen";
    }
}

void gv_finding_describe(const struct gv_finding *finding, struct gv_buffer *out)
{
    struct gv_label length = gv_format_time(finding->to - GV_MIN(finding->from, finding->to));
    uint64_t amount = finding->amount < 0 ? -(uint64_t)finding->amount : (uint64_t)finding->amount;
    switch (finding->kind) {
    case GV_FINDING_LOST:
        describe_loss(finding, out);
        break;
    case GV_FINDING_GAP:
    case GV_FINDING_THROTTLED:
        gv_buffer_printf(out, "%s (%s)%s%s", gap_cause(finding->gap), length.text,
                         *finding->gap->detail ? ": " : "", finding->gap->detail);
        break;
    case GV_FINDING_UNACCOUNTED:
        gv_buffer_printf(out, "the kernel counted %s %s %s than were delivered or reported lost",
                         gv_format_count(amount).text, finding->amount > 0 ? "more" : "fewer",
                         finding->type->name);
        break;
    case GV_FINDING_RING_ORDER:
    case GV_FINDING_MERGED_ORDER:
        gv_buffer_printf(out, "time goes back by %s in the %s", length.text,
                         finding->kind == GV_FINDING_RING_ORDER ? "ring" : "merged order");
        break;
    case GV_FINDING_BROKEN_CHAIN:
        gv_buffer_printf(out, "a switch is not from the task that was switched to %s earlier%s",
                         length.text, finding->fails ? ", as many before it were not" : "");
        break;
    case GV_FINDING_CONCATENATED:
        gv_buffer_printf(out, "another capture follows this one, and was not checked");
        break;
    default:
        if (finding->reason)
            gv_buffer_printf(out, "the capture is cut short before its planned end: %s",
                             finding->reason);
        else
            gv_buffer_printf(out, "the capture ends before the selected time begins");
    }
}

static json_t *side(struct gv_kept *kept, struct gv_model *model, struct gv_naming *naming)
{
    struct gv_event event;
    return gv_kept_event(kept, model, &event) ? gv_json_named_event(naming, &event) : json_null();
}

static json_t *finding_json(struct gv_finding *finding, struct gv_model *model,
                            struct gv_naming *naming)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    gv_finding_describe(finding, &text);
    return json_pack("{s:s,s:b,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "kind",
                     gv_finding_kind_name(finding->kind), "fails", finding->fails, "text",
                     gv_json_bytes(text.data, text.size), "cpu", gv_json_cpu(finding->cpu), "from",
                     U64(finding->from), "to", U64(finding->to), "event",
                     finding->type ? gv_json_text(finding->type->name) : json_null(), "reason",
                     finding->gap ? json_string(gv_gap_reason(finding->gap).text) : json_null(),
                     "amount", finding->amount ? json_integer(finding->amount) : json_null(),
                     "samples", finding->samples ? U64(finding->samples) : json_null(), "before",
                     side(&finding->before, model, naming), "after",
                     side(&finding->after, model, naming));
}

void gv_write_check(struct gv_json_writer *out, const struct gv_check *check,
                    struct gv_naming *naming)
{
    json_t *counts = json_object(), *audited = json_array();
    for (enum gv_finding_kind kind = 0; kind < GV_FINDING_KINDS; kind++)
        counts = gv_json_set(counts, gv_finding_kind_name(kind),
                             json_pack("{s:o,s:o}", "failing", U64(check->counts[kind].failing),
                                       "passing", U64(check->counts[kind].passing)));
    GV_EACH (type, &check->model->types)
        if (gv_type_is_audited(type))
            audited = gv_json_append(audited, gv_json_text(type->name));
    gv_json_put(out, "checked", U64(check->events));
    gv_json_put(out, "lost", U64(check->lost));
    gv_json_put(out, "out_of_order", U64(gv_check_out_of_order(check)));
    gv_json_put(out, "largest_step_ns", U64(check->largest_step));
    gv_json_put(out, "audited", audited);
    gv_json_put(out, "counts", counts);
    GV_JSON_LIST (out, "findings")
        GV_EACH (finding, &check->findings)
            gv_json_put(out, NULL, finding_json(finding, check->model, naming));
}
