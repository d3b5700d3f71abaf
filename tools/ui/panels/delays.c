/* The worst delays that touch the range, as `gavial why` explains them, with their legs. */
#include "tools/formats/why_json.h"
#include "tools/ui/panels/panel.h"

enum {
    MOST_DELAYS = 20,
    MOST_OF_A_THREAD = 3,
};

struct delays {
    struct gv_question question;
    struct gv_why why;
    struct gv_naming *naming;
};

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct delays *delays = inquiry->state;
    struct gv_session *session = inquiry->session;
    delays->naming = gv_session_naming(session, error);
    if (!delays->naming)
        return -1;
    delays->question = (struct gv_question){
        .selection = &inquiry->selection,
        .limit = MOST_DELAYS,
        .limit_per_thread = inquiry->selection.pids.count ? 0 : MOST_OF_A_THREAD,
        .with_trigger = true,
    };
    gv_why_init(&delays->why, &inquiry->query, delays->naming, &delays->question, 1);
    return 0;
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct delays *delays = inquiry->state;
    gv_why_finish(&delays->why);
    return gv_json_why(&delays->why, &delays->question, delays->naming, true);
}

static void clear(void *delays)
{
    gv_why_clear(&((struct delays *)delays)->why);
}

const struct gv_panel gv_delays_panel = {"delays", sizeof(struct delays), finish, begin, clear};
