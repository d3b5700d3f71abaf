/*
 * Says when to look at the CPUs again. A uevent is only a hint: some boards send none, and the
 * socket can overflow. So a timer asks too, once a second.
 */
#pragma once

#include <event2/event.h>

#include "common/error.h"

/* `cpu` is the one that a uevent named, or -1. */
typedef void gv_hotplug_callback(void *context, int cpu);

struct gv_hotplug;

struct gv_hotplug *gv_hotplug_new(struct event_base *base, gv_hotplug_callback *callback,
                                  void *context, struct gv_error *error);
void gv_hotplug_free(struct gv_hotplug *hotplug);

/* Whether this daemon can listen for uevents. */
int gv_hotplug_check(struct gv_error *error);
