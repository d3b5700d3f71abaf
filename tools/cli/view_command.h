/* Runs a view as a command: on a file, on standard input or on a board. */
#pragma once

#include "tools/cli/command.h"
#include "tools/views/view.h"

/* The command of a view in the registry. */
struct gv_command gv_command_of_view(const struct gv_view *view);
/* Its `run`, for any view. `command` gives the help. */
int gv_command_run_view(const struct gv_command *command, const struct gv_view *view, char **argv,
                        struct gv_error *error);
