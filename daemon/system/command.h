/*
 * The command that a capture lasts for. It comes from the daemon's own command line and from
 * nowhere else: no request can name one.
 */
#pragma once

#include <event2/event.h>

#include "daemon/system/tuning.h"
#include "protocol/capture.pb-c.h"

struct gv_command_line {
    char **argv; /* NULL for no command */
    const struct gv_untuned *untuned;
    bool keep_off_input;  /* standard input is the link: it gets /dev/null */
    bool keep_off_output; /* standard output carries the capture: it gets standard error */
};

struct gv_command;

/* Forks it, and holds it before exec. `exited` is called once, when it has ended. */
struct gv_command *gv_command_new(const struct gv_command_line *line, struct event_base *base,
                                  void (*exited)(void *context), void *context,
                                  struct gv_error *error);
/* Kills it if it still runs. */
void gv_command_free(struct gv_command *command);

pid_t gv_command_pid(const struct gv_command *command);
void gv_command_release(struct gv_command *command);
/* Sends SIGTERM, and SIGKILL two seconds later. */
void gv_command_terminate(struct gv_command *command);

/* NULL while it runs. */
const Gv__CommandResult *gv_command_result(const struct gv_command *command);
/* Once it has ended: fails if that was because exec did. */
int gv_command_check(const struct gv_command *command, struct gv_error *error);
