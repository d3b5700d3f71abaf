/* The worst delays that touch the range, as `gavial why` explains them, with their legs. */
#include "tools/formats/why_json.h"
#include "tools/ui/panels/panel.h"

enum {
    MOST_DELAYS = 20,
    MOST_OF_A_THREAD = 3,
    /* A delay may begin before the range, and a thread's period shows only over many cycles. */
    EPOCHS_AROUND = 2,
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
    inquiry->first_epoch -= GV_MIN(inquiry->first_epoch, EPOCHS_AROUND);
    inquiry->last_epoch = GV_MAX(inquiry->last_epoch, GV_MIN(inquiry->last_epoch + EPOCHS_AROUND,
                                                             session->timeline.epochs.count - 1));
    delays->question = (struct gv_question){
        .selection = &inquiry->selection,
        .limit = MOST_DELAYS,
        .limit_per_thread = inquiry->selection.pids.count ? 0 : MOST_OF_A_THREAD,
        .with_trigger = true,
    };
    gv_why_init(&delays->why, &session->model, delays->naming,
                gv_timeline_epoch_start(&session->timeline, inquiry->first_epoch),
                &delays->question, 1);
    return 0;
}

static int add(struct gv_inquiry *inquiry, const struct gv_event *event, struct gv_error *error)
{
    gv_why_add(&((struct delays *)inquiry->state)->why, event);
    return 0;
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct delays *delays = inquiry->state;
    const struct gv_timeline *timeline = &inquiry->session->timeline;
    uint64_t to = GV_MIN(gv_timeline_epoch_limit(timeline, inquiry->last_epoch), timeline->horizon);
    return gv_why_finish(&delays->why, to, error) < 0
               ? NULL
               : gv_json_why(&delays->why, &delays->question, delays->naming, true);
}

static void clear(void *delays)
{
    gv_why_clear(&((struct delays *)delays)->why);
}

const struct gv_panel gv_delays_panel = {"delays", sizeof(struct delays), finish, begin, add,
                                         clear};
