#include "common/memory.h"
#include "tools/analysis/ledger.h"
#include "tools/ui/tracks/track.h"

enum {
    WHOLE_SHARE = 4096,
};

json_t *gv_json_packed(const void *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = data;
    GV_AUTO(free) char *text = gv_zalloc(size / 3 + 1, 4);
    size_t length = 0;
    for (size_t i = 0; i < size; i += 3) {
        uint32_t group = (uint32_t)bytes[i] << 16 | (i + 1 < size ? bytes[i + 1] << 8 : 0) |
                         (i + 2 < size ? bytes[i + 2] : 0);
        for (size_t digit = 0; digit <= GV_MIN(size - i, 3); digit++)
            text[length++] = digits[group >> (18 - 6 * digit) & 63];
    }
    return json_stringn_nocheck(text, length);
}

/* Most columns of most tracks are empty, so only the others are sent. */
static json_t *pack_columns(const struct gv_raster *raster)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    for (uint32_t x = 0; x < raster->window.width; x++) {
        const struct gv_raster_column *column = &raster->columns[x];
        struct {
            uint16_t x;
            uint16_t shares[GV_DOINGS];
            uint32_t who;
        } packed = {(uint16_t)x, .who = column->who};
        bool any = false;
        for (int doing = 0; doing < GV_DOINGS; doing++) {
            /* However little it is, it must not vanish. */
            float share = column->shares[doing] > 0 ? column->shares[doing] : 0;
            packed.shares[doing] = (uint16_t)GV_MIN(share * WHOLE_SHARE + (share > 0), WHOLE_SHARE);
            any |= share > 0;
        }
        if (any)
            gv_buffer_append(&out, &packed, sizeof(packed));
    }
    return gv_json_packed(out.data, out.size);
}

static int earliest_first(const void *left, const void *right)
{
    const struct gv_stretch *a = left, *b = right;
    return GV_COMPARE(a->from, b->from);
}

json_t *gv_json_raster(const struct gv_painting *painting, struct gv_raster *raster)
{
    GV_SORT(&raster->slices, earliest_first);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    GV_EACH (slice, &raster->slices) {
        double numbers[] = {(double)gv_session_offset(painting->session, slice->from),
                            (double)gv_session_offset(painting->session, slice->to),
                            gv_stretch_doing(slice), slice->who};
        gv_buffer_append(&out, numbers, sizeof(numbers));
    }
    return json_pack("{s:o,s:o}", "columns", pack_columns(raster), "slices",
                     gv_json_packed(out.data, out.size));
}

static bool is_of(const struct gv_gap *gap, uint32_t cpu, const struct gv_model *model)
{
    if (cpu != GV_SOME_CPU)
        return (uint32_t)gap->cpu == cpu;
    return gap->cpu >= 0 && gap->reason != GV__GAP__REASON__OFFLINE &&
           gv_gap_hides_switches(gap, model);
}

json_t *gv_json_gaps_in(const struct gv_painting *painting, uint32_t cpu)
{
    const struct gv_session *session = painting->session;
    struct gv_window window = painting->window;
    uint64_t pixel = (window.to - window.from) / window.width;
    json_t *gaps = json_array();
    struct gv_gap last = {0};
    GV_EACH (item, &session->model->gaps) {
        struct gv_gap gap = **item;
        gap.to = GV_MIN(gap.to, session->query.horizon);
        if (gap.from >= GV_MIN(window.to, gap.to) || gap.to <= window.from ||
            !is_of(&gap, cpu, session->model))
            continue;
        /* A ring that keeps overflowing leaves more gaps than there are pixels. */
        if (last.to && gap.reason == last.reason && gap.from >= last.from &&
            gap.to <= last.from + pixel)
            continue;
        last = gap;
        gaps = gv_json_append(gaps, json_pack("{s:I,s:I,s:s,s:o}", "from",
                                              (json_int_t)gv_session_offset(session, gap.from),
                                              "to", (json_int_t)gv_session_offset(session, gap.to),
                                              "reason", gv_gap_reason(&gap).text, "detail",
                                              gv_json_text(gap.detail)));
    }
    return gaps;
}
