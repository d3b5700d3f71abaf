#pragma once

#include "common/buffer.h"
#include "tools/analysis/profile.h"

/* Appends the profile as `go tool pprof` reads it: gzipped, with its names and lines inside. */
int gv_pprof_write(struct gv_buffer *out, const struct gv_profile *profile, struct gv_error *error);
