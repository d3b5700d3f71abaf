/* Pairs the edges of made-up programs that recurse, make tail calls and throw. */
#include "protocol/pairing.h"

#include "common/memory.h"
#include "tests/support/unit.h"

enum {
    FUNCTIONS = 3,
    THREADS = 3,
    DEEPEST = 12,
    STEPS = 3000,
};

struct call {
    uint64_t function, frame, caller, begun;
};

struct thread {
    struct call stack[DEEPEST];
    size_t depth;
};

struct run {
    struct gv_pairing pairing;
    uint64_t time;
    size_t begun, returned, thrown, stale;
};

static struct gv_edge edge_of(struct run *run, size_t thread, const struct call *call,
                              enum gv_edge_kind kind)
{
    return (struct gv_edge){.time = ++run->time,
                            .match = call->frame * FUNCTIONS + call->function,
                            .owner = thread + 1,
                            .frame = call->frame,
                            .caller = kind == GV_EDGE_END ? 0 : call->caller,
                            .kind = kind,
                            .order = GV_ORDER_ONLY,
                            .fixed_frame = true};
}

static void drop(struct run *run, struct gv_open_edge *open)
{
    gv_pairing_remove(&run->pairing, open);
    free(open);
}

static void enter(struct run *run, size_t number, struct thread *thread, uint64_t *seed)
{
    uint64_t above = thread->depth ? thread->stack[thread->depth - 1].frame : (number + 1) << 20;
    struct call *call = &thread->stack[thread->depth++];
    *call = (struct call){.function = gv_random_below(seed, FUNCTIONS),
                          .frame = above - 16 - (uint64_t)16 * gv_random_below(seed, 3),
                          .caller = 1 + gv_random_below(seed, 4),
                          .begun = run->time + 1};
    struct gv_edge edge = edge_of(run, number, call, GV_EDGE_BEGIN);
    struct gv_pairing_step step = gv_pairing_take(&run->pairing, &edge);
    assert_true(step.begins && !step.ended);
    for (size_t i = 0; step.stale && i < thread->depth; i++)
        assert_int_not_equal(step.stale->begin.time, thread->stack[i].begun);
    if (step.stale)
        drop(run, step.stale);
    run->stale += step.stale != NULL;
    run->begun++;
    assert_true(gv_pairing_add(&run->pairing, GV_NEW(struct gv_open_edge), &edge));
}

static void leave(struct run *run, size_t number, struct thread *thread, enum gv_edge_kind kind)
{
    const struct call *call = &thread->stack[--thread->depth];
    struct gv_edge edge = edge_of(run, number, call, kind);
    struct gv_pairing_step step = gv_pairing_take(&run->pairing, &edge);
    assert_non_null(step.ended);
    assert_int_equal(step.ended->begin.time, call->begun);
    drop(run, step.ended);
    run->returned++;
}

static void each_return_ends_its_own_call_whatever_was_thrown(void **state)
{
    for (uint64_t first_seed = 0; first_seed < 50; first_seed++) {
        uint64_t seed = first_seed;
        struct run run = {0};
        struct thread threads[THREADS] = {0};
        for (int step = 0; step < STEPS; step++) {
            size_t number = gv_random_below(&seed, THREADS);
            struct thread *thread = &threads[number];
            uint32_t choice = gv_random_below(&seed, 10);
            if (!thread->depth || (choice < 6 && thread->depth < DEEPEST)) {
                enter(&run, number, thread, &seed);
            } else if (choice < 9) {
                leave(&run, number, thread, choice == 8 ? GV_EDGE_POSSIBLE_END : GV_EDGE_END);
            } else {
                size_t count = 1 + gv_random_below(&seed, (uint32_t)thread->depth);
                thread->depth -= count;
                run.thrown += count;
            }
        }
        for (size_t number = 0; number < THREADS; number++)
            while (threads[number].depth)
                leave(&run, number, &threads[number], GV_EDGE_END);
        assert_true(run.thrown > 0 && run.stale > 0);
        assert_int_equal(run.begun, run.returned + run.thrown);
        assert_int_equal(run.stale + run.pairing.count, run.thrown);
        while (run.pairing.count)
            drop(&run, gv_pairing_oldest(&run.pairing));
        assert_int_equal(run.pairing.by_match.count + run.pairing.by_owner.count, 0);
        gv_pairing_clear(&run.pairing);
    }
}

static uint64_t begin_ended_by(enum gv_edge_order order)
{
    struct gv_pairing pairing = {0};
    struct gv_open_edge opens[3];
    struct gv_edge edge = {.match = 1, .order = order};
    for (size_t i = 0; i < GV_LENGTH(opens); i++) {
        edge.time++;
        assert_true(gv_pairing_add(&pairing, &opens[i], &edge));
    }
    edge.kind = GV_EDGE_END;
    uint64_t time = gv_pairing_take(&pairing, &edge).ended->begin.time;
    for (size_t i = 0; i < GV_LENGTH(opens); i++)
        gv_pairing_remove(&pairing, &opens[i]);
    gv_pairing_clear(&pairing);
    return time;
}

static void an_end_takes_the_innermost_or_the_oldest(void **state)
{
    assert_int_equal(begin_ended_by(GV_ORDER_INNERMOST), 3);
    assert_int_equal(begin_ended_by(GV_ORDER_OLDEST), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_return_ends_its_own_call_whatever_was_thrown),
        cmocka_unit_test(an_end_takes_the_innermost_or_the_oldest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
