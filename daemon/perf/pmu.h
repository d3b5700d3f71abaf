/* Turns the name of a software or PMU event into the numbers that open it. It may block. */
#pragma once

#include "daemon/perf/listing.h"
#include "protocol/events.h"

#define GV_PMU_FOLDER "/sys/bus/event_source/devices"

/* An event on one PMU. A board with several kinds of core has a PMU for each. */
struct gv_encoding {
    uint32_t type;
    uint64_t config[3];
    uint32_t pmu_type; /* for a generic event that is meant for one PMU of several; or 0 */
    const char *cpus;  /* where to open it, or NULL for everywhere */
    bool uncore;       /* it counts for a part of the chip, and not for the code on a CPU */
};

struct gv_encodings {
    GV_VECTOR(struct gv_encoding) list;
    const char *unit; /* or NULL */
    double scale;     /* from counts to units, or 0 */
    struct gv_arena arena;
};

void gv_encodings_clear(struct gv_encodings *encodings);

/* Finds none if no event has that name. `folder` holds the PMUs. */
int gv_pmu_encode(const char *folder, const struct gv_event_spec *spec, struct gv_encodings *found,
                  struct gv_error *error);

/* Adds the events that the PMUs name, as "PMU/EVENT/". */
void gv_pmu_add_names(const char *folder, struct gv_listing *names);
