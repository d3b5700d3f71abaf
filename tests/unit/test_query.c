/* For random captures, ranges and selections: an analysis gives the same however its source is
 * read. */
#include "tests/support/unit.h"

#include <inttypes.h>

#include "tests/support/builder.h"
#include "tests/support/made_run.h"
#include "tests/support/random_capture.h"
#include "tools/analysis/report.h"

enum {
    CAPTURES = 12,
    STEPS = 8000,
    SELECTIONS = 6,
};

/* All that touches the selected time, as lines of text. */
struct listing {
    struct gv_run run;
};

static int32_t tid_of(const struct gv_task *task)
{
    return task ? task->tid : -1;
}

static void list(struct listing *listing, const char *what, uint64_t from, uint64_t to,
                 const struct gv_task *task, int64_t detail)
{
    const struct gv_selection *selection = &listing->run.reading.selection;
    if (to >= selection->from && from < selection->to)
        fprintf(listing->run.out.file, "%s %" PRIu64 " %" PRIu64 " %d %" PRId64 "\n", what, from,
                to, tid_of(task), detail);
}

static void list_event(void *listing, const struct gv_event *event)
{
    list(listing, event->type->name, event->time, event->time, event->task,
         tid_of(event->next ?: event->target));
}

static void list_slice(void *listing, const struct gv_slice *slice)
{
    list(listing, slice->gap ? "gap" : "slice", slice->from, slice->to, slice->task, slice->cpu);
}

static void list_interval(void *listing, const struct gv_interval *interval)
{
    list(listing, interval->gap ? "unseen" : "state", interval->from, interval->to, interval->task,
         interval->state);
}

static void list_wait(void *listing, const struct gv_wait *wait)
{
    list(listing, wait->preempted ? "preempted" : "woken", wait->from, wait->to, wait->task,
         tid_of(wait->waker) * 10 + (int)wait->context);
}

static int begin_listing(void *listing, struct gv_error *error)
{
    gv_query_subscribe(
        &((struct listing *)listing)->run.reading.query,
        &(struct gv_handlers){
            .event = list_event, .slice = list_slice, .interval = list_interval, .wait = list_wait},
        listing);
    return 0;
}

static const struct gv_view listing_view = {
    .json_form = GV_JSON_LINES, .size = sizeof(struct listing), .begin = begin_listing};

static const struct analysis {
    const char *name; /* of a view, or else it is the listing */
    bool in_streams;  /* its result does not depend on what a file says later of a task or a gap */
    const char *options[5];
} analyses[] = {
    {"report", true},
    {"intervals"},
    {"stat", true, {"per-cpu", "yes"}},
    {"migrate", false, {"interval", "10ms"}},
    {"top", false, {"by", "thread"}},
    {"check", false, {"limit", "20"}},
    {"why", false, {"limit", "5", "verbose", "yes"}},
    {"dump", false, {"skip", "20", "limit", "30"}},
    {"info"},
};

static uint64_t below(uint64_t *random, uint64_t bound)
{
    return gv_random(random) % bound;
}

/* A selection's vectors point into this. */
struct choice {
    struct gv_selection selection;
    int32_t pid;
    const char *comm;
};

static void choose(struct choice *choice, const struct gv_source *source, uint64_t *random)
{
    const struct gv_model *model = &source->model;
    const struct gv_index *index = &source->index;
    uint64_t length = model->end_time - model->start_time,
             from = model->start_time + below(random, length);
    uint64_t to = from + 1 + (below(random, length) >> below(random, 12));
    /* The edges of a checkpoint are where a mistake would show. */
    uint64_t edge =
        index->checkpoints.items[1 + below(random, index->checkpoints.count - 1)].latest +
        below(random, 3) - 1;
    if (below(random, 2))
        *(edge < to ? &from : &to) = edge + (edge == to);
    *choice = (struct choice){
        {.from = from, .to = to}, GV_RANDOM_FIRST_TID + (int32_t)below(random, 4), "t[12]"};
    uint64_t kind = below(random, 6);
    if (kind == 0)
        choice->selection.pids = (__typeof__(choice->selection.pids)){&choice->pid, 1};
    else if (kind == 1)
        choice->selection.comms = (__typeof__(choice->selection.comms)){&choice->comm, 1};
    else if (kind == 2)
        gv_cpuset_add(&choice->selection.cpus, 0);
}

static struct gv_source *open_capture(const struct gv_buffer *capture)
{
    struct gv_source *source = gv_open_bytes(capture->data, capture->size, &(struct gv_error){0});
    assert_non_null(source);
    return source;
}

