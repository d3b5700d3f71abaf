/* The tree of processes and its critical path, on made captures. Times are in milliseconds. */
#include "tests/support/unit.h"

#include "tests/support/builder.h"
#include "tools/analysis/critical_path.h"
#include "tools/analysis/process_groups.h"

#define MS 1000000ULL

enum {
    IDLE = 0,
    MAKE = 10,
    SERVER = 11,
    LONG = 20,
    SHORT = 21,
    WAKING_ID = 302,
    IN_IRQ = 0x08,
};

struct bench {
    struct gv_builder made;
    uint16_t waking; /* 0 in a capture without wakeups */
    struct gv_selection selection;
    struct gv_source *source;
    struct gv_query query;
    struct gv_process_tree tree;
    struct gv_critical_path path;
    struct gv_process_groups groups;
};

/* MAKE is the recorded command, and runs on CPU 0. */
static struct bench *open_bench(bool wakeups)
{
    struct bench *bench = calloc(1, sizeof(*bench));
    assert_non_null(bench);
    gv_builder_init(&bench->made, 3, 8);
    bench->made.summary->command_pid = MAKE;
    if (wakeups)
        bench->waking = gv_builder_tracepoint(
            &bench->made, "sched:sched_waking",
            "name: sched_waking\nID: 302\nformat:\n"
            "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
            "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
            "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
            "\tfield:u32 pid;\toffset:8;\tsize:4;\tsigned:0;\n\nprint fmt: \"\"\n");
    gv_builder_open(&bench->made);
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__FOUND, 0, MAKE, MAKE, "make");
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__FOUND, 0, SERVER, SERVER, "server");
    gv_builder_switch(&bench->made, 0, 0, IDLE, GV_MADE_RUNNING, MAKE);
    return bench;
}

static int with_wakeups(void **state)
{
    *state = open_bench(true);
    return 0;
}

static int without_wakeups(void **state)
{
    *state = open_bench(false);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    gv_process_groups_clear(&bench->groups);
    gv_critical_path_clear(&bench->path);
    gv_process_tree_clear(&bench->tree);
    gv_query_clear(&bench->query);
    gv_selection_clear(&bench->selection);
    gv_source_free(bench->source);
    gv_builder_clear(&bench->made);
    free(bench);
    return 0;
}

/* With IDLE as the waker, an interrupt does it. */
static void wake(struct bench *bench, uint32_t cpu, uint64_t ms, int32_t waker, int32_t tid)
{
    int32_t raw[] = {WAKING_ID | (waker ? 0 : IN_IRQ << 16), waker, tid};
    if (bench->waking)
        gv_builder_sample(&bench->made, &(struct gv_sample){.time = GV_MADE_START + ms * MS,
                                                            .cpu = cpu,
                                                            .event = bench->waking,
                                                            .raw = {(uint8_t *)raw, sizeof(raw)}});
}

static void run(struct bench *bench, uint32_t cpu, uint64_t ms, int32_t tid)
{
    gv_builder_switch(&bench->made, cpu, ms * MS, IDLE, GV_MADE_RUNNING, tid);
}

static void block(struct bench *bench, uint32_t cpu, uint64_t ms, int32_t tid)
{
    gv_builder_switch(&bench->made, cpu, ms * MS, tid, GV_MADE_SLEEPING, IDLE);
}

static void add_record(struct bench *bench, Gv__TaskRecord__Kind kind, uint64_t ms, int32_t pid,
                       int32_t parent, const char *cgroup)
{
    Gv__TaskRecord record = GV__TASK_RECORD__INIT;
    record.kind = kind;
    record.time = GV_MADE_START + ms * MS;
    record.pid = pid;
    record.tid = cgroup ? 0 : pid;
    record.parent_pid = record.parent_tid = parent;
    record.cgroup = gv_binary_of(cgroup ?: "");
    gv_side_band_add_task(&bench->made.side_band, &record);
}

