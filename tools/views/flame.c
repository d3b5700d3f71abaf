/* gavial flame. Without --json its result is a page. docs/profiles.md lists the keys. */
#include <math.h>

#include "common/log.h"
#include "common/outfile.h"
#include "common/units.h"
#include "tools/flame/page.h"
#include "tools/formats/profile_json.h"
#include "tools/views/profiling.h"

#define DEFAULT_PATH "flame.html"

struct flame {
    struct gv_profiling profiling;
    const char *path;
    const char *title;
    bool no_inline;
    double least_percent;
    struct gv_call_tree tree;
};

static int set_percent(void *field, const char *value, struct gv_error *error)
{
    char *end;
    double percent = *(double *)field = strtod(value, &end);
    bool valid = end != value && !end[*end == '%'] && percent >= 0 && percent <= 100;
    return valid ? 0 : gv_fail_usage(error, "'%s' is not a percentage from 0 to 100", value);
}

#define FIELD(name) offsetof(struct flame, name)

static const struct gv_option options[] = {
    GV_PROFILING_OPTIONS,
    {"no-inline", 0, NULL, "leave inlined functions within their callers", gv_set_flag,
     FIELD(no_inline)},
    {"min-width", 0, "PERCENT", "with --json, leave out the narrower calls", set_percent,
     FIELD(least_percent)},
    {0},
};

static const struct gv_option command_options[] = {
    GV_PROFILING_COMMAND_OPTIONS,
    {"output", 'o', "FILE", "write here, or to - (" DEFAULT_PATH "; - with --json)", gv_set_string,
     FIELD(path)},
    {"title", 0, "TEXT", "the page's heading", gv_set_string, FIELD(title)},
    {0},
};

static int prepare(void *state, struct gv_error *error)
{
    struct flame *flame = state;
    struct gv_run *run = &flame->profiling.run;
    if (flame->least_percent > 0 && !run->json)
        return gv_fail_usage(error, "--min-width is for --json; the page holds every call");
    if (!flame->path && !run->json)
        flame->path = DEFAULT_PATH;
    if (flame->path && gv_run_check_output(run, flame->path, error) < 0)
        return -1;
    if (run->json && flame->path && strcmp(flame->path, "-") != 0)
        run->json_path = flame->path;
    return gv_profiling_prepare(&flame->profiling, true, error);
}

static int write_page(const struct flame *flame, struct gv_error *error)
{
    const struct gv_profiling *profiling = &flame->profiling;
    size_t gaps = profiling->run.reading.ledger.gaps.count;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer subtitle = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    gv_describe_profile(&profiling->profile, &subtitle);
    if (gaps)
        gv_buffer_printf(&subtitle, "; gaps, whose samples are missing: %s",
                         gv_format_count(gaps).text);
    struct gv_flame_graph page = {&profiling->profile, &flame->tree, &profiling->hints,
                                  flame->title, (const char *)subtitle.data};
    if (gv_flame_graph_write(&out, &page, error) < 0)
        return -1;
    if (!strcmp(flame->path, "-")) {
        fwrite(out.data, 1, out.size, stdout);
        return 0;
    }
    if (gv_outfile_save(&(struct gv_outfile){.path = flame->path, .text = true},
                        gv_buffer_bytes(&out), error) < 0)
        return -1;
    gv_log(GV_LOG_INFO, "wrote %s, of %s samples", flame->path,
           gv_format_count(profiling->profile.total.samples).text);
    return 0;
}

static int finish(void *state, struct gv_error *error)
{
    struct flame *flame = state;
    const struct gv_profile *profile = &flame->profiling.profile;
    struct gv_run *run = &flame->profiling.run;
    gv_profiling_finish(&flame->profiling);
    gv_call_tree_make(&flame->tree, profile, !flame->no_inline);
    gv_warn_of_hints(&run->warnings, profile, &flame->profiling.hints);
    if (!profile->total.samples)
        gv_warn(&run->warnings, "", "nothing was sampled in what was selected");
    else if (!profile->has_stacks)
        gv_warn(&run->warnings, "record with -g, or --call-graph dwarf",
                "the capture has no stacks, so the graph is flat");
    return run->json ? 0 : write_page(flame, error);
}

static void write_json(void *state, struct gv_json_writer *out)
{
    const struct flame *flame = state;
    const struct gv_profile *profile = &flame->profiling.profile;
    double whole = (double)gv_profile_value(profile, profile->total);
    gv_write_call_tree(out, profile, &flame->tree,
                       (uint64_t)ceil(whole * flame->least_percent / 100));
    gv_json_put_members(out, gv_json_profile(profile, &flame->profiling.hints));
}

static void clear(void *state)
{
    struct flame *flame = state;
    gv_call_tree_clear(&flame->tree);
    gv_profiling_clear(&flame->profiling);
}

const struct gv_view gv_flame_view = {
    .name = "flame",
    .summary = "Draw the stacks as a flame graph, in one HTML file",
    .usage = "SOURCE [-o FILE] [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial flame my-board -d 10s --call-graph dwarf --debug-dir build\n"
                "  gavial flame run.gav --comm 'audio*' -o audio.html\n"
                "  gavial flame my-board -d 10s --off-cpu\n",
    .names = true,
    .capture_options = "duration call-graph",
    .json_flags = JSON_COMPACT,
    .size = sizeof(struct flame),
    .options = options,
    .command_options = command_options,
    .prepare = prepare,
    .begin = gv_profiling_begin,
    .finish = finish,
    .write_json = write_json,
    .clear = clear,
};
