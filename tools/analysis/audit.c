#include "tools/analysis/audit.h"

#include "protocol/perf_record.h"

void gv_audit_clear(struct gv_audit *audit)
{
    gv_kept_clear(&audit->last);
    gv_finding_clear(&audit->suspect);
}

bool gv_type_is_audited(const struct gv_event_type *type)
{
    const Gv__EventType *message = type->message;
    struct perf_event_attr attr = {0};
    if (message->attr.len)
        memcpy(&attr, message->attr.data, GV_MIN(message->attr.len, sizeof(attr)));
    /* A timer skips the periods that it missed, and inherited events each have their own count. */
    bool timer = type->role == GV_ROLE_TIMER ||
                 (attr.type == PERF_TYPE_SOFTWARE && attr.config <= PERF_COUNT_SW_TASK_CLOCK);
    return message->parts & GV_PART_PERIOD && message->parts & GV_PART_VALUES && !timer &&
           !attr.inherit && !(attr.read_format & PERF_FORMAT_GROUP);
}

bool gv_audit_is_due(const struct gv_audit *audit, const struct gv_sample *sample)
{
    return audit->suspected && sample->extra->values.count &&
           gv_word(sample->extra->values, 0) != audit->count;
}

/* The least lead that a lost sample would leave. */
static uint64_t least_loss(const struct gv_event_type *type, const struct gv_sample *sample)
{
    return type->message->period == 1 ? 1 : GV_MAX(sample->period, 1);
}

bool gv_audit_settle(struct gv_audit *audit, struct gv_finding *finding)
{
    const struct gv_event_type *type = audit->suspect.type;
    uint64_t step = least_loss(type, &audit->last.sample);
    uint64_t samples = (audit->count - audit->explained) / step;
    audit->suspected = false;
    if (!samples)
        return false;
    audit->explained += samples * step;
    *finding = audit->suspect;
    audit->suspect = (struct gv_finding){0};
    finding->amount = (int64_t)GV_MIN(samples * step, INT64_MAX);
    bool uneven = step == 1 && type->message->counting != GV__EVENT_TYPE__COUNTING__HITS;
    finding->samples = uneven ? 0 : samples;
    return true;
}

void gv_audit_add(struct gv_audit *audit, const struct gv_event_type *type,
                  const struct gv_sample *sample, bool from_zero)
{
    if (!sample->extra->values.count)
        return;
    uint64_t count = gv_word(sample->extra->values, 0);
    audit->explained += sample->period;
    /* The count falls behind when it starts again after hotplug, and when the first sample that
     * was read had a remainder. Either way this sample is the better start. */
    if (audit->explained > count || (!audit->last.held && !from_zero))
        audit->explained = count;
    audit->count = count;
    if (!audit->suspected && count - audit->explained >= least_loss(type, sample)) {
        struct gv_finding *suspect = &audit->suspect;
        *suspect = (struct gv_finding){
            GV_FINDING_LOST,           .fails = true,
            .cpu = sample->cpu,        .from = audit->last.held ? audit->last.sample.time : 0,
            .to = sample->time,        .type = type,
            .before = suspect->before, .after = suspect->after};
        audit->suspected = true;
        gv_keep(&suspect->before, gv_kept_sample(&audit->last));
        gv_keep(&suspect->after, sample);
    }
    gv_keep(&audit->last, sample);
}
