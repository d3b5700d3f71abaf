/* How each end of a link learns that the other is still there. docs/links.md has the rules. */
#pragma once

#include "common/clock.h"
#include "common/units.h"
#include "protocol/frame.h"

#define GV_HEARTBEAT_PERIOD GV_SECOND

int gv_heartbeat_write(struct gv_buffer *out, uint64_t sequence, bool done, struct gv_error *error);

/* How long the link on `fd` may be silent before it counts as dead: longer if it is a slow one. */
uint64_t gv_heartbeat_patience(int fd);

/* Such as "60 s". */
struct gv_label gv_format_grace(uint64_t ns);
