/* From a capture's times to dates. */
#pragma once

#include "tools/model/model.h"

/*
 * The date of `time`, in nanoseconds since 1970, or 0 if the capture has no dates. It goes by the
 * board's wall clock as it was last set, so a time from before NTP arrived has its true date too.
 */
uint64_t gv_model_realtime(const struct gv_model *model, uint64_t time);
