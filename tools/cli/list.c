#include <strings.h>

#include "common/log.h"
#include "tools/cli/command.h"
#include "tools/client/functions.h"
#include "tools/client/requests.h"
#include "tools/engine/source.h"
#include "tools/formats/json_writer.h"
#include "tools/formats/stat_json.h"
#include "tools/formats/table.h"
#include "tools/model/naming.h"

static void print_counter(const Gv__Offer *offer)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer remarks = {0};
    const char *const labels[] = {"or ", "in ", "on CPUs ", "", ""};
    const char *const texts[] = {offer->alias, offer->unit, offer->cpus, offer->operands,
                                 offer->thumb ? "Thumb code, which cannot be probed" : ""};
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
    static const char *const headings[] = {"Other events",
                                           "Software counters",
                                           "Hardware counters",
                                           "PMU events",
                                           "Tracepoints, and their fields",
                                           "Functions",
                                           "Static probes, and their arguments",
                                           "System calls"};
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
        puts(catalog->file ? "Nothing in that file matches." : "No event of the board matches.");
}

/* Spells the words as --probe would, if they are about probes: PATH[:GLOB], PATH GLOB, kernel:GLOB
 * or syscall:GLOB. A glob that is a plain word is looked for within names. */
static const char *probe_among(const char *const *words, size_t count, bool is_file,
                               struct gv_arena *arena)
{
    if (!count || count > 2 ||
        (!is_file && !strchr("/.", **words) && strncasecmp(*words, "kernel:", 7) != 0 &&
         strncasecmp(*words, "syscall:", 8) != 0))
        return NULL;
    size_t length = strcspn(*words, ":");
    const char *glob = count == 2 ? words[1] : (*words)[length] ? *words + length + 1 : "";
    const char *around = strpbrk(glob, "*?[") ? "" : "*";
    return gv_arena_printf(arena, "%s%.*s:%s%s%s", is_file && **words != '/' ? "./" : "",
                           (int)length, *words, around, glob, around);
}

static bool is_program(const char *path)
{
    GV_AUTO(gv_elf_free) struct gv_elf *file = gv_elf_open(path);
    return file;
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {{"json", 0, NULL, "print JSON", gv_set_flag, 0},
                                               {0}};
    bool json = false;
    GV_SCOPED(gv_naming_clear) struct gv_naming naming = {0};
    const struct gv_option_group groups[] = {
        {options, &json, "Options"}, gv_naming_group(&naming), {0}};
    GV_SCOPED(gv_args_clear) struct gv_args args = {0};
    int result = gv_command_parse(command, argv, groups, &args, 1, SIZE_MAX,
                                  "the TARGET (a board, or local)", error);
    if (result <= 0)
        return result;
    const char *target = args.operands.items[0];
    bool is_file = !gv_source_is_target(target);
    if (args.command)
        return gv_fail_usage(error, "list takes no command");
    if (is_file && !is_program(target)) {
        gv_fail_usage(error, "%s is no program, and list asks a board", target);
        return gv_cure(error, "gavial info %s shows the events of a capture", target);
    }
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    const char *const *words = args.operands.items + !is_file;
    size_t globs = args.operands.count - !is_file;
    const char *probe = probe_among(words, globs, is_file, &arena);
    if (gv_places_check(&naming.places, error) < 0)
        return -1;
    GV_AUTO(gv_link_free)
    struct gv_link *link =
        gv_link_new(is_file ? "local" : target, (struct gv_launch){0}, -1, error);
    const Gv__Catalog *catalog =
        !link   ? NULL
        : probe ? gv_link_list_probes(link, probe, &naming.places, &arena, error)
                : gv_link_list(link, words, globs, &arena, error);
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
    .summary = "List the events that a board has, or what can be probed in a file",
    .usage = "[TARGET] [PATH] [GLOB | WORD | sw | hw | pmu | tracepoint]...",
    .examples = "  gavial list my-board\n"
                "  gavial list my-board 'sched:*' hw\n"
                "  gavial list my-board /usr/bin/camera 'encode_*'\n",
    .run = run,
};
