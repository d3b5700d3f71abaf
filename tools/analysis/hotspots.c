#include "tools/analysis/hotspots.h"

#include <string.h>

#include "tools/symbols/blocking.h"

struct row {
    struct gv_hotspot hotspot;
    struct row *next; /* with the same key */
    /* The last entry that was added to each sum, so that it is added once. */
    const struct gv_profile_entry *in_total, *in_callers, *in_callees;
};

/* The rows of one location's frames, innermost first. */
struct frames {
    struct row **rows;
    size_t count;
};

struct counter {
    const struct gv_profile *profile;
    const struct gv_hotspot_options *options;
    struct gv_arena arena;
    struct gv_map rows;
    size_t row_count;
    GV_VECTOR(struct frames) locations; /* by id */
    uint64_t total_frames;
};

static void counter_clear(struct counter *counter)
{
    gv_arena_clear(&counter->arena);
    gv_map_clear(&counter->rows);
    GV_RELEASE(&counter->locations);
}

/* A C++ function may be named without its parameters. */
static bool is_named(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    return strncmp(name, wanted, length) == 0 && (!name[length] || name[length] == '(');
}

static struct row *row_for(struct counter *counter, uint64_t key, struct gv_hotspot hotspot)
{
    struct row *first = gv_map_get(&counter->rows, key), *row = first;
    for (; row; row = row->next)
        if (row->hotspot.file == hotspot.file)
            return row;
    row = gv_arena_alloc(&counter->arena, sizeof(*row));
    *row = (struct row){hotspot, first};
    row->hotspot.chosen =
        counter->options->function && is_named(hotspot.name, counter->options->function);
    counter->row_count++;
    gv_map_put(&counter->rows, key, row);
    return row;
}

static struct row *row_of_source(struct counter *counter, struct gv_source_line source)
{
    const struct gv_function *function = source.function;
    const struct gv_module *module = function->module;
    if (counter->options->by == GV_BY_LIBRARY)
        return row_for(counter, module->id, (struct gv_hotspot){module->name, module});
    if (counter->options->by == GV_BY_FUNCTION)
        source = (struct gv_source_line){function};
    return row_for(counter, (uint64_t)source.line << 32 | function->id,
                   (struct gv_hotspot){function->name, module, source.file, source.line});
}

static const struct frames *frames_of(struct counter *counter, struct gv_location *location)
{
    GV_EXTEND(&counter->locations, (size_t)location->id + 1);
    struct frames *frames = &counter->locations.items[location->id];
    if (frames->count)
        return frames;
    enum gv_grouping by = counter->options->by;
    struct gv_source_line own;
    struct gv_sources sources = gv_profile_sources(
        counter->profile, location,
        by == GV_BY_LINE || (by == GV_BY_FUNCTION && counter->options->inlined), &own);
    frames->rows = gv_arena_alloc(&counter->arena, sources.count * sizeof(struct row *));
    for (; frames->count < sources.count; frames->count++)
        frames->rows[frames->count] = row_of_source(counter, sources.items[frames->count]);
    return frames;
}

static void add_once(struct gv_amount *sum, const struct gv_profile_entry **last,
                     const struct gv_profile_entry *entry)
{
    if (*last != entry)
        gv_amount_add(sum, entry->amount);
    *last = entry;
}

static void count_frames(struct counter *counter, const struct gv_profile_entry *entry)
{
    struct row *callee = NULL;
    size_t first = counter->profile->off_cpu ? gv_blocking_call(entry->stack) : 0;
    for (size_t i = first; i < entry->stack->depth; i++) {
        const struct frames *frames = frames_of(counter, entry->stack->frames[i].location);
        for (size_t j = 0; j < frames->count; j++) {
            struct row *row = frames->rows[j];
            if (!callee)
                gv_amount_add(&row->hotspot.self, entry->amount);
            if (callee && callee->hotspot.chosen)
                add_once(&row->hotspot.as_caller, &row->in_callers, entry);
            if (callee && row->hotspot.chosen)
                add_once(&callee->hotspot.as_callee, &callee->in_callees, entry);
            add_once(&row->hotspot.total, &row->in_total, entry);
            row->hotspot.occurrences += entry->amount.samples;
            callee = row;
        }
        counter->total_frames += frames->count * entry->amount.samples;
    }
}

static void count_task(struct counter *counter, const struct gv_profile_entry *entry)
{
    const struct gv_profile_thread *thread = entry->thread;
    bool by_thread = counter->options->by == GV_BY_THREAD;
    struct row *row =
        row_for(counter, by_thread ? thread->id : thread->process_id,
                (struct gv_hotspot){by_thread ? thread->last_comm : thread->process_comm,
                                    .thread = thread});
    gv_amount_add(&row->hotspot.self, entry->amount);
    gv_amount_add(&row->hotspot.total, entry->amount);
    row->hotspot.occurrences += entry->stack->depth * entry->amount.samples;
    counter->total_frames += entry->stack->depth * entry->amount.samples;
}

static int by_heat(const void *left, const void *right)
{
    const struct gv_hotspot *a = left, *b = right;
    int order = GV_COMPARE(b->self.weight, a->self.weight);
    order = order ? order : GV_COMPARE(b->total.weight, a->total.weight);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : GV_COMPARE(a->line, b->line);
}

static void relate(struct gv_relatives *relatives, const struct gv_hotspot *row,
                   struct gv_amount amount)
{
    if (amount.samples)
        GV_PUSH(&relatives->list, (struct gv_relative){row, amount});
}

static int by_amount(const void *left, const void *right)
{
    const struct gv_relative *a = left, *b = right;
    return GV_COMPARE(b->amount.weight, a->amount.weight) ?: by_heat(a->hotspot, b->hotspot);
}

void gv_hotspots_make(struct gv_hotspots *hotspots, const struct gv_profile *profile,
                      const struct gv_hotspot_options *options)
{
    GV_SCOPED(counter_clear) struct counter counter = {profile, options};
    bool by_task = options->by == GV_BY_THREAD || options->by == GV_BY_PROCESS;
    GV_EACH (entry, &profile->entries)
        (by_task ? count_task : count_frames)(&counter, entry);

    hotspots->total_frames = counter.total_frames;
    GV_RESERVE(&hotspots->rows, counter.row_count);
    size_t position = 0;
    for (const struct row *row; (row = gv_map_next(&counter.rows, &position));)
        for (; row; row = row->next)
            hotspots->rows.items[hotspots->rows.count++] = row->hotspot;
    GV_SORT(&hotspots->rows, by_heat);
    GV_EACH (row, &hotspots->rows) {
        relate(&hotspots->callers, row, row->as_caller);
        relate(&hotspots->callees, row, row->as_callee);
    }
    GV_SORT(&hotspots->callers.list, by_amount);
    GV_SORT(&hotspots->callees.list, by_amount);
}

void gv_hotspots_clear(struct gv_hotspots *hotspots)
{
    GV_RELEASE(&hotspots->rows);
    GV_RELEASE(&hotspots->callers.list);
    GV_RELEASE(&hotspots->callees.list);
}
