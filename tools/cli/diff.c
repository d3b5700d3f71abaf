#include "common/file.h"
#include "common/log.h"
#include "common/outfile.h"
#include "tools/cli/diff_text.h"
#include "tools/cli/profiling.h"
#include "tools/flame/page.h"
#include "tools/formats/diff_format.h"
#include "tools/formats/results_json.h"

enum {
    ROWS_AS_TEXT = 5,
};

struct settings {
    size_t limit; /* 0 until it is given */
    const char *flame;
    const char *event;
    bool inlined;
};

struct side {
    struct gv_reading reading;
    struct gv_digest digest;
};

struct comparison {
    struct settings settings;
    const char *names[GV_SIDES];
    struct side sides[GV_SIDES];
    struct gv_diff diff;
};

static void clear(struct comparison *comparison)
{
    gv_diff_clear(&comparison->diff);
    for (size_t side = 0; side < GV_SIDES; side++) {
        gv_digest_clear(&comparison->sides[side].digest);
        gv_reading_clear(&comparison->sides[side].reading);
    }
}

/* Each side has its own selection and its own names, so the arguments are read once for each. */
static int parse(struct comparison *comparison, size_t side, const struct gv_command *command,
                 char **argv, struct gv_error *error)
{
    static const struct gv_option shared[] = {
        {"json", 0, NULL, "print JSON", gv_set_flag, offsetof(struct gv_reading, json)},
        {0},
    };
    static const struct gv_option own[] = {
        {"flame-graph", 0, "FILE", "also write a differential flame graph, as one HTML file",
         gv_set_string, offsetof(struct settings, flame)},
        {"limit", 'n', "N", "rows of each table, if fewer differ (5; all with --json or 0)",
         gv_set_limit, offsetof(struct settings, limit)},
        {"event", 'e', "EVENT", "the samples of this event, not of the timer", gv_set_string,
         offsetof(struct settings, event)},
        {"inline", 0, NULL, "count inlined functions apart from their callers", gv_set_flag,
         offsetof(struct settings, inlined)},
        {0},
    };
    struct gv_reading *reading = &comparison->sides[side].reading;
    reading->names = true;
    gv_aim_init(&reading->aim);
    const struct gv_option_group groups[] = {
        {shared, reading, "Options"},
        {own, &comparison->settings},
        gv_selection_group(&reading->selection),
        gv_naming_group(&reading->naming),
        {0},
    };
    int result = gv_command_parse(command, argv, groups, &reading->args, 2, 2,
                                  "OLD or NEW (a capture's file, or -)", error);
    if (result <= 0)
        return result;
    const char *name = comparison->names[side] = reading->args.operands.items[side];
    reading->args.operands.items[0] = name;
    if (!gv_source_is_target(name) && !reading->args.command)
        return 1;
    if (reading->args.command)
        gv_fail_usage(error, "diff runs no command");
    else
        gv_fail_usage(error, "there is no file %s", name);
    return gv_cure(error, "diff compares saved captures; make each with gavial record");
}

static int check_paths(const struct comparison *comparison, struct gv_error *error)
{
    const char *const *names = comparison->names, *flame = comparison->settings.flame;
    if (!strcmp(names[GV_OLD], "-") && !strcmp(names[GV_NEW], "-"))
        return gv_fail_usage(error, "only one of the two can be standard input");
    if (!flame)
        return 0;
    if (gv_file_is_stdout(flame))
        return gv_fail_usage(error,
                             "--flame-graph takes a file, since the tables go to standard output");
    const struct gv_outfile page = {.path = flame};
    if (gv_outfile_check_source(&page, names[GV_OLD], error) < 0 ||
        gv_outfile_check_source(&page, names[GV_NEW], error) < 0)
        return -1;
    return gv_outfile_check(&page, error);
}

