#pragma once

#include "common/units.h"
#include "tools/model/naming.h"

/* "003", or "all" for GV_NO_CPU. */
struct gv_label gv_cpu_label(uint32_t cpu);

/* Prints an event's line, and under it its stack if it has one. */
void gv_print_event(struct gv_naming *naming, const struct gv_event *event);
