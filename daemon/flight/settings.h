/* What gaviald was told about snapshots. */
#pragma once

#include "common/args.h"
#include "daemon/flight/shelf.h"

struct gv_flight_settings {
    struct gv_shelf shelf;
    const char *log;    /* or NULL */
    const char *socket; /* of the board's recorder, where that is a gaviald of its own */
    bool is_that_daemon;
};

void gv_flight_settings_init(struct gv_flight_settings *settings);
struct gv_option_group gv_flight_settings_group(struct gv_flight_settings *settings);
