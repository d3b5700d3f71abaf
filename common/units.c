#include "common/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"
#include "common/text.h"

struct unit {
    const char *names; /* each followed by '|' */
    uint64_t scale;
};

static uint64_t find_scale(const struct unit *units, const char *name)
{
    size_t length = strlen(name);
    for (; units->names; units++)
        for (const char *at = units->names; *at; at = strchr(at, '|') + 1)
            if (strcspn(at, "|") == length && !strncasecmp(at, name, length))
                return units->scale;
    return 0;
}

/* In whole numbers, since a double cannot hold a timestamp to the nanosecond. */
static bool parse_scaled(const char *text, const struct unit *units, uint64_t *value)
{
    static const char digits[] = "0123456789";
    char copy[64];
    if (snprintf(copy, sizeof(copy), "%s", text) >= (int)sizeof(copy))
        return false;
    char *whole = gv_text_trim(copy);
    size_t whole_length = strspn(whole, digits);
    char *fraction = whole + whole_length + (whole[whole_length] == '.');
    size_t fraction_length = strspn(fraction, digits);
    uint64_t scale = find_scale(units, gv_text_trim(fraction + fraction_length));
    if (!scale || whole_length + fraction_length == 0)
        return false;

    uint64_t total = 0, part = 0;
    for (size_t i = 0; i < whole_length; i++)
        if (__builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, whole[i] - '0', &total))
            return false;
    for (size_t i = fraction_length; i > 0; i--)
        part = (part + (uint64_t)(fraction[i - 1] - '0') * scale) / 10;
    return !__builtin_mul_overflow(total, scale, &total) &&
           !__builtin_add_overflow(total, part, value) && *value <= INT64_MAX;
}

int gv_parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value,
                    struct gv_error *error)
{
    static const struct unit plain[] = {{"|", 1}, {0}};
    if (strchr(text, '.') || !parse_scaled(text, plain, value) || *value < least || *value > most)
        return gv_fail_usage(error, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
                             least, most);
    return 0;
}

int gv_parse_time(const char *text, uint64_t *ns, struct gv_error *error)
{
    static const struct unit units[] = {
        {"ns|", 1},
        {"us|µs|", GV_MICROSECOND},
        {"ms|", GV_MILLISECOND},
        {"|s|sec|", GV_SECOND},
        {"m|min|", 60 * GV_SECOND},
        {"h|", 3600 * GV_SECOND},
        {"d|", 86400 * GV_SECOND},
        {0},
    };
    if (parse_scaled(text, units, ns))
        return 0;
    gv_fail_usage(error, "'%s' is not a time", text);
    return gv_cure(error, "write a number and a unit (ns, us, ms, s, m, h, d), such as 1.5s");
}

int gv_parse_size(const char *text, uint64_t *bytes, struct gv_error *error)
{
    static const struct unit units[] = {
        {"|b|", 1}, {"k|kb|kib|", 1 << 10}, {"m|mb|mib|", 1 << 20}, {"g|gb|gib|", 1 << 30}, {0},
    };
    if (parse_scaled(text, units, bytes))
        return 0;
    gv_fail_usage(error, "'%s' is not a size", text);
    return gv_cure(error, "write a number and a unit (K, M, G), such as 16M");
}

int gv_parse_bool(const char *text, bool *value, struct gv_error *error)
{
    static const struct unit words[] = {{"no|false|off|0|", 1}, {"yes|true|on|1|", 2}, {0}};
    uint64_t found = text ? find_scale(words, text) : 2;
    if (!found)
        return gv_fail_usage(error, "'%s' is neither yes nor no", text);
    *value = found == 2;
    return 0;
}

static struct gv_label format_time(uint64_t ns, bool rough)
{
    static const struct unit units[] = {
        {"s", GV_SECOND}, {"ms", GV_MILLISECOND}, {"us", GV_MICROSECOND}, {0}};
    struct gv_label label;
    const struct unit *unit = units;
    while (unit->scale > ns)
        unit++;
    if (unit->scale)
        snprintf(label.text, sizeof(label.text), "%.*f %s", rough ? ns < 10 * unit->scale : 3,
                 (double)ns / (double)unit->scale, unit->names);
    else
        snprintf(label.text, sizeof(label.text), "%" PRIu64 "%s", ns, ns ? " ns" : "");
    return label;
}

struct gv_label gv_format_time(uint64_t ns)
{
    return format_time(ns, false);
}

struct gv_label gv_format_rough_time(uint64_t ns)
{
    return format_time(ns, true);
}

struct gv_label gv_format_timestamp(uint64_t ns)
{
    struct gv_label label;
    snprintf(label.text, sizeof(label.text), "%" PRIu64 ".%09" PRIu64, ns / GV_SECOND,
             ns % GV_SECOND);
    return label;
}

struct gv_label gv_format_size(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct gv_label label;
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < GV_LENGTH(names); unit++)
        value /= 1024;
    snprintf(label.text, sizeof(label.text), "%.*f %s", unit ? 1 : 0, value, names[unit]);
    return label;
}

struct gv_label gv_format_count(uint64_t count)
{
    struct gv_label label = {0};
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    for (int i = 0, used = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            label.text[used++] = ',';
        label.text[used++] = digits[i];
    }
    return label;
}
