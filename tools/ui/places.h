/* Where captures come from: the boards that were used before, recent captures, and folders. */
#pragma once

#include "tools/formats/json.h"

/*
 * The path for a new capture of `source`, among the recent ones, of which the oldest are deleted.
 * Free it. NULL sets errno.
 */
char *gv_places_new_capture(const char *source);
/* The recent captures, newest first, as gv_places_browse lists files. */
json_t *gv_places_recent(void);

/* `target` and `options` of each board, the last used first. */
json_t *gv_places_boards(void);
/* With NULL `options`, forgets the board. Failing to remember one is no error. */
void gv_places_remember(const char *target, json_t *options);

/* `path`; for a folder also `entries`, with `name`, `path`, `folder`, `size` and `time`. */
json_t *gv_places_browse(const char *path, struct gv_error *error);
