#pragma once

#include "daemon/flight/shelf.h"

/*
 * Saves what the two files of a mirror hold as a snapshot, and removes them. Either may be missing
 * or cut short. What cannot be saved is set aside as PATH.unsaved, or PATH.unsaved.last if that
 * exists, with a warning. It fails only if a file is still in the way, and it blocks.
 */
int gv_recover(const char *older, const char *newer, const struct gv_shelf *shelf,
               struct gv_error *error);
