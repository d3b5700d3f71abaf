#include "common/log.h"
#include "tools/cli/command.h"
#include "tools/client/requests.h"
#include "tools/engine/source.h"
#include "tools/formats/json_writer.h"
#include "tools/formats/stat_json.h"
#include "tools/formats/table.h"

static void print_counter(const Gv__Offer *offer)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer remarks = {0};
    const char *const labels[] = {"or ", "in ", "on CPUs "};
    const char *const texts[] = {offer->alias, offer->unit, offer->cpus};
    for (size_t i = 0; i < GV_LENGTH(texts); i++)
        if (*texts[i])
            gv_buffer_printf(&remarks, "%s%s%s", remarks.size ? ", " : "", labels[i], texts[i]);
    if (remarks.size)
        gv_print_line("  %-38s %s", offer->name, (const char *)remarks.data);
    else
        gv_print_line("  %s", offer->name);
}

/* The whole list has thousands, so there each has one line. */
static void print_tracepoint(const Gv__Offer *offer, bool with_types)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer names = {0};
    for (size_t i = 0; !with_types && i < offer->n_fields; i++)
        gv_buffer_printf(&names, " %s", offer->fields[i]->name);
    if (names.size)
        gv_print_line("  %-38s%s", offer->name, (const char *)names.data);
    else
        gv_print_line("  %s", offer->name);
    for (size_t i = 0; with_types && i < offer->n_fields; i++)
        gv_print_line("      %-24s %s", offer->fields[i]->name, offer->fields[i]->type);
}

static void print_catalog(const Gv__Catalog *catalog, bool with_types)
{
    static const char *const headings[] = {"Other events", "Software counters", "Hardware counters",
                                           "PMU events", "Tracepoints, and their fields"};
    for (size_t i = 0; i < catalog->n_offers; i++) {
        const Gv__Offer *offer = catalog->offers[i];
        const char *heading = headings[(size_t)offer->kind < GV_LENGTH(headings) ? offer->kind : 0];
        if (!i)
            puts(heading);
        else if (offer->kind != catalog->offers[i - 1]->kind)
            gv_print_heading(heading);
        if (offer->kind == GV__OFFER__KIND__TRACEPOINT)
            print_tracepoint(offer, with_types);
        else
            print_counter(offer);
    }
    if (!catalog->n_offers)
        puts("No event of the board matches.");
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {{"json", 0, NULL, "print JSON", gv_set_flag, 0},
                                               {0}};
    bool json = false;
    const struct gv_option_group groups[] = {{options, &json, "Options"}, {0}};
    GV_SCOPED(gv_args_clear) struct gv_args args = {0};
    int result = gv_command_parse(command, argv, groups, &args, 1, SIZE_MAX,
                                  "the TARGET (a board, or local)", error);
    if (result <= 0)
        return result;
    const char *target = args.operands.items[0];
    if (args.command)
        return gv_fail_usage(error, "list takes no command");
    if (!gv_source_is_target(target)) {
        gv_fail_usage(error, "%s is a file, and list asks a board", target);
        return gv_cure(error, "gavial info %s shows the events of a capture", target);
    }
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    GV_AUTO(gv_link_free)
    struct gv_link *link = gv_link_new(target, (struct gv_launch){0}, -1, error);
    size_t globs = args.operands.count - 1;
    const Gv__Catalog *catalog =
        link ? gv_link_list(link, args.operands.items + 1, globs, &arena, error) : NULL;
    if (!catalog)
        return -1;
    for (size_t i = 0; i < catalog->n_notes; i++)
        gv_log_problem(GV_LOG_WARNING, catalog->notes[i]->cause, catalog->notes[i]->cure);
    if (json)
        gv_json_print(gv_json_catalog(catalog));
    else
        print_catalog(catalog, globs);
    return 0;
}

const struct gv_command gv_list_command = {
    .name = "list",
    .summary = "List the events that a board has, with each tracepoint's fields",
    .usage = "TARGET [GLOB | WORD | sw | hw | pmu | tracepoint]...",
    .examples = "  gavial list my-board\n"
                "  gavial list my-board 'sched:*' hw\n",
    .run = run,
};