/* MAKE starts a program, which at once runs on `cpu`. */
static void spawn(struct bench *bench, uint32_t cpu, uint64_t ms, int32_t pid, const char *comm)
{
    add_record(bench, GV__TASK_RECORD__KIND__FORK, ms, pid, MAKE, NULL);
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__EXEC, ms * MS + 1, pid, pid, comm);
    wake(bench, 0, ms, MAKE, pid);
    run(bench, cpu, ms, pid);
}

/* A child exits, and MAKE runs again a millisecond later. */
static void reap(struct bench *bench, uint32_t cpu, uint64_t ms, int32_t pid)
{
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__EXIT, ms * MS, pid, pid, NULL);
    wake(bench, cpu, ms, pid, MAKE);
    gv_builder_switch(&bench->made, cpu, ms * MS + 1, pid, GV_MADE_DEAD, IDLE);
    run(bench, 0, ms + 1, MAKE);
}

/* Ends the capture, and checks that the path covers its time. */
static void analyse(struct bench *bench, uint64_t ms)
{
    struct gv_error error;
    gv_builder_end(&bench->made, ms * MS);
    bench->source = gv_open_bytes(bench->made.out.data, bench->made.out.size, &error);
    assert_non_null(bench->source);
    gv_made_query(&bench->query, bench->source, &bench->selection);
    gv_process_tree_init(&bench->tree, &bench->query, false);
    gv_made_run(&bench->query, NULL, NULL);
    gv_process_tree_finish(&bench->tree);
    assert_int_equal(gv_critical_path_find(&bench->path, &bench->tree, &error), 0);
    gv_process_groups_make(&bench->groups, &bench->tree);
    assert_int_equal(gv_sum_of_states(bench->path.state_ns), bench->path.to - bench->path.from);
}

/* Each step is "TID, a letter for its state, and its end". */
static void assert_path(const struct bench *bench, const char *expected)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    uint64_t time = bench->path.from;
    GV_EACH (step, &bench->path.steps) {
        assert_int_equal(step->from, time);
        time = step->to;
        gv_buffer_printf(&text, "%s%d%c%u", text.size ? " " : "", step->task->tid,
                         "?RWSD"[step->state], (unsigned)((time - GV_MADE_START) / MS));
    }
    assert_string_equal((const char *)text.data, expected);
}

static const struct gv_process_node *node_of(const struct bench *bench, int32_t pid)
{
    return &bench->tree.nodes
                .items[gv_tasks_process_at(&bench->source->model.tasks, pid, UINT64_MAX)->index];
}

static void two_jobs(struct bench *bench)
{
    spawn(bench, 1, 1, LONG, "cc");
    spawn(bench, 2, 2, SHORT, "cc");
    block(bench, 0, 3, MAKE);
    reap(bench, 2, 30, SHORT);
    block(bench, 0, 32, MAKE);
    reap(bench, 1, 90, LONG);
    analyse(bench, 100);
}

static void the_job_that_ends_last_is_critical_from_its_fork(void **state)
{
    two_jobs(*state);
    assert_path(*state, "10R1 20R90 10W91 10R100");
    const struct gv_process_node *node = node_of(*state, SHORT);
    assert_true(node->parent == node_of(*state, MAKE) && node->to - node->from == 28 * MS + 1);
    assert_int_equal(node->run_ns, 28 * MS + 1);
    assert_false(node_of(*state, SERVER)->listed);
}

static void without_wakeups_an_exit_ends_the_wait_of_the_parent(void **state)
{
    two_jobs(*state);
    assert_path(*state, "10R1 20R90 10S91 10R100");
}

static void without_wakeups_a_much_earlier_exit_does_not(void **state)
{
    spawn(*state, 1, 1, SHORT, "cc");
    block(*state, 0, 3, MAKE);
    gv_builder_task(&((struct bench *)*state)->made, GV__TASK_RECORD__KIND__EXIT, 10 * MS, SHORT,
                    SHORT, NULL);
    run(*state, 0, 90, MAKE);
    analyse(*state, 100);
    assert_path(*state, "10R3 10S90 10R100");
}

