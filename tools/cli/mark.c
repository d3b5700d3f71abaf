#include <math.h>

#include "common/buffer.h"
#include "common/log.h"
#include "common/units.h"
#include "protocol/gavial_mark.h"
#include "tools/cli/command.h"

struct request {
    bool begin;
    bool end;
    const char *value;
    const char *id;
    bool quiet;
};

static int choose(const struct request *request, enum gavial_mark_kind *kind, double *value,
                  struct gv_error *error)
{
    if (request->begin + request->end + !!request->value > 1)
        return gv_fail_usage(error, "give only one of --begin, --end and --value");
    /* Each run is a process of its own, so its spans are those that any process may end. */
    *kind = request->begin   ? GAVIAL_MARK_SHARED_BEGIN
            : request->end   ? GAVIAL_MARK_SHARED_END
            : request->value ? GAVIAL_MARK_VALUE
                             : GAVIAL_MARK_INSTANT;
    if (request->id && request->value)
        return gv_fail_usage(error, "a value has no --id");
    if (request->id)
        *kind = request->begin ? GAVIAL_MARK_ID_BEGIN
                : request->end ? GAVIAL_MARK_ID_END
                               : GAVIAL_MARK_ID_INSTANT;
    char *end = NULL;
    *value = request->value ? strtod(request->value, &end) : 0;
    if (end && (end == request->value || end[strspn(end, " \t\r\n")] || !isfinite(*value)))
        return gv_fail_usage(error, "--value: '%s' is not a number", request->value);
    return 0;
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"begin", 0, NULL, "begin a span named TEXT", gv_set_flag, offsetof(struct request, begin)},
        {"end", 0, NULL, "end the span named TEXT", gv_set_flag, offsetof(struct request, end)},
        {"value", 0, "NUMBER", "give a value of the counter named TEXT", gv_set_string,
         offsetof(struct request, value)},
        {"id", 0, "N", "tell this span or instant from others of its TEXT", gv_set_string,
         offsetof(struct request, id)},
        {"quiet", 'q', NULL, "do not warn when no capture is running", gv_set_flag,
         offsetof(struct request, quiet)},
        {0},
    };
    struct request request = {0};
    const struct gv_option_group groups[] = {{options, &request, "Options"}, {0}};
    GV_SCOPED(gv_args_clear) struct gv_args args = {0};
    int result = gv_command_parse(command, argv, groups, &args, 0, SIZE_MAX, "", error);
    if (result <= 0)
        return result;
    for (char **word = args.command; word && *word; word++)
        GV_PUSH(&args.operands, *word);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    GV_EACH (word, &args.operands)
        gv_buffer_printf(&text, "%s%s", text.size ? " " : "", *word);
    if (!text.size) {
        gv_fail_usage(error, "the TEXT is missing");
        return gv_cure(error, "usage: gavial %s %s", command->name, command->usage);
    }
    enum gavial_mark_kind kind;
    double value;
    if (choose(&request, &kind, &value, error) < 0)
        return -1;
    uint64_t id = 0;
    if (request.id && gv_parse_number(request.id, 0, INT64_MAX, &id, error) < 0)
        return gv_context(error, "--id");
    if (text.size > GAVIAL_MARK_TEXT)
        gv_log(GV_LOG_WARNING, "the text is cut at %d bytes", GAVIAL_MARK_TEXT);

    result = request.id ? gavial_mark_with_id(kind, (const char *)text.data, id)
                        : gavial_mark_any(kind, (const char *)text.data, value);
    if (result == 0 && !request.quiet)
        gv_log(GV_LOG_WARNING, "no capture is running on this machine, so nothing was recorded");
    if (result >= 0)
        return GV_EXIT_DONE;
    if (!gavial_mark_ring_1)
        return gv_fail(error, "cannot make the shared memory that markers go through");
    gv_fail(error, "a capture did not take the marker");
    return gv_cure(error, "its gaviald is stopped or starved; see gaviald's --priority");
}

const struct gv_command gv_mark_command = {
    .name = "mark",
    .summary = "Put a marker into the captures that are running on this machine",
    .usage = "[OPTIONS] TEXT",
    .examples = "  gavial mark 'cable pulled'\n"
                "  gavial mark --begin update; ./update; gavial mark --end update\n"
                "  gavial mark --value 17 queue\n",
    .run = run,
};
