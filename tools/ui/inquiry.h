/*
 * An inquiry runs a view for the page. Its request has `command`, the view's name, and `options`, a
 * list of names and values as on the command line. Its answer is what that command prints with
 * --json, but that text is escaped for display. For a view that compares, `other` is the path of
 * the old file, or with `swapped` of the new one.
 *
 * A request can set only the selection and the view's `options`, so it can neither write a file nor
 * reach a board.
 *
 * The analyst runs inquiries a turn at a time.
 */
#pragma once

#include "tools/ui/session.h"
#include "tools/views/view.h"

/* How a slice began and ended. It is no command, since it names a task by the session's index. */
extern const struct gv_view gv_slice_view;
/* The rows of gavial sql as one document, with the gaps and the warnings. */
extern const struct gv_view gv_query_view;

struct gv_inquiry;

/* Free it before the session's source and naming. */
void gv_inquiry_free(struct gv_inquiry *inquiry);

/* Set `interrupter`. The rest says how the turn ended. */
struct gv_turn {
    struct gv_interrupter interrupter; /* an inquiry that it ends begins anew in its next turn */
    double progress;
    struct gv_buffer answer; /* for the caller to clear */
};

/*
 * Works on the inquiry of `request` for a few milliseconds; the session keeps those that are under
 * way. Returns 1 with the progress, 0 with the answer, or -1.
 */
int gv_inquire(struct gv_session *session, json_t *request, struct gv_turn *turn,
               struct gv_error *error);
