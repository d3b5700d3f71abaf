/*
 * Keeps a flight recorder's log in a file, where it outlives the daemon. The file is a capture that
 * grows round by round. When it holds a buffer's worth it becomes FILE.old, and a new one begins
 * with the state, so the two together always have all that the memory has.
 */
#pragma once

#include "daemon/capture/capture.h"
#include "daemon/flight/shelf.h"

struct gv_mirror;

/* Locks the file, and saves on the shelf what a daemon that died left in it. It blocks. */
struct gv_mirror *gv_mirror_new(const char *path, const struct gv_shelf *shelf,
                                struct gv_workers *workers, struct gv_error *error);
/* It follows the capture to its end, and then removes the files, unless that is an error. */
void gv_mirror_attach(struct gv_mirror *mirror, struct gv_capture *capture);
/* Only once that capture is gone. */
void gv_mirror_free(struct gv_mirror *mirror);
