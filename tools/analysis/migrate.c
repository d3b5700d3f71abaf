#include "tools/analysis/migrate.h"

#define MAX_INTERVALS ((size_t)1 << 18)

void gv_migrate_clear(struct gv_migrate *migrate)
{
    gv_caches_clear(&migrate->caches);
    gv_map_clear(&migrate->pair_of);
    gv_arena_clear(&migrate->arena);
    GV_RELEASE(&migrate->intervals);
    GV_RELEASE(&migrate->tasks);
    GV_RELEASE(&migrate->pairs);
}

static void add_counts(struct gv_migration_counts *sum, const struct gv_migration_counts *more)
{
    sum->total += more->total;
    sum->l2.same += more->l2.same;
    sum->l2.known += more->l2.known;
    sum->llc.same += more->llc.same;
    sum->llc.known += more->llc.known;
}

static void widen(struct gv_migrate *migrate)
{
    struct gv_migration_interval *items = migrate->intervals.items;
    migrate->interval *= 2;
    for (size_t i = 0; i < migrate->intervals.count; i++) {
        if (i % 2)
            add_counts(&items[i / 2].counts, &items[i].counts);
        else
            items[i / 2] = items[i];
        items[i / 2].to = items[i / 2].from + migrate->interval;
    }
    migrate->intervals.count = (migrate->intervals.count + 1) / 2;
}

/* `time` is no earlier than the start. */
static struct gv_migration_interval *interval_at(struct gv_migrate *migrate, uint64_t time)
{
    while ((time - migrate->from) / migrate->interval >= MAX_INTERVALS)
        widen(migrate);
    size_t index = (size_t)((time - migrate->from) / migrate->interval);
    while (migrate->intervals.count <= index) {
        uint64_t from = migrate->from + migrate->intervals.count * migrate->interval;
        GV_PUSH(&migrate->intervals,
                (struct gv_migration_interval){from, from + migrate->interval});
    }
    return &migrate->intervals.items[index];
}

static uint64_t pair_key(uint32_t from_cpu, uint32_t to_cpu)
{
    return (uint64_t)from_cpu << 16 | to_cpu;
}

static struct gv_migration_pair *find_pair(struct gv_migrate *migrate, uint32_t from, uint32_t to)
{
    struct gv_migration_pair *pair = gv_map_get(&migrate->pair_of, pair_key(from, to));
    if (pair)
        return pair;
    pair = gv_arena_alloc(&migrate->arena, sizeof(*pair));
    *pair = (struct gv_migration_pair){from, to};
    gv_map_put(&migrate->pair_of, pair_key(from, to), pair);
    GV_PUSH(&migrate->pairs, pair);
    return pair;
}

uint64_t gv_migrate_between(const struct gv_migrate *migrate, uint32_t from_cpu, uint32_t to_cpu)
{
    const struct gv_migration_pair *pair =
        gv_map_get(&migrate->pair_of, pair_key(from_cpu, to_cpu));
    return pair ? pair->count : 0;
}

bool gv_migration_read(struct gv_migration *migration, const struct gv_event *event)
{
    if (event->role != GV_ROLE_MIGRATION)
        return false;
    *migration =
        (struct gv_migration){.time = event->time,
                              .task = event->target,
                              .from_cpu = (uint32_t)gv_event_number(event, GV_FIELD_FROM_CPU),
                              .to_cpu = (uint32_t)gv_event_number(event, GV_FIELD_CPU)};
    struct gv_bytes comm = gv_event_bytes(event, GV_FIELD_COMM);
    if (comm.data)
        memcpy(migration->comm.text, comm.data, GV_MIN(comm.size, GV_COMM_SIZE));
    /* The kernel also reports a task that is put on the CPU where it already is. */
    return migration->from_cpu != migration->to_cpu &&
           GV_MAX(migration->from_cpu, migration->to_cpu) <= GV_HIGHEST_CPU;
}

static void count(struct gv_migrate *migrate, struct gv_migration *migration)
{
    /* Groups are enabled and disabled one by one, so a few events lie outside the capture. */
    uint64_t time = GV_MAX(GV_MIN(migration->time, migrate->model->end_time - 1), migrate->from);
    gv_caches_update(&migrate->caches, migrate->model);
    struct gv_sharing sharing = migration->sharing =
        gv_caches_between(&migrate->caches, migration->from_cpu, migration->to_cpu);
    struct gv_migration_counts one = {1,
                                      {sharing.l2 == GV_YES, sharing.l2 != GV_UNKNOWN},
                                      {sharing.llc == GV_YES, sharing.llc != GV_UNKNOWN}};
    GV_EXTEND(&migrate->tasks, (size_t)migration->task->index + 1);
    struct gv_migration_task *row = &migrate->tasks.items[migration->task->index];
    row->task = migration->task;
    add_counts(&row->counts, &one);
    add_counts(&interval_at(migrate, time)->counts, &one);
    add_counts(&migrate->counts, &one);
    find_pair(migrate, migration->from_cpu, migration->to_cpu)->count++;
}

