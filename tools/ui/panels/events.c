/* A page of what `gavial dump` prints: those after the first `skip` whose name is `event`. */
#include "tools/formats/named_event.h"
#include "tools/ui/panels/panel.h"

enum {
    PAGE_SIZE = 200,
};

struct state {
    json_t *events;
    const struct gv_event_type *type; /* or NULL for all */
    json_int_t skip;
    struct gv_naming *naming;
    bool more;
};

static void on_event(void *context, const struct gv_event *event)
{
    struct gv_inquiry *inquiry = context;
    struct state *state = inquiry->state;
    if ((state->type && event->type != state->type) ||
        !gv_selection_has_event(&inquiry->selection, event) || state->skip-- > 0)
        return;
    state->more = json_array_size(state->events) == PAGE_SIZE;
    if (state->more)
        gv_query_stop(&inquiry->query);
    else
        json_array_append_new(
            state->events,
            gv_json_set(gv_json_named_event(state->naming, event), "offset",
                        json_integer(gv_session_offset(inquiry->session, event->time))));
}

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    *(struct state *)inquiry->state = (struct state){
        json_array(), gv_model_type(inquiry->session->model, gv_inquiry_text(inquiry, "event")),
        GV_MAX(gv_inquiry_number(inquiry, "skip"), 0), gv_session_naming(inquiry->session, error)};
    gv_query_subscribe(&inquiry->query, &(struct gv_handlers){.event = on_event}, inquiry);
    return ((struct state *)inquiry->state)->naming ? 0 : -1;
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    const struct state *state = inquiry->state;
    return json_pack("{s:O,s:b}", "events", state->events, "more", state->more);
}

static void clear(void *state)
{
    json_decref(((struct state *)state)->events);
}

const struct gv_panel gv_events_panel = {"events", sizeof(struct state), finish, begin, clear};
