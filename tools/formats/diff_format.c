#include "tools/formats/diff_format.h"

#include <math.h>

#include "tools/formats/profile_json.h"

#define NARROWEST_CALL (1.0 / 4000)

static json_t *figure_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *change_of(const struct gv_change *change, bool whole)
{
    json_t *object = json_object();
    const char *const keys[] = {"old", "new", "noise"};
    const double values[] = {change->values[GV_OLD], change->values[GV_NEW], change->noise};
    for (size_t i = 0; i < GV_LENGTH(keys); i++)
        object = gv_json_set(object, keys[i],
                             whole && isfinite(values[i]) ? json_integer(llround(values[i]))
                                                          : figure_or_null(values[i]));
    return gv_json_merge(object, json_pack("{s:s,s:b}", "verdict", gv_verdict_name(change->verdict),
                                           "significant", gv_change_is_significant(change)));
}

static json_t *row_of(const struct gv_diff_row *row, enum gv_figure figure)
{
    static const char *const figures[GV_FIGURES] = {
        [GV_FIGURE_CPU] = "cpu",           [GV_FIGURE_SWITCHES] = "switch_rate",
        [GV_FIGURE_P50] = "latency_p50",   [GV_FIGURE_P99] = "latency_p99",
        [GV_FIGURE_P999] = "latency_p999", [GV_FIGURE_MAX] = "latency_max",
        [GV_FIGURE_COUNTER] = "rate",      [GV_FIGURE_SELF] = "self",
        [GV_FIGURE_TOTAL] = "total",       [GV_FIGURE_SPAN_P50] = "span_p50",
        [GV_FIGURE_SPAN_P99] = "span_p99", [GV_FIGURE_SPAN_MAX] = "span_max",
    };
    const char *only = !row->present[GV_NEW] ? "old" : !row->present[GV_OLD] ? "new" : NULL;
    json_t *object = json_pack("{s:o,s:s,s:s?}", "name", gv_json_text(row->name), "figure",
                               figures[figure], "only_in", only);
    if (gv_figure_is_maximum(figure))
        object =
            gv_json_merge(object, json_pack("{s:b,s:b}", "old_unfinished", row->unfinished[GV_OLD],
                                            "new_unfinished", row->unfinished[GV_NEW]));
    return gv_json_merge(object, change_of(&row->change, gv_figure_is_latency(figure)));
}

/* Adds to `omitted` how many rows it left out, under the same key. */
static void write_rows(struct gv_json_writer *out, const char *key, const struct gv_diff *diff,
                       enum gv_figure first, enum gv_figure last, size_t limit, json_t *omitted)
{
    size_t left_out = 0;
    GV_JSON_LIST (out, key) {
        for (enum gv_figure figure = first; figure <= last; figure++) {
            size_t others = 0;
            GV_EACH (row, &diff->rows[figure])
                if (gv_change_is_significant(&row->change) || others++ < limit)
                    gv_json_put(out, NULL, row_of(row, figure));
            left_out += others - GV_MIN(others, limit);
        }
    }
    json_object_set_new(omitted, key, gv_json_u64(left_out));
}

json_t *gv_json_digest(const struct gv_digest *digest, const char *name)
{
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "source", gv_json_text(name), "hostname",
                     gv_json_text(digest->model->summary->hostname), "from",
                     gv_json_u64(digest->from), "to", gv_json_u64(digest->to), "seen_ns",
                     gv_json_u64(digest->seen_ns), "event",
                     digest->has_profile ? gv_json_text(digest->profile.event) : json_null(),
                     "total_samples", gv_json_u64(digest->profile.total.samples));
}

void gv_write_diff(struct gv_json_writer *out, const struct gv_diff *diff, size_t limit)
{
    json_t *omitted = json_object();
    gv_json_put(out, "differences", gv_json_u64(diff->differences));
    GV_JSON_LIST (out, "notes")
        GV_EACH (note, &diff->notes)
            gv_json_put(out, NULL, gv_json_problem(note->cause, note->cure));
    write_rows(out, "threads", diff, GV_FIGURE_CPU, GV_FIGURE_MAX, limit, omitted);
    write_rows(out, "spans", diff, GV_FIGURE_SPAN_P50, GV_FIGURE_SPAN_MAX, limit, omitted);
    write_rows(out, "counters", diff, GV_FIGURE_COUNTER, GV_FIGURE_COUNTER, limit, omitted);
    write_rows(out, "functions", diff, GV_FIGURE_SELF, GV_FIGURE_TOTAL, limit, omitted);
    gv_json_put(out, "omitted", omitted);
}

static json_t *call_of(const struct gv_diff_call *call, int depth)
{
    json_t *children = json_array();
    for (const struct gv_diff_call *child = call->child; child && depth < GV_DEEPEST_JSON_CALL;
         child = child->sibling)
        if (fmax(child->change.values[GV_OLD], child->change.values[GV_NEW]) >= NARROWEST_CALL)
            children = gv_json_append(children, call_of(child, depth + 1));
    json_t *object = json_pack("{s:o,s:s,s:o*,s:o,s:o}", "name", gv_json_text(call->name), "kind",
                               gv_call_kind_name(call->kind), "library",
                               call->library ? gv_json_text(call->library) : NULL, "old_samples",
                               gv_json_u64(call->total.samples[GV_OLD]), "new_samples",
                               gv_json_u64(call->total.samples[GV_NEW]));
    return gv_json_set(gv_json_merge(object, change_of(&call->change, false)), "children",
                       children);
}

json_t *gv_json_diff_tree(const struct gv_diff *diff)
{
    return diff->root ? call_of(diff->root, 0) : json_null();
}
