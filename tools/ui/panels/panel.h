/*
 * A panel runs an analysis of the command line on the selected range, whose events are read again
 * from the file. It is one gv_panel here, listed in panel.c, and a module in page/panels/.
 *
 * A request works for a few milliseconds, and is answered with the result or with its progress;
 * the page then asks again. So a long inquiry never holds up a picture, and needs no cancelling.
 */
#pragma once

#include "tools/model/selection.h"
#include "tools/ui/session.h"

struct gv_inquiry {
    struct gv_session *session;
    const struct gv_panel *panel;
    json_t *request;
    struct gv_selection selection;
    void *state; /* the panel's own; it starts as zeroes */

    struct gv_query query;
};

struct gv_panel {
    const char *name;
    size_t state_size;
    json_t *(*finish)(struct gv_inquiry *inquiry, struct gv_error *error);
    /* The rest is optional. `begin` subscribes to the query. */
    int (*begin)(struct gv_inquiry *inquiry, struct gv_error *error);
    void (*clear)(void *state);
};

extern const struct gv_panel gv_check_panel;
extern const struct gv_panel gv_delays_panel;
extern const struct gv_panel gv_events_panel;
extern const struct gv_panel gv_latency_panel;
extern const struct gv_panel gv_ledger_panel;
extern const struct gv_panel gv_migrate_panel;
extern const struct gv_panel gv_profile_panel;
extern const struct gv_panel gv_report_panel;
extern const struct gv_panel gv_stat_panel;
extern const struct gv_panel gv_wakeup_panel;

/* The request has `panel`, and what gv_session_select reads. */
json_t *gv_inquire(struct gv_session *session, json_t *request, struct gv_error *error);
void gv_inquiry_free(struct gv_inquiry *inquiry);

/* One of the request's own values; "" or 0 if it is missing. */
static inline const char *gv_inquiry_text(const struct gv_inquiry *inquiry, const char *key)
{
    return gv_json_text_at(inquiry->request, key);
}

static inline json_int_t gv_inquiry_number(const struct gv_inquiry *inquiry, const char *key)
{
    return json_integer_value(json_object_get(inquiry->request, key));
}
