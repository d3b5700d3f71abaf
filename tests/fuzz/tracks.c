/* The summaries of the GUI's tracks from the cache, for a capture that stays the same. */
#include "common/clock.h"
#include "tests/fuzz/harness.h"
#include "tests/support/sessions.h"
#include "tools/ui/tracks/track.h"

static struct gv_session *open_capture(void)
{
    struct gv_builder made;
    gv_fuzz_scene(&made, 8);
    struct gv_session *session = gv_made_session(gv_buffer_bytes(&made.out), GV_MIB);
    gv_builder_clear(&made);
    return session;
}

static void run(struct gv_bytes input)
{
    GV_AUTO(gv_session_free) struct gv_session *session = open_capture();
    gv_tracks_read(session, input);
    json_decref(gv_made_pictures(session, 0, 10 * GV_MILLISECOND));
    json_decref(gv_made_pictures(session, GV_MILLISECOND, GV_MILLISECOND + GV_MICROSECOND));
}

/* Once exact, and once with merged stretches. */
static void sow(struct gv_seeds *seeds)
{
    GV_AUTO(gv_session_free) struct gv_session *session = open_capture();
    gv_tracks_write(session, gv_seeds_add(seeds));
    GV_EACH (item, &session->timeline.whole.kinds[GV_LANE_CPU].list)
        gv_lane_coarsen(&item->lane);
    gv_tracks_write(session, gv_seeds_add(seeds));
    GV_MUST(gv_tracks_read(session, gv_buffer_bytes(&GV_LAST(&seeds->inputs))));
}

const struct gv_harness gv_fuzz_tracks = {"tracks", run, sow};
