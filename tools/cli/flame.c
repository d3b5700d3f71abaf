#include "common/log.h"
#include "common/outfile.h"
#include "tools/cli/profiling.h"
#include "tools/flame/page.h"
#include "tools/formats/profile_json.h"
#include "tools/formats/results_json.h"

#define DEFAULT_PATH "flame.html"

struct flame {
    struct gv_profiling profiling;
    const char *path;
    const char *title;
    bool no_inline;
};

static void clear(struct flame *flame)
{
    gv_profiling_clear(&flame->profiling);
}

static int render_json(const struct flame *flame, const struct gv_call_tree *tree,
                       struct gv_buffer *out, struct gv_error *error)
{
    const struct gv_profiling *profiling = &flame->profiling;
    GV_AUTO(json_decref)
    json_t *object = gv_json_merge(
        gv_json_merge(gv_json_call_tree(&profiling->profile, tree, 0),
                      gv_json_profile(&profiling->profile, &profiling->hints)),
        gv_json_ledger(&profiling->reading.source->model, &profiling->reading.ledger));
    GV_AUTO(free) char *text = object ? gv_json_dump(object, JSON_COMPACT) : NULL;
    if (text)
        gv_buffer_printf(out, "%s\n", text);
    return text && !out->failed ? 0 : gv_fail_memory(error);
}

static int render_page(const struct flame *flame, const struct gv_call_tree *tree,
                       struct gv_buffer *out, struct gv_error *error)
{
    const struct gv_profiling *profiling = &flame->profiling;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer subtitle = {0};
    gv_describe_profile(&profiling->profile, &subtitle);
    if (profiling->reading.ledger.gaps.count)
        gv_buffer_printf(&subtitle, "; gaps, whose samples are missing: %s",
                         gv_format_count(profiling->reading.ledger.gaps.count).text);
    if (subtitle.failed)
        return gv_fail_memory(error);
    struct gv_flame_graph page = {&profiling->profile, tree, &profiling->hints, flame->title,
                                  (const char *)subtitle.data};
    return gv_flame_graph_write(out, &page, error);
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"output", 'o', "FILE", "write here, or to - (" DEFAULT_PATH "; - with --json)",
         gv_set_string, offsetof(struct flame, path)},
        GV_PROFILING_OPTIONS,
        {"no-inline", 0, NULL, "leave inlined functions within their callers", gv_set_flag,
         offsetof(struct flame, no_inline)},
        {"title", 0, "TEXT", "the page's heading", gv_set_string, offsetof(struct flame, title)},
        {0},
    };
    GV_SCOPED(clear) struct flame flame = {0};
    struct gv_reading *reading = &flame.profiling.reading;
    const struct gv_profile *profile = &flame.profiling.profile;
    int result =
        gv_reading_parse(reading, command, argv, (struct gv_option_group){options, &flame}, error);
    if (result <= 0)
        return result;
    const char *path = flame.path ?: reading->json ? "-" : DEFAULT_PATH;
    bool printed = strcmp(path, "-") == 0;
    struct gv_outfile output = {.path = path, .text = true};
    if (gv_outfile_check_source(&output, reading->args.operands.items[0], error) < 0 ||
        gv_outfile_check(&output, error) < 0)
        return -1;

    GV_SCOPED(gv_call_tree_clear) struct gv_call_tree tree = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    if (gv_profiling_open(&flame.profiling, true, error) < 0 ||
        gv_profiling_finish(&flame.profiling, error) < 0)
        return -1;
    gv_call_tree_make(&tree, profile, !flame.no_inline);
    if ((reading->json ? render_json : render_page)(&flame, &tree, &out, error) < 0)
        return -1;
    gv_warn_of_hints(profile, &flame.profiling.hints);
    if (!profile->total.samples)
        gv_log(GV_LOG_WARNING, "nothing was sampled in what was selected");
    else if (!profile->has_stacks)
        gv_log_problem(GV_LOG_WARNING, "the capture has no stacks, so the graph is flat",
                       "record with -g, or --call-graph dwarf");
    if (printed) {
        fwrite(out.data, 1, out.size, stdout);
        return 0;
    }

    if (gv_outfile_save(&output, gv_buffer_bytes(&out), error) < 0)
        return -1;
    gv_log(GV_LOG_INFO, "wrote %s, of %s samples", path,
           gv_format_count(profile->total.samples).text);
    return 0;
}

const struct gv_command gv_flame_command = {
    .name = "flame",
    .summary = "Draw the stacks as a flame graph, in one HTML file",
    .usage = "SOURCE [-o FILE] [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial flame my-board -d 10s --call-graph dwarf --debug-dir build\n"
                "  gavial flame run.gav --comm 'audio*' -o audio.html\n"
                "  gavial flame my-board -d 10s --off-cpu\n",
    .names = true,
    .capture_options = "duration call-graph",
    .run = run,
};
