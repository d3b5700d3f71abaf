/* A budget as people write it. */
#include <math.h>
#include <strings.h>

#include "common/ini_file.h"
#include "common/text.h"
#include "common/typed.h"
#include "common/units.h"
#include "tools/why/budget.h"

#define MOST_LIMITS 1024
#define LONGEST_SQL 16384
#define HEADINGS "begin each part with [thread NAME], [span NAME] or [query NAME]"

struct reading {
    struct gv_ini ini;
    struct gv_budget *budget;
    struct gv_budgeted *subject; /* of the section that is being read */
};

const char *gv_limit_name(enum gv_limit_kind kind)
{
    static const char *const names[GV_LIMIT_KINDS] = {
        "p99-latency", "max-latency", "missed-deadlines", "cpu-share", "switch-rate", "max", "min"};
    return names[kind];
}

static int check_section(const struct reading *reading, struct gv_error *error)
{
    const struct gv_budgeted *subject = reading->subject;
    bool any = false;
    GV_EACH (limit, &reading->budget->limits) {
        any |= limit->subject == subject;
        if (limit->subject != subject || limit->kind != GV_LIMIT_MISSED_DEADLINES ||
            !subject->is_span || subject->deadline)
            continue;
        gv_fail(error, "the span %s of line %d has no deadline to miss", subject->name,
                subject->line);
        return gv_cure(error, "add a line such as deadline = 2ms");
    }
    if (subject && subject->is_query && !subject->sql) {
        gv_fail(error, "the query %s of line %d has no SQL", subject->name, subject->line);
        return gv_cure(error, "add a line such as sql = select count(*) from gap");
    }
    if (any || !subject)
        return 0;
    gv_fail(error, "%s, of line %d, has no limit", subject->name, subject->line);
    return gv_cure(error, "add one, such as %s",
                   subject->is_query ? "max = 0" : "max-latency = 1ms");
}

static int take_heading(void *context, char *text, struct gv_error *error)
{
    struct reading *reading = context;
    struct gv_arena *arena = &reading->budget->arena;
    if (check_section(reading, error) < 0)
        return -1;
    const char *kind = strsep(&text, " \t:");
    bool is_span = !strcasecmp(kind, "span"), is_query = !strcasecmp(kind, "query");
    char *name = text ? gv_typed_unquote(gv_text_trim(text)) : NULL;
    if ((!is_span && !is_query && strcasecmp(kind, "thread") != 0) || !name || !*name) {
        gv_fail(error, "this heading names no thread, span or query");
        return gv_cure(error, HEADINGS);
    }
    struct gv_budgeted subject = {gv_arena_string(arena, name), is_span, reading->ini.line,
                                  is_query};
    reading->subject = gv_arena_copy(arena, &subject, sizeof(subject));
    return 0;
}

static int parse_amount(const char *text, const char *unit, double *amount, struct gv_error *error)
{
    char *end;
    *amount = strtod(text, &end);
    bool number = end != text && isfinite(*amount) && *amount >= 0;
    end += strspn(end, " \t");
    if (number && (!*end || !strcasecmp(end, unit)))
        return 0;
    return gv_fail(error, "'%s' is not a number, such as 25%s", text, unit);
}

/* A bare number would be seconds, which lets nearly anything pass. */
static int parse_time(const char *text, uint64_t *ns, struct gv_error *error)
{
    if (gv_parse_time(text, ns, error) < 0)
        return -1;
    if (!*ns || strpbrk(text, "smhdSMHD"))
        return 0;
    gv_fail(error, "'%s' has no unit", text);
    return gv_cure(error, "write a time such as 500us or 2ms");
}

/* A query's result is any number, and a time stands for its nanoseconds. */
static int parse_result(struct gv_limit *limit, const char *text, struct gv_error *error)
{
    char *end;
    uint64_t ns;
    limit->allowed = strtod(text, &end);
    if (end != text && !*end && isfinite(limit->allowed))
        return 0;
    if (gv_parse_time(text, &ns, error) < 0) {
        gv_fail(error, "'%s' is neither a number nor a time", text);
        return gv_cure(error, "write one such as 0, 2.5 or 500us");
    }
    limit->allowed = (double)ns;
    limit->is_time = true;
    return 0;
}

