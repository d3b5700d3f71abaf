/* The GUI's summaries and sessions, on random captures. */
#include "tests/support/unit.h"

#include "common/file.h"
#include "tests/support/random_capture.h"
#include "tests/support/sessions.h"
#include "tools/ui/tracks/track.h"

enum {
    CAPTURES = 6,
    STEPS = 60000,
    ROOMY = 64 << 20,
    TIGHT = 10 << 10,
    WINDOWS = 20,
    ROUNDS = 20,
};

static struct gv_session *open_random(uint64_t seed, size_t budget)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer capture = {0};
    gv_random_capture(seed, STEPS, &capture);
    return gv_made_session(gv_buffer_bytes(&capture), budget);
}

static uint64_t duration_of(const struct gv_session *session)
{
    return session->model->end_time - session->model->start_time;
}

static void summaries_that_are_read_back_give_the_same_pictures(void **state)
{
    for (uint64_t seed = 1; seed <= CAPTURES; seed++) {
        GV_AUTO(gv_session_free)
        struct gv_session *session = open_random(seed, seed > CAPTURES / 2 ? TIGHT : ROOMY);
        GV_AUTO(json_decref) json_t *first = gv_made_pictures(session, 0, duration_of(session));
        const json_t *lists = json_object_get(first, "lists");
        assert_true(json_array_size(json_object_get(lists, "markers")));
        assert_true(json_array_size(json_object_get(lists, "series")));
        GV_SCOPED(gv_buffer_clear) struct gv_buffer saved = {0};
        gv_tracks_write(session, &saved);

        assert_false(gv_tracks_read(session, (struct gv_bytes){saved.data, saved.size - 1}));
        assert_int_equal(gv_sketch_size(&session->timeline.whole), 0);
        assert_true(gv_tracks_read(session, gv_buffer_bytes(&saved)));
        GV_AUTO(json_decref) json_t *again = gv_made_pictures(session, 0, duration_of(session));
        assert_true(json_equal(first, again));
    }
}

static const char *slices_of(const json_t *answer, const char *track)
{
    const json_t *tracks = json_object_get(json_object_get(answer, "pictures"), "tracks");
    return gv_json_text_at(json_object_get(tracks, track), "slices");
}

static void a_tight_budget_loses_no_slice_and_no_time(void **state)
{
    static const char *const tracks[] = {"cpu:0", "cpu:1", "thread:1", "thread:2", "thread:3"};
    for (uint64_t seed = 1; seed <= CAPTURES; seed++) {
        GV_AUTO(gv_session_free) struct gv_session *roomy = open_random(seed, ROOMY);
        GV_AUTO(gv_session_free) struct gv_session *tight = open_random(seed, TIGHT);
        tight->timeline.details.budget = ROOMY;
        size_t seen = 0;
        for (uint64_t i = 0, step = duration_of(roomy) / WINDOWS; i < WINDOWS; i++) {
            GV_AUTO(json_decref)
            json_t *exact = gv_made_pictures(roomy, i * step, i * step + step / 4);
            GV_AUTO(json_decref)
            json_t *again = gv_made_pictures(tight, i * step, i * step + step / 4);
            for (size_t track = 0; track < GV_LENGTH(tracks); track++) {
                assert_string_equal(slices_of(exact, tracks[track]),
                                    slices_of(again, tracks[track]));
                seen += strlen(slices_of(exact, tracks[track]));
            }
            assert_true(json_equal(json_object_get(exact, "processes"),
                                   json_object_get(again, "processes")));
        }
        assert_true(seen > 1000 && tight->timeline.details.list.count &&
                    !roomy->timeline.details.list.count);
    }
}

static struct gv_session *twin_of(int fd)
{
    return gv_session_twin(&(struct gv_session){.name = "made", .fd = fd, .original = -1},
                           &(struct gv_error){0});
}

static void repeat(struct gv_session *twin, uint64_t round)
{
    while (gv_session_repeat(twin, round, 0))
        continue;
    assert_false(twin->failed);
}

static bool number_tasks_alike(const struct gv_session *one, const struct gv_session *other)
{
    const struct gv_tasks *left = &one->model->tasks, *right = &other->model->tasks;
    bool alike = left->all.count == right->all.count;
    for (size_t i = 0; alike && i < left->all.count; i++)
        alike = left->all.items[i]->tid == right->all.items[i]->tid &&
                left->all.items[i]->birth == right->all.items[i]->birth;
    return alike;
}

static void a_twin_numbers_tasks_as_the_reader_of_the_growing_file_did(void **state)
{
    size_t unlike_at_once = 0;
    for (uint64_t seed = 1; seed <= CAPTURES; seed++) {
        GV_SCOPED(gv_buffer_clear) struct gv_buffer capture = {0};
        gv_random_capture(seed, STEPS, &capture);
        GV_SCOPED(gv_close) int fd = gv_file_temporary(&(struct gv_error){0});
        GV_AUTO(gv_session_free) struct gv_session *live = twin_of(fd);
        uint64_t rounds[ROUNDS];
        for (size_t i = 0, written = 0; i < ROUNDS; i++) {
            size_t end = capture.size * (i + 1) / ROUNDS;
            assert_int_equal(gv_file_write(fd, capture.data + written, end - written), 0);
            written = end;
            repeat(live, i + 1 < ROUNDS ? capture.size : UINT64_MAX);
            rounds[i] = i + 1 < ROUNDS ? gv_session_round(live) : UINT64_MAX;
        }
        GV_AUTO(gv_session_free) struct gv_session *twin = twin_of(fd);
        for (size_t i = 0; i < ROUNDS; i++)
            if (rounds[i])
                repeat(twin, rounds[i]);
        assert_true(twin->query.done && number_tasks_alike(live, twin));

        GV_AUTO(gv_session_free) struct gv_session *at_once = twin_of(fd);
        repeat(at_once, UINT64_MAX);
        unlike_at_once += !number_tasks_alike(live, at_once);
    }
    assert_true(unlike_at_once);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(summaries_that_are_read_back_give_the_same_pictures),
        cmocka_unit_test(a_tight_budget_loses_no_slice_and_no_time),
        cmocka_unit_test(a_twin_numbers_tasks_as_the_reader_of_the_growing_file_did),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
