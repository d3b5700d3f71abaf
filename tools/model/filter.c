#include "tools/model/filter.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

/* Each level holds two results at most, and all must fit the bits of a word. */
#define MAX_DEPTH 24

struct parser {
    struct gv_filter *filter;
    const struct gv_event_type *type;
    const char *at;
    int depth;
    struct gv_error *error;
};

static bool skip(struct parser *parser, const char *token)
{
    parser->at += strspn(parser->at, " \t\r\n");
    bool found = !strncmp(parser->at, token, strlen(token));
    parser->at += found ? strlen(token) : 0;
    return found;
}

static int expected(const struct parser *parser, const char *what)
{
    gv_fail_usage(parser->error, "the filter needs %s at %s%.40s%s", what, *parser->at ? "'" : "",
                  *parser->at ? parser->at : "its end", *parser->at ? "'" : "");
    return gv_cure(parser->error, "write it like: dest_cpu == 2 && comm ~ \"audio*\"");
}

static void push(struct parser *parser, struct gv_filter_step step)
{
    GV_PUSH(&parser->filter->steps, step);
}

static int parse_field(struct parser *parser, struct gv_filter_test *test)
{
    char name[64];
    int length = 0;
    while (isalnum((unsigned char)parser->at[length]) || parser->at[length] == '_')
        length++;
    if (!length)
        return expected(parser, "a field");
    snprintf(name, sizeof(name), "%.*s", length, parser->at);
    parser->at += length;
    test->field = tep_find_any_field(parser->type->format, name);
    if (test->field || !strcasecmp(name, "cpu"))
        return 0;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer names = {0};
    for (const struct tep_format_field *field = parser->type->format->format.fields; field;
         field = field->next)
        gv_buffer_printf(&names, "%s, ", field->name);
    gv_fail_usage(parser->error, "%s has no field '%s'", parser->type->name, name);
    return gv_cure(parser->error, "it has %scommon_pid and cpu",
                   names.size ? (const char *)names.data : "");
}

static int parse_text(struct parser *parser, struct gv_filter_test *test)
{
    char quote[] = {*parser->at, 0};
    const char *end = *quote == '"' || *quote == '\'' ? strstr(parser->at + 1, quote) : NULL;
    if (!end)
        return expected(parser, "text in quotes");
    test->text =
        gv_arena_copy(&parser->filter->arena, parser->at + 1, (size_t)(end - parser->at - 1));
    parser->at = end + 1;
    return 0;
}

static int parse_test(struct parser *parser)
{
    static const char *const for_text[] = {"==", "!=", "~", NULL};
    static const char *const for_numbers[] = {"==", "!=", "<=", ">=", "<", ">", "&", NULL};
    struct gv_filter_step step = {'t'};
    if (parse_field(parser, &step.test) < 0)
        return -1;
    bool is_text = step.test.field && step.test.field->flags & TEP_FIELD_IS_STRING;
    const char *const *operation = is_text ? for_text : for_numbers;
    while (*operation && !skip(parser, *operation))
        operation++;
    if (!*operation)
        return expected(parser, is_text ? "==, != or ~" : "a comparison");
    snprintf(step.test.operation, sizeof(step.test.operation), "%s", *operation);
    skip(parser, "");
    if (is_text) {
        if (parse_text(parser, &step.test) < 0)
            return -1;
        push(parser, step);
        return 0;
    }
    char *end;
    errno = 0;
    step.test.number = strtoull(parser->at, &end, 0);
    if (errno || end == parser->at)
        return expected(parser, "a number");
    parser->at = end;
    push(parser, step);
    return 0;
}

static int parse_either(struct parser *parser);

static int parse_one(struct parser *parser)
{
    bool negated = false;
    while (skip(parser, "!"))
        negated = !negated;
    if (!skip(parser, "(")) {
        if (parse_test(parser) < 0)
            return -1;
    } else if (parser->depth++ == MAX_DEPTH) {
        return gv_fail_usage(parser->error, "the filter nests more than %d deep", MAX_DEPTH);
    } else if (parse_either(parser) < 0) {
        return -1;
    } else if (!skip(parser, ")")) {
        return expected(parser, "a )");
    } else {
        parser->depth--;
    }
    if (negated)
        push(parser, (struct gv_filter_step){'!'});
    return 0;
}

static int parse_series(struct parser *parser, const char *joint, int (*part)(struct parser *))
{
    if (part(parser) < 0)
        return -1;
    while (skip(parser, joint)) {
        if (part(parser) < 0)
            return -1;
        push(parser, (struct gv_filter_step){*joint});
    }
    return 0;
}

static int parse_both(struct parser *parser)
{
    return parse_series(parser, "&&", parse_one);
}

static int parse_either(struct parser *parser)
{
    return parse_series(parser, "||", parse_both);
}

int gv_filter_parse(struct gv_filter *filter, const struct gv_event_type *type, const char *text,
                    struct gv_error *error)
{
    struct parser parser = {filter, type, text, 0, error};
    if (parse_either(&parser) < 0)
        return -1;
    return *parser.at ? expected(&parser, "&& or ||") : 0;
}

void gv_filter_clear(struct gv_filter *filter)
{
    GV_RELEASE(&filter->steps);
    gv_arena_clear(&filter->arena);
}

static bool text_passes(const struct gv_filter_test *test, struct gv_bytes bytes)
{
    char text[256];
    snprintf(text, sizeof(text), "%.*s", (int)bytes.size,
             bytes.data ? (const char *)bytes.data : "");
    if (*test->operation != '~')
        return !strcmp(text, test->text) == (*test->operation == '=');
    bool negated = *test->text == '!';
    return !fnmatch(test->text + negated, text, 0) != negated;
}

static bool passes(const struct gv_filter_test *test, const struct gv_event *event)
{
    const struct tep_format_field *field = test->field;
    if (test->text)
        return text_passes(test, gv_field_bytes(field, event->sample->raw));
    bool is_signed = field && field->flags & TEP_FIELD_IS_SIGNED;
    uint64_t value =
        field ? gv_field_number(gv_field_bytes(field, event->sample->raw), is_signed) : event->cpu;
    int order = is_signed ? GV_COMPARE((int64_t)value, (int64_t)test->number)
                          : GV_COMPARE(value, test->number);
    if (*test->operation == '&')
        return value & test->number;
    if (*test->operation == '!')
        return order;
    return strchr(test->operation, order < 0 ? '<' : order > 0 ? '>' : '=');
}

bool gv_filter_passes(const struct gv_filter *filter, const struct gv_event *event)
{
    uint64_t stack = 1;
    GV_EACH (step, &filter->steps) {
        if (step->kind == 't')
            stack = stack << 1 | passes(&step->test, event);
        else if (step->kind == '!')
            stack ^= 1;
        else if (step->kind == '|')
            stack = stack >> 1 | (stack & 1);
        else
            stack = stack >> 1 & (stack | ~1ULL);
    }
    return stack & 1;
}
