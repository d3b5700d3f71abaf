/* A conversation with one daemon. Every call blocks. */
#pragma once

#include "protocol/options.h"
#include "tools/client/input.h"
#include "tools/client/transport.h"

#define GV_LINK_CLOSED_EARLY "the link closed before the capture had ended"

struct gv_link {
    const char *target; /* as the user wrote it; borrowed */
    struct gv_transport transport;
    struct gv_input input;
    uint32_t capture_id;
    bool stopping;
    struct gv_launch launch;

    struct gv_relay *relay; /* if set, it stands between `transport` and the daemon */
    bool lost;              /* the link is down or silent, and is being waited for */
    uint32_t resumes;
    struct gv_error trouble; /* why it is lost, or why it ended before its capture did */
    /* Called by gv_link_next when `lost` has changed: gv_link_log_news, another, or NULL. */
    void (*on_news)(const struct gv_link *link, void *context);
    void *context;
};

/*
 * Writing to the eventfd `wake_fd` asks a capture to stop, as Ctrl-C does. Before the capture
 * runs, or for a second time, it gives up. It may be -1.
 */
struct gv_link *gv_link_new(const char *target, struct gv_launch launch, int wake_fd,
                            struct gv_error *error);
void gv_link_free(struct gv_link *link);
GV_DEFINE_AUTO(struct gv_link, gv_link_free)

/* Whether its daemon listens, so that others can join its captures. */
static inline bool gv_link_is_shared(const struct gv_link *link)
{
    return link->transport.kind == GV_ADDRESS_TCP || link->transport.kind == GV_ADDRESS_UNIX;
}

void gv_link_log_news(const struct gv_link *link, void *context);

int gv_link_write(struct gv_link *link, const struct gv_buffer *bytes, struct gv_error *error);
int gv_link_send(struct gv_link *link, const Gv__Request *request, struct gv_error *error);
/* Sends a request and returns its reply, in `arena`. A refusal is an error. */
const Gv__Reply *gv_link_ask(struct gv_link *link, const Gv__Request *request,
                             struct gv_arena *arena, struct gv_error *error);

struct gv_places;
/* Starts a capture, or joins the one with id `join` if that is not 0. The functions that it probes
 * are looked for in `places`, which may be NULL. */
int gv_link_begin(struct gv_link *link, const struct gv_options *options,
                  const struct gv_places *places, uint32_t join, struct gv_error *error);

/*
 * The capture's next frame. Control frames are dealt with, and never returned, and a link that
 * drops is resumed. With GV_INPUT_END, `error` says why no more will come.
 */
enum gv_input_result gv_link_next(struct gv_link *link, struct gv_frame *frame, int timeout_ms,
                                  struct gv_error *error);

/* For the relay: returns a new link to the daemon, and leaves `link` talking to `fd`, which it
 * owns. */
struct gv_link *gv_link_split(struct gv_link *link, int fd, int wake_fd);
