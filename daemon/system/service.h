/* What systemd expects of a service. Without systemd, or built without libsystemd, it does nothing.
 */
#pragma once

#include <event2/event.h>

#include "common/error.h"

#define GV_FIRST_PASSED_SOCKET 3

/* How many sockets were passed to this process, from GV_FIRST_PASSED_SOCKET on. Ask once. */
int gv_service_take_sockets(void);

/* Clients can connect, or the capture to a file has begun. */
void gv_service_ready(void);

/* Leaves in `timer` the event that feeds the watchdog, or NULL if there is no watchdog. */
int gv_service_watchdog(struct event_base *base, struct event **timer, struct gv_error *error);