static int parse_limit(struct gv_limit *limit, const char *value, struct gv_error *error)
{
    uint64_t number = 0;
    if (limit->subject->is_query)
        return parse_result(limit, value, error);
    if (limit->kind >= GV_LIMIT_MAX) {
        gv_fail(error, "this limit is for queries");
        return gv_cure(error, "did you mean max-latency?");
    }
    if (limit->kind >= GV_LIMIT_CPU_SHARE && limit->subject->is_span)
        return gv_fail(error, "this limit is for threads, and not for spans");
    if (limit->kind >= GV_LIMIT_CPU_SHARE)
        return parse_amount(value, limit->kind == GV_LIMIT_CPU_SHARE ? "%" : "/s", &limit->allowed,
                            error);
    int result = limit->kind == GV_LIMIT_MISSED_DEADLINES
                     ? gv_parse_number(value, 0, UINT32_MAX, &number, error)
                     : parse_time(value, &number, error);
    limit->allowed = (double)number;
    return result;
}

static int add_limit(struct reading *reading, enum gv_limit_kind kind, const char *value,
                     struct gv_error *error)
{
    struct gv_budget *budget = reading->budget;
    struct gv_limit limit = {reading->subject, kind, reading->ini.line};
    GV_EACH (earlier, &budget->limits)
        if (earlier->subject == limit.subject && earlier->kind == kind)
            return gv_fail(error, "line %d has set this already", earlier->line);
    if (budget->limits.count == MOST_LIMITS)
        return gv_fail(error, "a budget has at most %d limits", MOST_LIMITS);
    if (parse_limit(&limit, value, error) < 0)
        return -1;
    GV_PUSH(&budget->limits, limit);
    return 0;
}

static int set_in_query(struct reading *reading, const char *name, const char *value,
                        struct gv_error *error)
{
    struct gv_budgeted *subject = reading->subject;
    for (enum gv_limit_kind kind = GV_LIMIT_MAX; kind <= GV_LIMIT_MIN; kind++)
        if (!strcmp(name, gv_limit_name(kind)))
            return add_limit(reading, kind, value, error);
    if (strcmp(name, "sql") != 0) {
        gv_fail(error, "a query has no such line");
        return gv_cure(error,
                       "write sql, max or min; each further line of SQL begins with sql = too");
    }
    if (subject->sql && strlen(subject->sql) > LONGEST_SQL)
        return gv_fail(error, "a query of several lines has at most %d bytes", LONGEST_SQL);
    subject->sql = gv_arena_printf(&reading->budget->arena, "%s%s%s", subject->sql ?: "",
                                   subject->sql ? "\n" : "", value);
    return 0;
}

static int set(struct reading *reading, const char *name, const char *value, struct gv_error *error)
{
    struct gv_nearest nearest = {name};
    if (reading->subject->is_query)
        return set_in_query(reading, name, value, error);
    if (!strcmp(name, "period"))
        return parse_time(value, &reading->subject->period, error);
    if (!strcmp(name, "deadline"))
        return parse_time(value, &reading->subject->deadline, error);
    for (enum gv_limit_kind kind = 0; kind < GV_LIMIT_KINDS; kind++) {
        if (!strcmp(name, gv_limit_name(kind)))
            return add_limit(reading, kind, value, error);
        if (kind < GV_LIMIT_MAX)
            gv_nearest_offer(&nearest, gv_limit_name(kind));
    }
    gv_fail(error, "there is no such limit");
    if (nearest.best)
        return gv_cure(error, "did you mean %s?", nearest.best);
    return gv_cure(error, "write p99-latency, max-latency, missed-deadlines, cpu-share, "
                          "switch-rate, period or deadline");
}

static int take_entry(void *context, const char *section, char *name, char *value,
                      struct gv_error *error)
{
    struct reading *reading = context;
    if (!reading->subject) {
        gv_fail(error, "this comes before any heading");
        return gv_cure(error, HEADINGS);
    }
    name = gv_ini_fold(name);
    return set(reading, name, value ?: "", error) < 0 ? gv_context(error, "%s", name) : 0;
}

int gv_budget_read(struct gv_budget *budget, const char *path, struct gv_error *error)
{
    struct reading reading = {{"budget", &reading, take_entry, take_heading}, budget};
    if (gv_ini_read(&reading.ini, path, error) < 0)
        return -1;
    if (!reading.subject) {
        gv_fail(error, "it has no limit, and so nothing could fail");
        gv_cure(error, HEADINGS);
    } else if (check_section(&reading, error) == 0) {
        return 0;
    }
    error->usage = true;
    return gv_context(error, "%s", path);
}
