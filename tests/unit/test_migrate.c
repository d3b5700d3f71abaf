/* Migrations on made boards, and filters of them. */
#include "tests/support/unit.h"

#include "protocol/message.h"
#include "tests/support/builder.h"
#include "tools/analysis/finding.h"
#include "tools/analysis/migrate.h"
#include "tools/engine/source.h"
#include "tools/model/filter.h"

struct bench {
    struct gv_builder made;
    uint16_t type;
    struct gv_selection selection;
    struct gv_source *source;
    struct gv_migrate migrate;
};

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));
    assert_non_null(bench);
    gv_builder_init(&bench->made, 4, 8);
    bench->type = gv_builder_tracepoint(&bench->made, GV_MIGRATE_EVENT, gv_made_migrate_format);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    gv_migrate_clear(&bench->migrate);
    gv_source_free(bench->source);
    gv_selection_clear(&bench->selection);
    gv_builder_clear(&bench->made);
    free(bench);
    return 0;
}

static void add_cache(struct bench *bench, Gv__Cpu *cpu, uint32_t level, char *type, char *cpus)
{
    Gv__Cache *cache = GV_MESSAGE_ADD(cpu, caches, &gv__cache__descriptor, &bench->made.arena);
    assert_non_null(cache);
    cache->level = level;
    cache->type = type;
    cache->cpus = cpus;
}

static void move(struct bench *bench, uint64_t time, int32_t tid, int32_t from, int32_t to)
{
    struct {
        int32_t type, running;
        char comm[16];
        int32_t tid, priority, from, to;
    } raw = {301, 1, "audio", tid, -1, from, to};
    gv_builder_sample(&bench->made, &(struct gv_sample){GV_MADE_START + time, .event = bench->type,
                                                        .raw = {(uint8_t *)&raw, sizeof(raw)}});
}

static void move_about(struct bench *bench)
{
    gv_builder_open(&bench->made);
    move(bench, 1, 10, 0, 1);
    move(bench, 2, 10, 1, 2);
    move(bench, 3, 10, 2, 2);
    move(bench, 250, 11, 3, 2);
    move(bench, 251, 10, 2, 3);
    move(bench, 252, 10, 3, 0);
}

static struct gv_source *open_source(struct bench *bench, uint64_t end)
{
    struct gv_error error;
    gv_builder_end(&bench->made, end);
    bench->source = gv_open_bytes(bench->made.out.data, bench->made.out.size, &error);
    assert_non_null(bench->source);
    assert_true(gv_selection_bind(&bench->selection, &bench->source->model, &error) == 0);
    return bench->source;
}

static const struct gv_migrate *count_until(struct bench *bench, uint64_t end)
{
    struct gv_error error;
    struct gv_source *source = open_source(bench, end);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, source, &bench->selection);
    assert_int_equal(gv_migrate_init(&bench->migrate, &query,
                                     (struct gv_migrate_options){.interval = 100}, &error),
                     0);
    gv_made_run(&query, NULL, NULL);
    gv_migrate_finish(&bench->migrate);
    return &bench->migrate;
}

#define EXPECT(counts, ...) \
    assert_memory_equal(&(counts), (&(struct gv_migration_counts){__VA_ARGS__}), sizeof(counts))

static void by_interval_task_and_pair(void **state)
{
    struct bench *bench = *state;
    for (size_t i = 0; i < 4; i++) {
        Gv__Cpu *cpu = bench->made.summary->cpus[i];
        add_cache(bench, cpu, 3, "Unified", i < 3 ? "0-2" : "3");
        add_cache(bench, cpu, 2, "Instruction", "0-3");
        add_cache(bench, cpu, 2, "Data", i < 2 ? "0-1" : i == 2 ? "2" : "3");
    }
    move_about(bench);
    gv_builder_gap(&bench->made, 1, GV__GAP__REASON__LOST, 120, 130);
    const struct gv_migrate *migrate = count_until(bench, 260);
    assert_int_equal(migrate->caches.basis, GV_BASIS_CACHES);
    EXPECT(migrate->counts, 5, {1, 5}, {2, 5});
    assert_int_equal(migrate->intervals.count, 3);
    EXPECT(migrate->intervals.items[0].counts, 2, {1, 2}, {2, 2});
    EXPECT(migrate->intervals.items[1].counts, 0);
    assert_true(migrate->intervals.items[1].has_gap && !migrate->intervals.items[2].has_gap);
    assert_int_equal(migrate->intervals.items[2].to, GV_MADE_START + 260);
    assert_int_equal(migrate->tasks.items[0].task->tid, 10);
    EXPECT(migrate->tasks.items[0].counts, 4, {1, 4}, {2, 4});
    assert_int_equal(gv_migrate_between(migrate, 3, 2), 1);
    assert_int_equal(gv_migrate_between(migrate, 2, 1), 0);
}

static void a_cpu_that_comes_online_shares_what_it_says_and_one_never_seen_is_unknown(void **state)
{
    struct bench *bench = *state;
    Gv__Cpu **cpus = bench->made.summary->cpus;
    add_cache(bench, cpus[0], 2, "Unified", "0");
    add_cache(bench, cpus[2], 2, "Unified", "2");
    cpus[1]->online = cpus[3]->online = false;
    move_about(bench);
    cpus[1]->online = true;
    add_cache(bench, cpus[1], 2, "Unified", "0-1");
    Gv__Hotplug hotplug = GV__HOTPLUG__INIT;
    hotplug.time = GV_MADE_START + 50;
    hotplug.cpu = cpus[1];
    gv_builder_message(&bench->made, GV_FRAME_HOTPLUG, &hotplug.base);
    EXPECT(count_until(bench, 300)->counts, 5, {1, 2}, {1, 2});
}