static int read_side(struct side *side, const char *event_name, struct gv_error *error)
{
    struct gv_reading *reading = &side->reading;
    struct gv_source *source = reading->source;
    if (gv_digest_init(&side->digest, &reading->query, &reading->naming, event_name, error) < 0)
        return gv_context(error, "%s", source->name);
    if (gv_query_run(&reading->query, error) < 0 || gv_reading_finish(reading, error) < 0)
        return -1;
    GV_SCOPED(gv_profile_hints_clear) struct gv_profile_hints hints = {0};
    if (gv_digest_finish(&side->digest, error) < 0)
        return gv_context(error, "%s", source->name);
    if (side->digest.has_profile)
        gv_profile_hints_make(&hints, &side->digest.profile);
    /* Names that one side lacks look like a difference, but not if their share is too small. */
    while (hints.list.count &&
           GV_LAST(&hints.list).samples * 100 < side->digest.profile.total.samples)
        hints.list.count--;
    GV_EACH (hint, &hints.list)
        gv_error_add_context(&hint->problem, "%s", source->name);
    gv_warn_of_hints(&side->digest.profile, &hints);
    return 0;
}

static int write_flame(const struct comparison *comparison, struct gv_error *error)
{
    const struct gv_diff *diff = &comparison->diff;
    if (!diff->root) {
        gv_fail(error, "there is no flame graph, since a capture has no samples to compare");
        return gv_cure(error, "record both with the timer on (no -F 0), and with -g");
    }
    GV_SCOPED(gv_buffer_clear) struct gv_buffer subtitle = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    for (size_t side = 0; side < GV_SIDES; side++) {
        gv_buffer_printf(&subtitle, "%s %s, ", side ? ". New:" : "Old:", comparison->names[side]);
        gv_describe_profile(&diff->sides[side]->profile, &subtitle);
    }
    if (subtitle.failed)
        return gv_fail_memory(error);
    if (gv_flame_diff_write(&out, diff, (const char *)subtitle.data, error) < 0 ||
        gv_outfile_save(&(struct gv_outfile){.path = comparison->settings.flame},
                        gv_buffer_bytes(&out), error) < 0)
        return -1;
    if (!diff->sides[GV_OLD]->profile.has_stacks && !diff->sides[GV_NEW]->profile.has_stacks)
        gv_log_problem(GV_LOG_WARNING, "the captures have no stacks, so the graph is flat",
                       "record with -g, or --call-graph dwarf");
    gv_log(GV_LOG_INFO, "wrote %s", comparison->settings.flame);
    return 0;
}

static int print_json(const struct comparison *comparison, struct gv_error *error)
{
    json_t *result =
        gv_json_diff(&comparison->diff, comparison->names, comparison->settings.limit ?: SIZE_MAX);
    for (size_t side = 0; result && side < GV_SIDES; side++) {
        const struct gv_reading *reading = &comparison->sides[side].reading;
        const char *key = side ? "new" : "old";
        result =
            gv_json_set(result, key,
                        gv_json_merge(json_incref(json_object_get(result, key)),
                                      gv_json_ledger(&reading->source->model, &reading->ledger)));
    }
    return gv_json_write(stdout, result, JSON_INDENT(2) | JSON_REAL_PRECISION(9), error);
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    GV_SCOPED(clear) struct comparison comparison = {0};
    const struct settings *settings = &comparison.settings;
    struct side *old = &comparison.sides[GV_OLD], *new = &comparison.sides[GV_NEW];
    for (size_t side = 0; side < GV_SIDES; side++) {
        int result = parse(&comparison, side, command, argv, error);
        if (result <= 0)
            return result;
    }
    if (check_paths(&comparison, error) < 0 || gv_reading_open(&old->reading, error) < 0 ||
        gv_reading_open(&new->reading, error) < 0 || read_side(old, settings->event, error) < 0 ||
        read_side(new, settings->event, error) < 0)
        return -1;
    gv_diff_make(&comparison.diff, &old->digest, &new->digest, settings->inlined);
    GV_EACH (note, &comparison.diff.notes)
        gv_log_problem(GV_LOG_WARNING, note->cause, note->cure);
    if (settings->flame && write_flame(&comparison, error) < 0)
        return -1;
    if (old->reading.json)
        return print_json(&comparison, error);
    return gv_print_diff(&comparison.diff, comparison.names, settings->limit ?: ROWS_AS_TEXT,
                         error);
}

const struct gv_command gv_diff_command = {
    .name = "diff",
    .summary = "Compare two captures, and say which differences are more than noise",
    .usage = "OLD NEW [OPTIONS]",
    .examples = "  gavial diff before.gav after.gav\n"
                "  gavial diff before.gav after.gav --comm 'audio*' --from +2s\n"
                "  gavial diff before.gav after.gav --flame-graph diff.html\n",
    .names = true,
    .run = run,
};
