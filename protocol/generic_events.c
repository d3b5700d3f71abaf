#include "protocol/generic_events.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const struct gv_generic plain[] = {
    {"cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"alignment-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
    {"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
};

/* In the order of the kernel's numbers; accesses by operation, and then by result. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const accesses[] = {"loads",        "load-misses", "stores",
                                       "store-misses", "prefetches",  "prefetch-misses"};

bool gv_generic_next(size_t *position, struct gv_generic *event)
{
    size_t index = (*position)++;
    if (index < GV_LENGTH(plain)) {
        *event = plain[index];
        return true;
    }
    index -= GV_LENGTH(plain);
    size_t cache = index / GV_LENGTH(accesses), access = index % GV_LENGTH(accesses);
    if (cache >= GV_LENGTH(caches))
        return false;
    *event = (struct gv_generic){.type = PERF_TYPE_HW_CACHE,
                                 .config = cache | access / 2 << 8 | access % 2 << 16};
    snprintf(event->name, sizeof(event->name), "%s-%s", caches[cache], accesses[access]);
    return true;
}

bool gv_generic_find(const char *name, struct gv_generic *event)
{
    for (size_t position = 0; gv_generic_next(&position, event);)
        if (!strcasecmp(name, event->name) || (event->alias && !strcasecmp(name, event->alias)))
            return true;
    return false;
}

/* Returns the modifiers of `event`, such as ":u" or "", if it is called `name`; or NULL. */
static const char *modifiers_of(const char *event, const char *name)
{
    size_t length = strcspn(event, ":");
    return length == strlen(name) && !strncasecmp(event, name, length) ? event + length : NULL;
}

static bool is_alias_of(const char *alias, const char *event, const struct gv_generic *generic)
{
    const char *one = modifiers_of(alias, generic->alias);
    const char *other = modifiers_of(event, generic->name);
    return one && other && !strcmp(one, other);
}

bool gv_are_aliases(const char *first, const char *second)
{
    for (const struct gv_generic *generic = plain; generic < plain + GV_LENGTH(plain); generic++)
        if (generic->alias &&
            (is_alias_of(first, second, generic) || is_alias_of(second, first, generic)))
            return true;
    return false;
}

bool gv_generic_is_clock(uint32_t type, uint64_t config)
{
    return type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
}
