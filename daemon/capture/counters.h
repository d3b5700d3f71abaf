/*
 * The counters of one CPU. Each reading is a sample with the totals of all of them since the
 * capture began, which never fall, across threads and hotplug; so a reading that is lost or
 * dropped costs detail, and no counts. These do nothing in a capture without counters.
 */
#pragma once

#include "daemon/capture/watch.h"

bool gv_counters_init(struct gv_watch *watch);

/* Writes the totals as they stand, for a group that is about to give its first records. */
void gv_counters_begin(struct gv_watch *watch, uint64_t time);
/* Reads the counters, drains the ring, and writes the reading after the ring's records. */
void gv_counters_read(struct gv_watch *watch);
/* Keeps the totals of a group that has had its last reading. */
void gv_counters_retire(struct gv_watch *watch);

/* Turns a sample of the switch reader into a reading. `extra` is the sample's. */
void gv_counters_take_switch(struct gv_watch *watch, const struct gv_member *reader,
                             struct gv_sample *sample, struct gv_sample_extra *extra);