static void clusters_stand_in_where_no_cache_is_shared(void **state)
{
    struct bench *bench = *state;
    char *own[] = {"0", "1", "2", "3"};
    for (size_t i = 0; i < 4; i++) {
        add_cache(bench, bench->made.summary->cpus[i], 2, "Unified", own[i]);
        bench->made.summary->cpus[i]->cluster_cpus = i < 2 ? "0-1" : "2-3";
    }
    move_about(bench);
    EXPECT(count_until(bench, 300)->counts, 5, {0, 0}, {3, 5});
    assert_int_equal(bench->migrate.caches.basis, GV_BASIS_CLUSTERS);
}

static void an_older_arm_kernel_gives_clusters_as_packages(void **state)
{
    struct bench *bench = *state;
    for (int i = 0; i < 4; i++)
        bench->made.summary->cpus[i]->package = i / 2;
    move_about(bench);
    EXPECT(count_until(bench, 300)->counts, 5, {0, 0}, {3, 5});
}

static void with_neither_nothing_is_made_up(void **state)
{
    struct bench *bench = *state;
    move_about(bench);
    EXPECT(count_until(bench, 300)->counts, 5);
    assert_int_equal(bench->migrate.caches.basis, GV_BASIS_UNKNOWN);
}

static void a_migration_is_selected_by_the_moved_task_and_either_cpu(void **state)
{
    struct bench *bench = *state;
    move_about(bench);
    assert_true(gv_cpuset_add(&bench->selection.cpus, 3) && GV_PUSH(&bench->selection.pids, 10));
    EXPECT(count_until(bench, 300)->counts, 2);
}

static void intervals_widen_rather_than_grow_without_bound(void **state)
{
    struct bench *bench = *state;
    move_about(bench);
    const struct gv_migrate *migrate = count_until(bench, 1ULL << 50);
    assert_true(migrate->intervals.count <= 1 << 18);
    EXPECT(migrate->intervals.items[0].counts, 5);
    assert_int_equal(migrate->intervals.items[1].from, migrate->intervals.items[0].to);
}

static void keep_first(void *context, const struct gv_event *event)
{
    struct gv_kept *first = context;
    if (!first->held)
        gv_keep(first, event->sample);
}

static void filters_mean_what_they_mean_to_the_kernel(void **state)
{
    enum {
        FAILS,
        PASSES,
        REFUSED
    };
    static const struct {
        const char *text;
        int result;
    } cases[] = {
        {"pid == 10", PASSES},
        {" pid!=0xa ", FAILS},
        {"prio < 0 && prio >= -1 && !(prio > -1) && prio <= 5", PASSES},
        {"dest_cpu & 2", FAILS},
        {"pid == 10 || pid == 1 && pid == 2", PASSES},
        {"(pid == 10 || pid == 1) && pid == 2", FAILS},
        {"pid == 1 && pid == 2 || cpu == 0", PASSES},
        {"comm == \"audio\" && comm != 'aud' && comm ~ \"a?d*\" && comm ~ \"!x*\"", PASSES},
        {"comm ~ \"aud\"", FAILS},
        {"", REFUSED},
        {"pid = 10", REFUSED},
        {"pid == ten", REFUSED},
        {"comm < \"a\"", REFUSED},
        {"comm == \"a", REFUSED},
        {"(pid == 10", REFUSED},
        {"pid == 10)", REFUSED},
        {"nothing == 1", REFUSED},
        {"((((((((((((((((((((((((((pid == 1))))))))))))))))))))))))))", REFUSED},
    };
    struct bench *bench = *state;
    struct gv_error error;
    struct gv_event event;
    move_about(bench);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    GV_SCOPED(gv_kept_clear) struct gv_kept first = {0};
    gv_query_init(&query, open_source(bench, 300), &gv_everything);
    gv_made_run(&query, &(struct gv_handlers){.event = keep_first}, &first);
    assert_true(gv_kept_event(&first, query.model, &event));
    for (size_t i = 0; i < GV_LENGTH(cases); i++) {
        GV_SCOPED(gv_filter_clear) struct gv_filter filter = {0};
        int result = gv_filter_parse(&filter, event.type, cases[i].text, &error) < 0
                         ? REFUSED
                         : gv_filter_passes(&filter, &event);
        if (result != cases[i].result)
            fail_msg("%s gives %d", cases[i].text, result);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(by_interval_task_and_pair),
        TEST(a_cpu_that_comes_online_shares_what_it_says_and_one_never_seen_is_unknown),
        TEST(clusters_stand_in_where_no_cache_is_shared),
        TEST(an_older_arm_kernel_gives_clusters_as_packages),
        TEST(with_neither_nothing_is_made_up),
        TEST(a_migration_is_selected_by_the_moved_task_and_either_cpu),
        TEST(intervals_widen_rather_than_grow_without_bound),
        TEST(filters_mean_what_they_mean_to_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
