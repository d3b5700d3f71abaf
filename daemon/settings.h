/* What gaviald was asked to do. */
#pragma once

#include "daemon/flight/settings.h"
#include "daemon/server/access.h"
#include "daemon/server/limits.h"
#include "daemon/signals/sensors.h"
#include "daemon/system/tuning.h"
#include "protocol/options.h"

struct gv_settings {
    /* One of these says what it does; with none it listens on the default port. */
    GV_VECTOR(const char *) listen;
    bool stdio;
    int link_fd; /* like --stdio on this descriptor, or -1 */
    const char *output;
    bool check;
    const char *make_key;
    bool version;

    const char *config;
    uint64_t sync; /* of --output */
    struct gv_access access;
    struct gv_limits limits;
    struct gv_flight_settings flight;
    bool quiet;
    uint32_t max_captures;
    struct gv_tuning tuning;
    struct gv_polled_files polled_files;
    struct gv_options options; /* for --output, or for a flight recorder */
    struct gv_args args;
    struct gv_arena arena; /* the values that came from the configuration */
};

/* Reads the configuration and then the command line. Clear the settings afterwards, whatever the
 * result. */
int gv_settings_parse(struct gv_settings *settings, char **argv, struct gv_error *error);
void gv_settings_clear(struct gv_settings *settings);
/* Whether the daemon runs a flight recorder of its own, whose snapshots it keeps. */
bool gv_settings_stands_by(const struct gv_settings *settings);

void gv_settings_print_help(struct gv_settings *settings);
