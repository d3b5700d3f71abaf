/* gavial's own files under the user's XDG folders. */
#pragma once

#include <limits.h>

#include "common/macros.h"

struct gv_path {
    char text[PATH_MAX];
};

/* $VARIABLE/gavial/NAME, or else ~/USUAL/gavial/NAME. Empty if the user has no home. */
struct gv_path gv_home_path(const char *variable, const char *usual, const char *name);
/*
 * Makes the folders up to the last slash, for the user alone. The innermost is gavial's own, and is
 * made private even if it was there before. False sets errno.
 */
bool gv_home_make_folders(struct gv_path path);
