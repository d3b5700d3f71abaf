#include "tools/formats/profile_json.h"

const char *gv_grouping_name(enum gv_grouping by)
{
    static const char *const names[] = {"function", "line", "library", "thread", "process"};
    return by < GV_LENGTH(names) ? names[by] : NULL;
}

static json_t *add_place(json_t *object, const char *file, uint32_t line)
{
    object = gv_json_set(object, "file", gv_json_nonempty(file));
    return gv_json_set(object, "line", line ? json_integer(line) : json_null());
}

static json_t *identity_of(const struct gv_hotspot *row, enum gv_grouping by)
{
    json_t *object = json_pack("{s:o}", "name", gv_json_text(row->name));
    if (row->thread) {
        object = gv_json_set(object, "pid", json_integer(row->thread->pid));
        return by == GV_BY_THREAD ? gv_json_set(object, "tid", json_integer(row->thread->tid))
                                  : object;
    }
    if (by == GV_BY_LIBRARY)
        return gv_json_merge(
            object,
            json_pack("{s:o,s:o}", "path", gv_json_text(row->module->file.path), "build_id",
                      gv_json_nonempty(gv_build_id_format(&row->module->file.build_id).text)));
    object = gv_json_set(object, "library", gv_json_text(row->module->name));
    return by == GV_BY_LINE ? add_place(object, row->file, row->line) : object;
}

static void write_relatives(struct gv_json_writer *out, const char *key,
                            const struct gv_relatives *relatives, enum gv_grouping by, size_t limit)
{
    GV_JSON_LIST (out, key) {
        for (size_t i = 0; i < GV_MIN(relatives->list.count, limit); i++) {
            const struct gv_relative *relative = &relatives->list.items[i];
            json_t *figures =
                json_pack("{s:o,s:o}", "samples", gv_json_u64(relative->amount.samples), "weight",
                          gv_json_u64(relative->amount.weight));
            gv_json_put(out, NULL, gv_json_merge(identity_of(relative->hotspot, by), figures));
        }
    }
}

static json_t *figures_of(const struct gv_hotspot *row)
{
    return json_pack("{s:o,s:o,s:o,s:o,s:o}", "self", gv_json_u64(row->self.samples), "total",
                     gv_json_u64(row->total.samples), "occurrences", gv_json_u64(row->occurrences),
                     "self_weight", gv_json_u64(row->self.weight), "total_weight",
                     gv_json_u64(row->total.weight));
}

void gv_write_hotspots(struct gv_json_writer *out, const struct gv_hotspots *hotspots,
                       const struct gv_hotspot_options *options, size_t limit)
{
    size_t rows = 0;
    gv_json_put(out, "total_frames", gv_json_u64(hotspots->total_frames));
    gv_json_put(out, "by", json_string(gv_grouping_name(options->by)));
    GV_JSON_LIST (out, "functions")
        GV_EACH (row, &hotspots->rows)
            if ((!options->function || row->chosen) && rows++ < limit)
                gv_json_put(out, NULL,
                            gv_json_merge(identity_of(row, options->by), figures_of(row)));
    gv_json_put(out, "omitted", gv_json_u64(rows - GV_MIN(rows, limit)));
    if (!options->function)
        return;
    write_relatives(out, "callers", &hotspots->callers, options->by, limit);
    write_relatives(out, "callees", &hotspots->callees, options->by, limit);
}

/* Returns how many calls it left out, not counting their own callees. */
static uint64_t write_call(struct gv_json_writer *out, const struct gv_profile *profile,
                           const struct gv_call *call, uint64_t least, int depth)
{
    uint64_t omitted = 0;
    gv_json_put(out, "name", gv_json_text(call->name));
    gv_json_put(out, "value", gv_json_u64(gv_profile_value(profile, call->total)));
    gv_json_put(out, "kind", json_string(gv_call_kind_name(call->kind)));
    if (call->module)
        gv_json_put(out, "library", gv_json_text(call->module->name));
    GV_JSON_LIST (out, "children") {
        for (const struct gv_call *child = call->child; child; child = child->sibling) {
            if (depth == GV_DEEPEST_JSON_CALL || gv_profile_value(profile, child->total) < least)
                omitted++;
            else
                GV_JSON_OBJECT (out, NULL)
                    omitted += write_call(out, profile, child, least, depth + 1);
        }
    }
    return omitted;
}

void gv_write_call_tree(struct gv_json_writer *out, const struct gv_profile *profile,
                        const struct gv_call_tree *tree, uint64_t least)
{
    gv_json_put(out, "omitted", gv_json_u64(write_call(out, profile, tree->root, least, 0)));
}

json_t *gv_json_profile(const struct gv_profile *profile, const struct gv_profile_hints *hints)
{
    json_t *list = json_array();
    GV_EACH (hint, &hints->list)
        list =
            gv_json_append(list, json_pack("{s:o,s:o,s:o}", "samples", gv_json_u64(hint->samples),
                                           "cause", gv_json_text(hint->problem.cause), "cure",
                                           gv_json_text(hint->problem.cure)));
    return json_pack(
        "{s:o,s:b,s:b,s:s,s:o,s:o,s:o,s:o,s:o,s:o}", "event", gv_json_text(profile->event),
        "has_stacks", profile->has_stacks, "off_cpu", profile->off_cpu, "unit",
        gv_profile_unit(profile), "from", gv_json_u64(profile->from), "to",
        gv_json_u64(profile->to), "total_samples", gv_json_u64(profile->total.samples),
        "total_weight", gv_json_u64(profile->total.weight), "cut_samples",
        gv_json_u64(profile->total.samples - profile->cut[GV_CUT_NONE]), "hints", list);
}

json_t *gv_json_stack(struct gv_naming *naming, const struct gv_stack *stack)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < stack->depth; i++) {
        struct gv_location *location = stack->frames[i].location;
        gv_symbols_sources(naming->symbols, location);
        for (size_t j = 0; j < location->source_count; j++) {
            const struct gv_source_line *source = &location->sources[j];
            json_t *frame =
                json_pack("{s:o,s:o,s:o,s:o,s:b}", "address", gv_json_hex(stack->frames[i].address),
                          "name", gv_json_text(source->function->name), "library",
                          gv_json_text(location->module->name), "offset",
                          gv_json_hex(location->offset), "inlined", j + 1 < location->source_count);
            frames = gv_json_append(frames, add_place(frame, source->file, source->line));
        }
    }
    if (stack->cut)
        frames = gv_json_append(frames, json_pack("{s:n,s:s,s:s}", "address", "name", GV_CUT_FRAME,
                                                  "cut", gv_cut_text(stack->cut)));
    return frames;
}

json_t *gv_json_name_event(json_t *object, struct gv_naming *naming, const struct gv_event *event,
                           const struct gv_stack *stack)
{
    object =
        gv_json_set(object, "function", gv_json_text(stack->frames[0].location->function->name));
    return gv_event_type_has_stacks(event->type)
               ? gv_json_set(object, "stack", gv_json_stack(naming, stack))
               : object;
}
