#pragma once

#include "protocol/frame.h"

/* Adds a frame of names that leaves the log to those that a late reader is sent, if it fits. */
int gv_names_keep(struct gv_buffer *kept, const struct gv_frame *frame, struct gv_error *error);