static void a_range_that_ends_in_a_wait_still_leads_to_its_waker(void **state)
{
    struct bench *bench = *state;
    bench->selection.given_from = (struct gv_moment){true, true, 10 * MS};
    bench->selection.given_to = (struct gv_moment){true, true, 50 * MS};
    two_jobs(bench);
    assert_path(bench, "20R50");
    assert_int_equal(node_of(bench, LONG)->run_ns, 40 * MS);
}

static void a_server_is_critical_only_while_it_is_waited_for(void **state)
{
    run(*state, 1, 0, SERVER);
    block(*state, 0, 40, MAKE);
    block(*state, 1, 45, SERVER);
    wake(*state, 1, 55, IDLE, SERVER);
    run(*state, 1, 56, SERVER);
    wake(*state, 1, 60, SERVER, MAKE);
    run(*state, 0, 61, MAKE);
    analyse(*state, 100);
    assert_path(*state, "10R40 11R45 11S55 11W56 11R60 10W61 10R100");
}

static void an_interrupt_that_lands_on_a_thread_does_not_make_it_the_waker(void **state)
{
    struct bench *bench = *state;
    run(bench, 1, 0, SERVER);
    block(bench, 0, 40, MAKE);
    int32_t raw[] = {WAKING_ID | IN_IRQ << 16, SERVER, MAKE};
    gv_builder_sample(&bench->made, &(struct gv_sample){.time = GV_MADE_START + 60 * MS,
                                                        .cpu = 1,
                                                        .event = bench->waking,
                                                        .raw = {(uint8_t *)raw, sizeof(raw)}});
    run(bench, 0, 61, MAKE);
    analyse(bench, 100);
    assert_path(bench, "10R40 10S60 10W61 10R100");
}

static void a_gap_stays_unknown(void **state)
{
    struct bench *bench = *state;
    spawn(bench, 1, 1, LONG, "sleep");
    block(bench, 0, 2, MAKE);
    block(bench, 1, 3, LONG);
    gv_builder_round(&bench->made, 10 * MS);
    gv_builder_gap(&bench->made, 2, GV__GAP__REASON__LOST, 20 * MS, 30 * MS);
    wake(bench, 1, 80, IDLE, LONG);
    run(bench, 1, 81, LONG);
    reap(bench, 1, 90, LONG);
    analyse(bench, 100);
    assert_path(bench, "10R1 20R3 20S20 20?30 20S80 20W81 20R90 10W91 10R100");
    assert_int_equal(node_of(bench, LONG)->unknown_ns, 10 * MS);
}

static void a_fork_may_be_told_before_its_parent_is_found(void **state)
{
    struct bench *bench = *state;
    GV_PUSH(&bench->selection.pids, SHORT);
    gv_builder_switch(&bench->made, 1, 0, IDLE, GV_MADE_RUNNING, SHORT);
    add_record(bench, GV__TASK_RECORD__KIND__FORK, 10, LONG, SHORT, NULL);
    wake(bench, 1, 10, SHORT, LONG);
    run(bench, 2, 10, LONG);
    block(bench, 1, 11, SHORT);
    add_record(bench, GV__TASK_RECORD__KIND__FOUND, 20, SHORT, 0, NULL);
    wake(bench, 2, 50, LONG, SHORT);
    run(bench, 1, 50, SHORT);
    analyse(bench, 100);
    assert_path(bench, "21R10 20R50 21R100");
}

static void repeats_are_one_group(void **state)
{
    struct bench *bench = *state;
    for (uint32_t i = 0; i < 60; i++) {
        spawn(bench, 1, 10 * i + 1, (int32_t)(100 + i), i == 30 ? "awk" : "sed");
        block(bench, 0, 10 * i + 2, MAKE);
        reap(bench, 1, 10 * i + 9, (int32_t)(100 + i));
    }
    analyse(bench, 601);
    assert_int_equal(bench->groups.listed.count, 3);
    const struct gv_process_group *sed = bench->groups.listed.items[1];
    assert_true(sed == bench->groups.critical.items[0] && sed->count == 59 && sed->depth == 1);
    assert_true(sed->run_ns == sed->wall_ns && sed->critical_ns[GV_THREAD_RUNNING] == 8 * MS * 59);
}

