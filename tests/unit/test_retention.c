/* Which saved snapshots make room. A letter stands for a cause: see cause_of(). */
#include "tests/support/unit.h"

#include <ctype.h>
#include <string.h>

#include "daemon/flight/retention.h"

/* A capital is a trigger of the board's, a digit another user's marker, and r a recovery. */
static struct gv_firing_cause cause_of(char letter)
{
    Gv__Firing firing = GV__FIRING__INIT;
    firing.kind = letter == 'r' ? GV__FIRING__KIND__RECOVERY : GV__FIRING__KIND__MARKER;
    char text[] = {isupper(letter) ? letter : '\0', '\0'};
    firing.trigger = text;
    firing.marker_owner_case = GV__FIRING__MARKER_OWNER_UID;
    firing.uid = isdigit(letter) ? geteuid() + (uid_t)letter : 0;
    return gv_firing_cause_of(&firing);
}

/* Each saved snapshot takes 10 bytes. */
static struct gv_retention retention_of(const char *saved, char fresh)
{
    struct gv_retention retention = {.fresh.cause = cause_of(fresh)};
    for (; *saved; saved++)
        assert_true(GV_PUSH(&retention.saved, (struct gv_retained){cause_of(*saved), 10}));
    return retention;
}

static void assert_kept(size_t places, const char *arrivals, const char *expected)
{
    char saved[16] = "";
    for (; *arrivals; arrivals++) {
        struct gv_retention retention = retention_of(saved, *arrivals);
        const struct gv_retained *victim = gv_retention_victim(&retention, GV_SHORT_OF_PLACES);
        if (strlen(saved) == places && victim) {
            char *gone = saved + (victim - retention.saved.items);
            memmove(gone, gone + 1, strlen(gone));
        }
        if (strlen(saved) < places)
            strncat(saved, arrivals, 1);
        GV_RELEASE(&retention.saved);
    }
    assert_string_equal(saved, expected);
}

static void test_a_frequent_cause_replaces_its_own(void **state)
{
    assert_kept(4, "ABBBBBBBB", "ABBB");
    assert_kept(4, "BBBBBBABBBBB", "ABBB");
    assert_kept(4, "AAAABBBBBB", "AABB");
    assert_kept(2, "ABC", "BC");
}

static void test_recoveries_and_users_take_one_place_at_most(void **state)
{
    assert_kept(4, "AAArrrrrrrr", "AAAr");
    assert_kept(4, "AAAArrrrrrrr", "AAAr");
    assert_kept(4, "AAA1111111", "AAA1");
    assert_kept(4, "AAAA123456789", "AAA9");
    assert_kept(3, "ABC1r", "ABC");
}

static void test_they_give_back_the_places_that_were_free(void **state)
{
    assert_kept(4, "A1111111BC", "A1BC");
    assert_kept(4, "rrrrAAAA", "rrAA");
    assert_kept(2, "A1B", "AB");
    assert_kept(4, "12222222", "1222");
}

static uint64_t room_for(const char *saved, char fresh, uint64_t total)
{
    struct gv_retention retention = retention_of(saved, fresh);
    uint64_t room = gv_retention_room(&retention, total);
    GV_RELEASE(&retention.saved);
    return room;
}

static void test_a_large_snapshot_leaves_others_their_bytes(void **state)
{
    assert_int_equal(room_for("AAAA", 'A', 100), 100);
    assert_int_equal(room_for("AABB", 'C', 100), 80);
    assert_int_equal(room_for("AABB", 'C', 27), 9);
    assert_int_equal(room_for("AAAA", '1', 100), 70);
    assert_int_equal(room_for("AAAA1", '1', 100), 60);
    assert_int_equal(room_for("ABCD", 'r', 40), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_frequent_cause_replaces_its_own),
        cmocka_unit_test(test_recoveries_and_users_take_one_place_at_most),
        cmocka_unit_test(test_they_give_back_the_places_that_were_free),
        cmocka_unit_test(test_a_large_snapshot_leaves_others_their_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
