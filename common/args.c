#include "common/args.h"

#include <string.h>

#include "common/cpuset.h"
#include "common/text.h"
#include "common/typed.h"
#include "common/units.h"

enum {
    HELP_INDENT = 27,
    HELP_WIDTH = 80,
};

int gv_set_flag(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_bool(value, field, error);
}

int gv_set_string(void *field, const char *value, struct gv_error *error)
{
    *(const char **)field = value;
    return *value ? 0 : gv_fail_usage(error, "the value is empty");
}

int gv_set_time(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_time(value, field, error);
}

int gv_set_cpus(void *field, const char *value, struct gv_error *error)
{
    if (gv_cpuset_parse(field, value, error) < 0)
        return -1;
    return gv_cpuset_count(field) ? 0 : gv_fail_usage(error, "the list of CPUs is empty");
}

struct match {
    const struct gv_option_group *group;
    const struct gv_option *option;
};

/* Finds an option by `name`, or by `letter` if that is NULL. */
static struct match find(const struct gv_option_group *groups, const char *name, char letter)
{
    for (; groups->options; groups++)
        for (const struct gv_option *option = groups->options; option->name; option++)
            if (name ? !strcmp(option->name, name) : option->letter == letter)
                return (struct match){groups, option};
    return (struct match){0};
}

static int fail_unknown(const struct gv_option_group *groups, const char *name,
                        struct gv_error *error)
{
    struct gv_nearest nearest = {.wanted = name};
    for (; groups->options; groups++)
        for (const struct gv_option *option = groups->options; option->name; option++)
            gv_nearest_offer(&nearest, option->name);
    gv_fail_usage(error, "unknown option --%s", name);
    if (nearest.best)
        return gv_cure(error, "did you mean --%s?", nearest.best);
    return gv_cure(error, "--help-all lists the options");
}

static int apply(struct match match, const char *value, struct gv_error *error)
{
    const struct gv_option *option = match.option;
    const struct gv_option_group *group = match.group;
    if (option->value && !value) {
        gv_fail_usage(error, "--%s needs a value", option->name);
        return gv_cure(error, "--%s %s: %s", option->name, option->value, option->help);
    }
    if (option->set((char *)group->target + option->offset, value, error) < 0)
        return gv_context(error, "--%s", option->name);
    return group->accepted ? group->accepted(group->target, option->name, value, error) : 0;
}

int gv_args_set(const struct gv_option_group *groups, const char *name, const char *value,
                struct gv_error *error)
{
    struct match match = find(groups, name, 0);
    return match.option ? apply(match, value, error) : fail_unknown(groups, name, error);
}

static bool is_listed(const char *name, const char *list)
{
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (length == strlen(name) && !strncmp(list, name, length))
            return true;
    }
    return false;
}

/* A path or a title may hold any character. Any other value is read as it looks. */
static int apply_typed(struct match match, char *value, struct gv_error *error)
{
    if (value && !is_listed(match.option->value ?: "", "FILE DIR PATH ADDR TEXT"))
        gv_typed_clean_value(value);
    return apply(match, value, error);
}

/* Takes the word after an option as its value, unless it is the "--" before a command. */
static char *take_value(char ***argv)
{
    return (*argv)[1] && strcmp((*argv)[1], "--") != 0 ? *++*argv : NULL;
}

static int parse_long(char ***argv, const struct gv_option_group *groups, struct gv_error *error)
{
    char *word = **argv + 2, *equals = strchr(word, '=');
    char name[64];
    snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
    struct match match = find(groups, name, 0);
    if (!match.option)
        return fail_unknown(groups, name, error);
    return apply_typed(match,
                       equals                ? equals + 1
                       : match.option->value ? take_value(argv)
                                             : NULL,
                       error);
}

static int parse_letters(char ***argv, const struct gv_option_group *groups, struct gv_error *error)
{
    for (char *at = **argv + 1; *at; at++) {
        struct match match = find(groups, NULL, *at);
        if (!match.option) {
            gv_fail_usage(error, "unknown option -%c", *at);
            return gv_cure(error, "--help-all lists the options");
        }
        if (match.option->value)
            return apply_typed(match, at[1] ? at + 1 : take_value(argv), error);
        if (apply(match, NULL, error) < 0)
            return -1;
    }
    return 0;
}

int gv_args_parse(struct gv_args *args, char **argv, const struct gv_option_group *groups,
                  struct gv_error *error)
{
    for (; *argv; argv++) {
        const char *word = *argv;
        if (!strcmp(word, "--")) {
            args->command = argv[1] ? argv + 1 : NULL;
            return args->command ? 0 : gv_fail_usage(error, "no command follows --");
        }
        args->help_all = !strcmp(word, "--help-all");
        if (args->help_all || !strcmp(word, "--help") || !strcmp(word, "-h")) {
            args->help = true;
            return 0;
        }
        if (word[0] != '-' || !word[1]) {
            if (!GV_PUSH(&args->operands, word))
                return gv_fail_memory(error);
        } else if ((word[1] == '-' ? parse_long : parse_letters)(&argv, groups, error) < 0) {
            return -1;
        }
    }
    return 0;
}

void gv_args_clear(struct gv_args *args)
{
    GV_RELEASE(&args->operands);
}

static void print_option(FILE *out, const struct gv_option *option)
{
    char letter[4] = "   ";
    if (option->letter)
        snprintf(letter, sizeof(letter), "-%c,", option->letter);
    int column = fprintf(out, "  %s --%s%s%s", letter, option->name, option->value ? " " : "",
                         option->value ?: "");
    for (const char *word = option->help; *word;) {
        int length = (int)strcspn(word, " ");
        if (column + 1 + length > HELP_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", GV_MAX(HELP_INDENT - column, 1), "", length, word);
        word += length + (word[length] == ' ');
    }
    fputc('\n', out);
}

void gv_args_print_help(FILE *out, const struct gv_option_group *groups, bool all)
{
    size_t left_out = 0;
    const char *title = NULL;
    for (const struct gv_option_group *group = groups; group->options; group++) {
        title = group->title ?: title;
        for (const struct gv_option *option = group->options; option->name; option++) {
            if (find(groups, option->name, 0).option != option)
                continue;
            if (!all && group->common && !is_listed(option->name, group->common)) {
                left_out++;
                continue;
            }
            if (title)
                fprintf(out, "\n%s:\n", GV_TAKE(title));
            print_option(out, option);
        }
    }
    if (left_out)
        fprintf(out, "\n--help-all lists %zu more options.\n", left_out);
}
