#pragma once

#include "daemon/settings.h"

/* Runs the loop, until there is nothing left to serve or a signal ends it. */
int gv_daemon_run(const struct gv_settings *settings, struct gv_error *error);
