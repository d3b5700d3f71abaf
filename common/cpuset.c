#include "common/cpuset.h"

#include <ctype.h>

void gv_cpuset_clear(struct gv_cpuset *set)
{
    GV_RELEASE(&set->words);
}

bool gv_cpuset_add(struct gv_cpuset *set, uint32_t cpu)
{
    if (!GV_EXTEND(&set->words, cpu / 64 + 1))
        return false;
    set->words.items[cpu / 64] |= 1ULL << cpu % 64;
    return true;
}

bool gv_cpuset_has(const struct gv_cpuset *set, uint32_t cpu)
{
    return cpu / 64 < set->words.count && set->words.items[cpu / 64] >> cpu % 64 & 1;
}

size_t gv_cpuset_count(const struct gv_cpuset *set)
{
    size_t count = 0;
    GV_EACH (word, &set->words)
        count += (size_t)__builtin_popcountll(*word);
    return count;
}

int gv_cpuset_next(const struct gv_cpuset *set, int from)
{
    for (uint32_t cpu = (uint32_t)from; cpu / 64 < set->words.count; cpu++)
        if (gv_cpuset_has(set, cpu))
            return (int)cpu;
    return -1;
}

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static bool read_cpu(const char **text, uint32_t *cpu)
{
    const char *start = skip_space(*text);
    char *end;
    unsigned long value = strtoul(start, &end, 10);
    *text = skip_space(end);
    *cpu = (uint32_t)value;
    return isdigit((unsigned char)*start) && value <= GV_HIGHEST_CPU;
}

int gv_cpuset_parse(struct gv_cpuset *set, const char *list, struct gv_error *error)
{
    set->words.count = 0;
    for (const char *at = skip_space(list); *at;) {
        uint32_t first, last;
        bool good = read_cpu(&at, &first);
        last = first;
        if (good && *at == '-') {
            at++;
            good = read_cpu(&at, &last) && first <= last;
        }
        if (!good || (*at && *at++ != ',')) {
            gv_fail_usage(error, "'%s' is not a list of CPUs", list);
            return gv_cure(error, "write numbers and ranges, such as 0-3,6");
        }
        for (uint32_t cpu = first; cpu <= last; cpu++)
            if (!gv_cpuset_add(set, cpu))
                return gv_fail_memory(error);
    }
    return 0;
}

void gv_cpuset_format(const struct gv_cpuset *set, struct gv_buffer *out)
{
    const char *comma = "";
    gv_buffer_printf(out, "%s", "");
    for (int first = gv_cpuset_next(set, 0); first >= 0; comma = ",") {
        int last = first;
        while (gv_cpuset_has(set, (uint32_t)last + 1))
            last++;
        gv_buffer_printf(out, "%s%d", comma, first);
        if (last > first)
            gv_buffer_printf(out, "-%d", last);
        first = gv_cpuset_next(set, last + 1);
    }
}
