/* Where captures come from: the boards that were used before, and folders. */
#pragma once

#include "tools/formats/json.h"

/* `target` and `options` of each board, the last used first. */
json_t *gv_places_boards(void);
/* With NULL `options`, forgets the board. Failing to remember one is no error. */
void gv_places_remember(const char *target, json_t *options);

/* `path`; for a folder also `entries`, with `name`, `path`, `folder`, `size` and `time`. */
json_t *gv_places_browse(const char *path, struct gv_error *error);
/* Those entries alone: the captures, newest first, and then the folders. */
json_t *gv_places_list(const char *folder);
