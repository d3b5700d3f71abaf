/* A firing as the daemon keeps it, and what caused it. */
#pragma once

#include "protocol/capture.pb-c.h"
#include "protocol/sample.h"

/* Anyone can make markers. At one time, this many causes of other users are told apart. */
#define GV_MAX_USER_CAUSES 64

/* A firing with room for its texts. The message is whole only as gv_held_firing returns it. */
struct gv_held_firing {
    Gv__Firing message;
    uint8_t comm[GV_COMM_SIZE];
    uint8_t text[128];
};

/* The trigger's text is borrowed. */
void gv_firing_hold(struct gv_held_firing *held, const Gv__Firing *firing);
Gv__Firing *gv_held_firing(struct gv_held_firing *held);

enum gv_origin {
    GV_ORIGIN_USER, /* a marker of a user who is neither root nor the daemon's */
    GV_ORIGIN_RECOVERY,
    GV_ORIGIN_BOARD, /* any other trigger, a request or the signal */
};

/* Firings have one cause if they have the same kind, the same trigger and the same user. */
struct gv_firing_cause {
    enum gv_origin origin;
    uint64_t hash;
};

struct gv_firing_cause gv_firing_cause_of(const Gv__Firing *firing);
