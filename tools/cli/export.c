#include <strings.h>

#include "common/file.h"
#include "common/log.h"
#include "common/outfile.h"
#include "tools/cli/profiling.h"
#include "tools/export/export.h"
#include "tools/formats/results_json.h"

enum {
    MOST_WARNINGS = 5,
};

struct request {
    struct gv_profiling profiling;
    const struct gv_export_format *format;
    struct gv_outfile output;
};

static void request_clear(struct request *request)
{
    gv_outfile_clear(&request->output);
    gv_profiling_clear(&request->profiling);
}

static int set_format(void *field, const char *value, struct gv_error *error)
{
    const struct gv_export_format **format = field;
    *format = gv_export_format_find(value, error);
    return *format ? 0 : -1;
}

static void print_formats(void)
{
    puts("\nFormats:");
    for (const struct gv_export_format *format = gv_export_formats; format->name; format++)
        printf("  %-9s %-9s %s\n", format->name, format->extension, format->summary);
}

static int check(struct request *request, const struct gv_reading *reading, struct gv_error *error)
{
    if (!request->output.path) {
        gv_fail_usage(error, "no output is named");
        return gv_cure(error, "add -o FILE, or -o - for standard output");
    }
    const char *extension = strrchr(request->output.path, '.');
    for (const struct gv_export_format *format = gv_export_formats; format->name; format++)
        if (!request->format && extension && !strcasecmp(extension, format->extension))
            request->format = format;
    if (!request->format) {
        gv_fail_usage(error, "the name %s does not tell the format", request->output.path);
        return gv_cure(error, "add --format; gavial export --help lists the formats");
    }
    if (reading->json && gv_file_is_stdout(request->output.path))
        return gv_fail_usage(error, "--json and -o - would share standard output");
    if (gv_outfile_check_source(&request->output, reading->args.operands.items[0], error) < 0)
        return -1;
    const struct gv_profile_options *profile = &request->profiling.options;
    if ((profile->event || profile->off_cpu) && !(request->format->traits & GV_EXPORT_PROFILE)) {
        gv_fail_usage(error, "--%s is for pprof and folded, and %s holds every event",
                      profile->off_cpu ? "off-cpu" : "event", request->format->name);
        return gv_cure(error, "gavial record chooses the events of a board");
    }
    request->output.text = request->format->traits & GV_EXPORT_TEXT;
    return gv_outfile_check(&request->output, error);
}

/* What is not named now stays so. */
static void warn_of_names(const struct gv_naming *naming)
{
    size_t count = 0;
    const struct gv_module *module;
    struct gv_error problem;
    for (size_t id = 0; (module = gv_symbols_module(naming->symbols, id)); id++)
        if (gv_module_problem(module, &problem) && count++ < MOST_WARNINGS)
            gv_log_problem(GV_LOG_WARNING, problem.cause, problem.cure);
    if (count > MOST_WARNINGS)
        gv_log(GV_LOG_WARNING, "and so for %zu more files; gavial top --json lists them",
               count - MOST_WARNINGS);
}

static int tell(const struct gv_export *export, const struct request *request,
                const struct gv_reading *reading, struct gv_error *error)
{
    if (request->format->traits & GV_EXPORT_NAMES)
        warn_of_names(export->naming);
    if (!export->events)
        gv_log(GV_LOG_WARNING, "no event lies in what was selected");
    if (reading->json)
        return gv_json_write(stdout,
                             json_pack("{s:s,s:o,s:o,s:o}", "format", request->format->name,
                                       "output", gv_json_text(request->output.path), "events",
                                       gv_json_u64(export->events), "size",
                                       gv_json_u64(export->size)),
                             JSON_INDENT(2), error);
    if (strcmp(request->output.path, "-") != 0)
        gv_log(GV_LOG_INFO, "wrote %s to %s: %s events", gv_format_size(export->size).text,
               request->output.path, gv_format_count(export->events).text);
    return 0;
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"format", 'f', "FORMAT", "one of those below (by the output's extension)", set_format,
         offsetof(struct request, format)},
        {"output", 'o', "FILE", "where to write, or - for standard output", gv_set_string,
         offsetof(struct request, output.path)},
        GV_PROFILING_OPTIONS,
        {0},
    };
    GV_SCOPED(request_clear) struct request request = {0};
    struct gv_reading *reading = &request.profiling.reading;
    int result = gv_reading_parse(reading, command, argv,
                                  (struct gv_option_group){options, &request}, error);
    if (result <= 0)
        return result;
    if (check(&request, reading, error) < 0 ||
        (request.format->traits & GV_EXPORT_PROFILE
             ? gv_profiling_open(&request.profiling, true, error)
             : gv_reading_open(reading, error)) < 0)
        return -1;

    bool standard = !strcmp(request.output.path, "-");
    if (gv_outfile_open(&request.output, error) < 0)
        return -1;
    GV_SCOPED(gv_export_clear)
    struct gv_export export = {
        reading->source,         &reading->selection,
        &reading->naming,        request.profiling.options,
        .fd = request.output.fd, .output = standard ? "standard output" : request.output.path,
    };
    /* Whoever closed the pipe has what they wanted. */
    if (request.format->write(&export, error) < 0)
        return standard && error->code == EPIPE ? 0 : -1;
    if (gv_reading_finish(reading, error) < 0 || gv_outfile_finish(&request.output, error) < 0)
        return -1;
    return tell(&export, &request, reading, error);
}

const struct gv_command gv_export_command = {
    .name = "export",
    .summary = "Write a capture, or a part of it, in the format of another tool",
    .usage = "SOURCE -o FILE [--format FORMAT] [OPTIONS]",
    .examples = "  gavial export run.gav -o run.pftrace\n"
                "  gavial export run.gav --from +2s --to +3s --debug-dir build -o part.gav\n",
    .names = true,
    .print_more_help = print_formats,
    .run = run,
};
