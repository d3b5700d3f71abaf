/* Names that travel in a capture, so that it opens where its binaries are not. */
#pragma once

#include "tools/model/naming.h"

/*
 * Calls `put` with packed Names messages, each the payload of a GV_FRAME_NAMES frame. Between them
 * they name every stack that the naming has made. They belong before the samples, which must have
 * their chains from gv_naming_chain in place of registers and stack bytes.
 */
int gv_carried_names_write(struct gv_naming *naming,
                           int (*put)(void *context, struct gv_bytes packed,
                                      struct gv_error *error),
                           void *context, struct gv_error *error);
