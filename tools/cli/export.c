#include <strings.h>

#include "common/file.h"
#include "common/log.h"
#include "common/outfile.h"
#include "tools/cli/view_command.h"
#include "tools/export/export.h"
#include "tools/views/profiling.h"

enum {
    MOST_WARNINGS = 5,
};

struct request {
    struct gv_profiling profiling;
    const struct gv_export_format *format;
    struct gv_outfile output;
    struct gv_export export;
    bool reader_left; /* of standard output */
};

static void clear(void *state)
{
    struct request *request = state;
    gv_export_clear(&request->export);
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

static int prepare(void *state, struct gv_error *error)
{
    struct request *request = state;
    const struct gv_run *run = &request->profiling.run;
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
    if (run->json && gv_file_is_stdout(request->output.path))
        return gv_fail_usage(error, "--json and -o - would share standard output");
    if (gv_outfile_check_source(&request->output, run->reading.name, error) < 0)
        return -1;
    const struct gv_profile_options *profile = &request->profiling.options;
    if ((profile->event || profile->off_cpu) && !(request->format->traits & GV_EXPORT_PROFILE)) {
        gv_fail_usage(error, "--%s is for pprof and folded, and %s holds every event",
                      profile->off_cpu ? "off-cpu" : "event", request->format->name);
        return gv_cure(error, "gavial record chooses the events of a board");
    }
    request->output.text = request->format->traits & GV_EXPORT_TEXT;
    if (gv_outfile_check(&request->output, error) < 0)
        return -1;
    return request->format->traits & GV_EXPORT_PROFILE
               ? gv_profiling_prepare(&request->profiling, true, error)
               : 0;
}

/* What is not named now stays so. */
static void warn_of_names(struct gv_warnings *warnings, const struct gv_naming *naming)
{
    size_t count = 0;
    const struct gv_module *module;
    struct gv_error problem;
    for (size_t id = 0; (module = gv_symbols_module(naming->symbols, id)); id++)
        if (gv_module_problem(module, &problem) && count++ < MOST_WARNINGS)
            gv_warn(warnings, problem.cure, "%s", problem.cause);
    if (count > MOST_WARNINGS)
        gv_warn(warnings, "", "and so for %zu more files; gavial top --json lists them",
                count - MOST_WARNINGS);
}

/* A format reads the source with a query of its own. */
static int follow(void *state, struct gv_error *error)
{
    struct request *request = state;
    struct gv_reading *reading = &request->profiling.run.reading;
    bool standard = !strcmp(request->output.path, "-");
    if (gv_outfile_open(&request->output, error) < 0)
        return -1;
    request->export = (struct gv_export){
        reading->source,          &reading->selection,
        reading->naming,          request->profiling.options,
        .fd = request->output.fd, .output = standard ? "standard output" : request->output.path,
    };
    int result = request->format->write(&request->export, error);
    /* Whoever closed the pipe has what they wanted. */
    request->reader_left = result < 0 && standard && error->code == EPIPE;
    return request->reader_left ? 0 : result;
}

static int finish(void *state, struct gv_error *error)
{
    struct request *request = state;
    struct gv_warnings *warnings = &request->profiling.run.warnings;
    if (request->reader_left)
        return 0;
    if (request->format->traits & GV_EXPORT_NAMES)
        warn_of_names(warnings, request->export.naming);
    if (!request->export.events)
        gv_warn(warnings, "", "no event lies in what was selected");
    return gv_outfile_finish(&request->output, error);
}

static void write_json(void *state, struct gv_json_writer *out)
{
    const struct request *request = state;
    gv_json_put(out, "format", json_string(request->format->name));
    gv_json_put(out, "output", gv_json_text(request->output.path));
    gv_json_put(out, "events", gv_json_u64(request->export.events));
    gv_json_put(out, "size", gv_json_u64(request->export.size));
}

static void print(void *state)
{
    const struct request *request = state;
    if (strcmp(request->output.path, "-") != 0)
        gv_log(GV_LOG_INFO, "wrote %s to %s: %s events", gv_format_size(request->export.size).text,
               request->output.path, gv_format_count(request->export.events).text);
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"format", 'f', "FORMAT", "one of those below (by the output's extension)", set_format,
         offsetof(struct request, format)},
        {"output", 'o', "FILE", "where to write, or - for standard output", gv_set_string,
         offsetof(struct request, output.path)},
        GV_PROFILING_OPTIONS,
        GV_PROFILING_COMMAND_OPTIONS,
        {0},
    };
    /* It writes a file, so it is not in the registry, where a request of the GUI would find it. */
    static const struct gv_view view = {
        .name = "export",
        .names = true,
        .json_form = GV_JSON_NO_LEDGER,
        .size = sizeof(struct request),
        .command_options = options,
        .prepare = prepare,
        .follow = follow,
        .finish = finish,
        .write_json = write_json,
        .print = print,
        .clear = clear,
    };
    return gv_command_run_view(command, &view, argv, error);
}

const struct gv_command gv_export_command = {
    .name = "export",
    .summary = "Write a capture, or a part of it, in the format of another tool",
    .usage = "SOURCE -o FILE [--format FORMAT] [OPTIONS]",
    .examples = "  gavial export run.gav --from +2s --to +3s -o part.pftrace\n",
    .print_more_help = print_formats,
    .run = run,
};
