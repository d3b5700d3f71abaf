#include "tools/analysis/finding.h"

void gv_kept_clear(struct gv_kept *kept)
{
    gv_buffer_clear(&kept->bytes);
    kept->held = false;
}

/* There is room already, so earlier copies stay where they are. */
static const void *copy(struct gv_buffer *bytes, const void *data, size_t size)
{
    const uint8_t *at = bytes->data + bytes->size;
    gv_buffer_append(bytes, data, size);
    return at;
}

void gv_keep(struct gv_kept *kept, const struct gv_sample *sample)
{
    kept->held = false;
    if (!sample)
        return;
    struct gv_sample_extra *extra = &kept->extra;
    struct gv_buffer *bytes = &kept->bytes;
    kept->sample = *sample;
    *extra = sample->extra ? *sample->extra : (struct gv_sample_extra){0};
    bytes->size = 0;
    size_t words = extra->stack.count + extra->values.count + extra->registers.count;
    gv_buffer_reserve(bytes, sample->raw.size + words * 8 + extra->user_stack.size);
    extra->stack.data = copy(bytes, extra->stack.data, extra->stack.count * 8);
    extra->values.data = copy(bytes, extra->values.data, extra->values.count * 8);
    extra->registers.data = copy(bytes, extra->registers.data, extra->registers.count * 8);
    extra->user_stack.data = copy(bytes, extra->user_stack.data, extra->user_stack.size);
    kept->sample.raw.data = copy(bytes, sample->raw.data, sample->raw.size);
    kept->held = true;
}

const struct gv_sample *gv_kept_sample(struct gv_kept *kept)
{
    if (kept->sample.extra)
        kept->sample.extra = &kept->extra;
    return kept->held ? &kept->sample : NULL;
}

bool gv_kept_event(struct gv_kept *kept, struct gv_model *model, struct gv_event *event)
{
    GV_SCOPED(gv_resolver_clear) struct gv_resolver resolver = {model};
    if (kept->held)
        gv_resolve(&resolver, gv_kept_sample(kept), event);
    return kept->held;
}

void gv_finding_clear(struct gv_finding *finding)
{
    gv_kept_clear(&finding->before);
    gv_kept_clear(&finding->after);
}

const char *gv_finding_kind_name(enum gv_finding_kind kind)
{
    static const char *const names[GV_FINDING_KINDS] = {
        [GV_FINDING_LOST] = "lost",
        [GV_FINDING_GAP] = "gap",
        [GV_FINDING_THROTTLED] = "throttled",
        [GV_FINDING_UNACCOUNTED] = "unaccounted",
        [GV_FINDING_RING_ORDER] = "ring_order",
        [GV_FINDING_MERGED_ORDER] = "merged_order",
        [GV_FINDING_BROKEN_CHAIN] = "broken_chain",
        [GV_FINDING_TRUNCATED] = "truncated",
        [GV_FINDING_CONCATENATED] = "concatenated",
    };
    return names[kind];
}
