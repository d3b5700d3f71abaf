/* gavial diff. docs/diff.md lists the keys. */
#include "common/file.h"
#include "common/log.h"
#include "common/outfile.h"
#include "tools/flame/page.h"
#include "tools/formats/diff_format.h"
#include "tools/views/diff_text.h"
#include "tools/views/ledger_output.h"
#include "tools/views/profiling.h"

enum {
    ROWS_AS_TEXT = 5,
};

struct diff_view {
    struct gv_run run;
    size_t limit;
    const char *flame_path;
    const char *event;
    bool inlined;
    bool with_tree;

    struct gv_digest digests[GV_SIDES];
    struct gv_diff diff;
};

#define FIELD(name) offsetof(struct diff_view, name)

static const struct gv_option options[] = {
    {"limit", 'n', "N", "rows of each table, if fewer differ (5; all with --json or 0)",
     gv_set_limit, FIELD(limit)},
    {"event", 'e', "EVENT", "the samples of this event, not of the timer", gv_set_string,
     FIELD(event)},
    {"inline", 0, NULL, "count inlined functions apart from their callers", gv_set_flag,
     FIELD(inlined)},
    {"tree", 0, NULL, "with --json, also the call tree of the flame graph", gv_set_flag,
     FIELD(with_tree)},
    {0},
};

static const struct gv_option command_options[] = {
    {"flame-graph", 0, "FILE", "also write a differential flame graph, as one HTML file",
     gv_set_string, FIELD(flame_path)},
    {0},
};

static int prepare(void *state, struct gv_error *error)
{
    const struct diff_view *view = state;
    if (view->with_tree && !view->run.json)
        return gv_fail_usage(error, "--tree is for --json; --flame-graph draws it");
    if (view->flame_path && gv_file_is_stdout(view->flame_path))
        return gv_fail_usage(error,
                             "--flame-graph takes a file, since the tables go to standard output");
    return view->flame_path ? gv_run_check_output(&view->run, view->flame_path, error) : 0;
}

static int begin(void *state, struct gv_error *error)
{
    struct diff_view *view = state;
    for (size_t side = 0; side < GV_SIDES; side++) {
        struct gv_reading *reading = &view->run.readings[side];
        if (gv_digest_init(&view->digests[side], &reading->query, reading->naming, view->event,
                           error) < 0)
            return gv_context(error, "%s", reading->source->name);
    }
    return 0;
}

static int finish_side(struct gv_digest *digest, const char *name, struct gv_warnings *warnings,
                       struct gv_error *error)
{
    GV_SCOPED(gv_profile_hints_clear) struct gv_profile_hints hints = {0};
    if (gv_digest_finish(digest, error) < 0)
        return gv_context(error, "%s", name);
    if (digest->has_profile)
        gv_profile_hints_make(&hints, &digest->profile);
    /* Names that one side lacks look like a difference, but not if their share is too small. */
    while (hints.list.count && GV_LAST(&hints.list).samples * 100 < digest->profile.total.samples)
        hints.list.count--;
    warnings->subject = name;
    gv_warn_of_hints(warnings, &digest->profile, &hints);
    warnings->subject = NULL;
    return 0;
}

static int write_flame(struct diff_view *view, struct gv_error *error)
{
    const struct gv_diff *diff = &view->diff;
    if (!diff->root) {
        gv_fail(error, "there is no flame graph, since a capture has no samples to compare");
        return gv_cure(error, "record both with the timer on (no -F 0), and with -g");
    }
    GV_SCOPED(gv_buffer_clear) struct gv_buffer subtitle = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    for (size_t side = 0; side < GV_SIDES; side++) {
        gv_buffer_printf(&subtitle, "%s %s, ",
                         side ? ". New:" : "Old:", view->run.readings[side].name);
        gv_describe_profile(&diff->sides[side]->profile, &subtitle);
    }
    if (gv_flame_diff_write(&out, diff, (const char *)subtitle.data, error) < 0 ||
        gv_outfile_save(&(struct gv_outfile){.path = view->flame_path}, gv_buffer_bytes(&out),
                        error) < 0)
        return -1;
    if (!diff->sides[GV_OLD]->profile.has_stacks && !diff->sides[GV_NEW]->profile.has_stacks)
        gv_warn(&view->run.warnings, "record with -g, or --call-graph dwarf",
                "the captures have no stacks, so the graph is flat");
    gv_log(GV_LOG_INFO, "wrote %s", view->flame_path);
    return 0;
}

static int finish(void *state, struct gv_error *error)
{
    struct diff_view *view = state;
    struct gv_digest *digests = view->digests;
    for (size_t side = 0; side < GV_SIDES; side++)
        if (finish_side(&digests[side], view->run.readings[side].source->name, &view->run.warnings,
                        error) < 0)
            return -1;
    gv_diff_make(&view->diff, &digests[GV_OLD], &digests[GV_NEW], view->inlined);
    GV_EACH (note, &view->diff.notes)
        gv_warn(&view->run.warnings, note->cure, "%s", note->cause);
    return view->flame_path ? write_flame(view, error) : 0;
}

static void write_json(void *state, struct gv_json_writer *out)
{
    const struct diff_view *view = state;
    for (size_t side = 0; side < GV_SIDES; side++) {
        const struct gv_reading *reading = &view->run.readings[side];
        GV_JSON_OBJECT (out, side == GV_OLD ? "old" : "new") {
            gv_json_put_members(out, gv_json_digest(&view->digests[side], reading->name));
            gv_write_ledger(out, reading);
        }
    }
    gv_write_diff(out, &view->diff, view->limit ?: SIZE_MAX);
    if (view->with_tree)
        gv_json_put(out, "tree", gv_json_diff_tree(&view->diff));
}

static void print(void *state)
{
    const struct diff_view *view = state;
    const struct gv_reading *readings = view->run.readings;
    gv_print_diff(&view->diff, (const char *[]){readings[GV_OLD].name, readings[GV_NEW].name},
                  view->limit ?: ROWS_AS_TEXT);
}

static void clear(void *state)
{
    struct diff_view *view = state;
    gv_diff_clear(&view->diff);
    for (size_t side = 0; side < GV_SIDES; side++)
        gv_digest_clear(&view->digests[side]);
}

const struct gv_view gv_diff_view = {
    .name = "diff",
    .summary = "Compare two captures, and say which differences are more than noise",
    .usage = "OLD NEW [OPTIONS]",
    .examples = "  gavial diff before.gav after.gav\n"
                "  gavial diff before.gav after.gav --comm 'audio*' --from +2s\n"
                "  gavial diff before.gav after.gav --flame-graph diff.html\n",
    .names = true,
    .compares = true,
    .json_form = GV_JSON_NO_LEDGER,
    .json_flags = JSON_INDENT(2) | JSON_REAL_PRECISION(9),
    .size = sizeof(struct diff_view),
    .options = options,
    .command_options = command_options,
    .prepare = prepare,
    .begin = begin,
    .finish = finish,
    .write_json = write_json,
    .print = print,
    .clear = clear,
};
