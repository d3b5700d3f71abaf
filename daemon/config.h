/* A configuration file: the long options of the command line, one on a line, as NAME = VALUE. */
#pragma once

#include "common/arena.h"
#include "common/args.h"

/* Sets the file's options in order. `arena` keeps their values. An error names its line. */
int gv_config_read(const char *path, const struct gv_option_group *groups, struct gv_arena *arena,
                   struct gv_error *error);