/* Adds to `skipped` if the query began or stopped at a checkpoint. */
static char *answer(const struct analysis *analysis, struct gv_source *source,
                    const struct gv_selection *selection, size_t *skipped)
{
    return gv_made_json(gv_view_find(analysis->name) ?: &listing_view, analysis->options, source,
                        selection, skipped);
}

static void expect_same(const char *expected, char *found, uint64_t seed, const char *analysis,
                        const char *way)
{
    size_t at = 0;
    while (expected[at] && expected[at] == found[at])
        at++;
    size_t from = at - GV_MIN(at, 300);
    if (expected[at] != found[at])
        fail_msg("seed %" PRIu64 ": %s differs %s:\n%.500s\n-- against --\n%.500s", seed, analysis,
                 way, expected + from, found + from);
    free(found);
}

static void try_capture(uint64_t seed, size_t *skipped)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer capture = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer index = {0};
    gv_random_capture(seed, STEPS, &capture);
    GV_AUTO(gv_source_free) struct gv_source *indexed = open_capture(&capture);
    GV_AUTO(gv_source_free) struct gv_source *cached = open_capture(&capture);
    indexed->threads = seed / 2 % 4;
    free(answer(analyses, indexed, &gv_everything, skipped));
    gv_index_write(&indexed->index, &indexed->model, &index);
    assert_int_equal(gv_source_scan(cached, UINT64_MAX, &(struct gv_error){0}), 0);
    assert_true(gv_index_read(&cached->index, &cached->model, gv_buffer_bytes(&index)));

    uint64_t random = seed;
    for (size_t round = 0; round < SELECTIONS; round++) {
        struct choice choice;
        choose(&choice, indexed, &random);
        for (const struct analysis *analysis = analyses; analysis < analyses + GV_LENGTH(analyses);
             analysis++) {
            GV_AUTO(gv_source_free) struct gv_source *fresh = open_capture(&capture);
            GV_AUTO(gv_source_free) struct gv_source *stream = open_capture(&capture);
            stream->seekable = false;
            GV_AUTO(free) char *full = answer(analysis, fresh, &choice.selection, skipped);
            expect_same(full, answer(analysis, indexed, &choice.selection, skipped), seed,
                        analysis->name, "from a checkpoint");
            expect_same(full, answer(analysis, cached, &choice.selection, skipped), seed,
                        analysis->name, "from a stored index");
            /* A stream infers a task without records from less than a file does. */
            if (analysis->in_streams && seed % 2 == 0)
                expect_same(full, answer(analysis, stream, &choice.selection, skipped), seed,
                            analysis->name, "in a stream");
        }
        gv_cpuset_clear(&choice.selection.cpus);
    }
}

/* $GAVIAL_SEEDS asks for more captures than usual. */
static void every_analysis_from_a_checkpoint_equals_a_full_read(void **state)
{
    uint64_t count = strtoull(getenv("GAVIAL_SEEDS") ?: "0", NULL, 10) ?: CAPTURES;
    size_t skipped = 0;
    for (uint64_t seed = 1; seed <= count; seed++)
        try_capture(seed, &skipped);
    assert_true(skipped > count * SELECTIONS * 3);
}

/* The GUI asks while it is still loading a file, or following a board. */
static void a_query_beside_the_first_gives_what_has_ended(void **state)
{
    for (uint64_t seed = 1; seed <= CAPTURES; seed++) {
        GV_SCOPED(gv_buffer_clear) struct gv_buffer capture = {0};
        gv_random_capture(seed, STEPS, &capture);
        GV_AUTO(gv_source_free) struct gv_source *source = open_capture(&capture);
        GV_SCOPED(gv_query_clear) struct gv_query first;
        gv_query_init(&first, source, &gv_everything);
        first.most_per_step = 37;
        for (size_t steps = 1; gv_query_step(&first, -1, &(struct gv_error){0}) > 0; steps++) {
            if (steps % 50 || first.horizon == source->model.start_time)
                continue;
            uint64_t length = (first.horizon - source->model.start_time) / (steps / 50 % 3 + 1);
            const struct gv_selection range = {.to = source->model.start_time + length};
            GV_SCOPED(gv_query_clear) struct gv_query query;
            GV_SCOPED(gv_report_clear) struct gv_report result;
            gv_query_init(&query, source, &range);
            gv_report_init(&result, &query);
            gv_made_run(&query, NULL, NULL);
            gv_report_finish(&result);
            assert_int_equal(result.cpus.count, source->model.cpus.count);
            GV_EACH (cpu, &result.cpus)
                assert_int_equal(cpu->busy.run_ns + cpu->idle_ns + cpu->unknown_ns, length);
        }
        assert_true(first.done);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_analysis_from_a_checkpoint_equals_a_full_read),
        cmocka_unit_test(a_query_beside_the_first_gives_what_has_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