static void on_event(void *context, const struct gv_event *event)
{
    struct gv_migrate *migrate = context;
    const struct gv_selection *selection = migrate->selection;
    const struct gv_migrate_options *options = &migrate->options;
    struct gv_migration migration;
    if (event->type != migrate->type || event->time < selection->from ||
        event->time >= selection->to ||
        (options->wants && !options->wants(options->context, event)) ||
        !gv_migration_read(&migration, event) ||
        !gv_selection_has_task(selection, migration.task) ||
        !(gv_selection_has_cpu(selection, migration.from_cpu) ||
          gv_selection_has_cpu(selection, migration.to_cpu)))
        return;
    count(migrate, &migration);
    if (options->take)
        options->take(options->context, event, &migration);
}

int gv_migrate_init(struct gv_migrate *migrate, struct gv_query *query,
                    struct gv_migrate_options options, struct gv_error *error)
{
    struct gv_model *model = query->model;
    *migrate = (struct gv_migrate){.model = model,
                                   .selection = query->selection,
                                   .type = gv_model_role(model, GV_ROLE_MIGRATION),
                                   .options = options,
                                   .from = GV_MAX(query->selection->from, model->start_time),
                                   .interval = GV_MAX(options.interval, 1)};
    if (!migrate->type) {
        gv_fail(error, "the capture has no " GV_MIGRATE_EVENT " events");
        return gv_cure(error, "record with --wakeups, or with -e " GV_MIGRATE_EVENT);
    }
    gv_caches_update(&migrate->caches, model);
    gv_query_subscribe(query, &(struct gv_handlers){.event = on_event}, migrate);
    return 0;
}

/* Any CPU may move any task, so a gap on any hides migrations; but an offline CPU moves none. */
static void mark_gaps(struct gv_migrate *migrate)
{
    GV_EACH (item, &migrate->model->gaps) {
        const struct gv_gap *gap = *item;
        if (gap->reason == GV__GAP__REASON__OFFLINE || gap->to < migrate->from ||
            !gv_gap_hides(gap, migrate->type))
            continue;
        uint64_t first = (GV_MAX(gap->from, migrate->from) - migrate->from) / migrate->interval;
        for (uint64_t i = first;
             i < migrate->intervals.count && migrate->intervals.items[i].from <= gap->to; i++)
            migrate->intervals.items[i].has_gap = true;
    }
}

size_t gv_migrate_advance(struct gv_migrate *migrate, uint64_t time)
{
    time = GV_MIN(time, migrate->selection->to);
    if (time <= migrate->from)
        return 0;
    interval_at(migrate, time - 1);
    mark_gaps(migrate);
    return (size_t)((time - migrate->from) / migrate->interval);
}

static int by_total(const void *left, const void *right)
{
    const struct gv_migration_task *a = left, *b = right;
    return GV_COMPARE(b->counts.total, a->counts.total)
               ?: GV_COMPARE(a->task->tid, b->task->tid) ?: GV_COMPARE(a->task->birth, b->task->birth);
}

static int by_cpus(const void *left, const void *right)
{
    const struct gv_migration_pair *a = *(void *const *)left, *b = *(void *const *)right;
    return GV_COMPARE(a->from_cpu, b->from_cpu) ?: GV_COMPARE(a->to_cpu, b->to_cpu);
}

/* A capture of 2s lasts a little longer, and that sliver is no interval of its own. */
static bool is_sliver(const struct gv_migrate *migrate, const struct gv_migration_interval *last)
{
    return !last->counts.total && !last->has_gap &&
           migrate->to - last->from < migrate->interval / 20;
}

void gv_migrate_finish(struct gv_migrate *migrate)
{
    migrate->to = GV_MAX(GV_MIN(migrate->model->end_time, migrate->selection->to), migrate->from);
    gv_migrate_advance(migrate, migrate->to);
    if (migrate->intervals.count > 1 && is_sliver(migrate, &GV_LAST(&migrate->intervals)))
        migrate->intervals.count--;
    if (migrate->intervals.count)
        GV_LAST(&migrate->intervals).to = migrate->to;
    size_t kept = 0;
    GV_EACH (row, &migrate->tasks)
        if (row->task)
            migrate->tasks.items[kept++] = *row;
    migrate->tasks.count = kept;
    GV_SORT(&migrate->tasks, by_total);
    GV_SORT(&migrate->pairs, by_cpus);
    gv_caches_update(&migrate->caches, migrate->model);
}
