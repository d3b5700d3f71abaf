/*
 * The GUI's cache of recent live captures. Some are the only copy, so a capture is deleted only at
 * the request of a page that has named it to the user.
 */
#pragma once

#include "tools/formats/json.h"

/* The path for a new capture of `source`. Free it. NULL sets errno. */
char *gv_recent_new_path(const char *source);

/*
 * The recent captures, as gv_places_list gives them. Those that have to go for a new one to be
 * among at most nine have `surplus` set.
 */
json_t *gv_recent_list(void);

/* Returns the paths of the surplus captures whose names are in the array `names`, or NULL. */
json_t *gv_recent_choose(const json_t *names);
/* Deletes what gv_recent_choose returned. */
void gv_recent_delete(const json_t *paths);