static void a_child_has_the_cgroup_that_its_parent_had_at_the_fork(void **state)
{
    struct bench *bench = *state;
    add_record(bench, GV__TASK_RECORD__KIND__DETAILS, 3, MAKE, 0, "/user.slice/a.service/sub");
    add_record(bench, GV__TASK_RECORD__KIND__MOVED, 4, SHORT, 0, "/b.scope (deleted)");
    add_record(bench, GV__TASK_RECORD__KIND__MOVED, 50, MAKE, 0, "/plain");
    two_jobs(bench);
    assert_string_equal(node_of(bench, LONG)->unit, "a.service");
    assert_string_equal(node_of(bench, SHORT)->cgroup, "/b.scope");
    assert_string_equal(node_of(bench, MAKE)->cgroup, "/plain");
    assert_null(node_of(bench, MAKE)->unit);
}

static void parents_that_form_a_loop_are_each_listed_once(void **state)
{
    struct bench *bench = *state;
    add_record(bench, GV__TASK_RECORD__KIND__FOUND, 0, MAKE, SERVER, NULL);
    add_record(bench, GV__TASK_RECORD__KIND__FOUND, 0, SERVER, MAKE, NULL);
    two_jobs(bench);
    assert_int_equal(bench->tree.order.count, 4);
    assert_path(bench, "10R1 20R90 10W91 10R100");
}

static void a_long_path_keeps_its_sums_and_its_longest_steps(void **state)
{
    const uint64_t naps = 100000;
    struct bench *bench = *state;
    for (uint64_t i = 0; i < naps; i++) {
        uint64_t start = i ? 3 * i + 500 : 0, end = 3 * i + 502;
        block(bench, 0, start + 1, MAKE);
        wake(bench, 0, end, IDLE, MAKE);
        run(bench, 0, end + 1, MAKE);
        if (i % 1000 == 0)
            gv_builder_round(&bench->made, (end + 1) * MS);
    }
    analyse(bench, 3 * naps + 501);
    assert_true(bench->tree.log.spilled && bench->path.steps.count <= GV_MOST_PATH_STEPS);
    assert_int_equal(bench->path.steps.count + bench->path.omitted, 3 * naps + 1);
    assert_int_equal(bench->path.state_ns[GV_THREAD_SLEEPING], (naps + 500) * MS);
    assert_int_equal(bench->path.steps.items[0].to - bench->path.steps.items[0].from, 501 * MS);
}

int main(void)
{
#define TEST(name, set_up) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(the_job_that_ends_last_is_critical_from_its_fork, with_wakeups),
        TEST(without_wakeups_an_exit_ends_the_wait_of_the_parent, without_wakeups),
        TEST(without_wakeups_a_much_earlier_exit_does_not, without_wakeups),
        TEST(a_range_that_ends_in_a_wait_still_leads_to_its_waker, with_wakeups),
        TEST(a_server_is_critical_only_while_it_is_waited_for, with_wakeups),
        TEST(an_interrupt_that_lands_on_a_thread_does_not_make_it_the_waker, with_wakeups),
        TEST(a_gap_stays_unknown, with_wakeups),
        TEST(a_fork_may_be_told_before_its_parent_is_found, with_wakeups),
        TEST(repeats_are_one_group, with_wakeups),
        TEST(a_child_has_the_cgroup_that_its_parent_had_at_the_fork, with_wakeups),
        TEST(parents_that_form_a_loop_are_each_listed_once, with_wakeups),
        TEST(a_long_path_keeps_its_sums_and_its_longest_steps, with_wakeups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
