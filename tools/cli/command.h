/* What gavial's commands have in common. */
#pragma once

#include "common/args.h"

struct gv_command {
    const char *name;
    const char *summary;           /* for the list of commands */
    const char *usage;             /* what follows the name */
    const char *examples;          /* whole lines */
    void (*print_more_help)(void); /* or NULL */
    /* `argv` holds what followed the name. Returns an exit status, or -1. */
    int (*run)(const struct gv_command *command, char **argv, struct gv_error *error);
};

extern const struct gv_command gv_export_command;
extern const struct gv_command gv_exporter_command;
extern const struct gv_command gv_key_command;
extern const struct gv_command gv_list_command;
extern const struct gv_command gv_mark_command;
extern const struct gv_command gv_record_command;
extern const struct gv_command gv_snapshot_command;
extern const struct gv_command gv_ui_command;

/*
 * Parses a command's arguments, of which from `least` to `most` may be operands; `wanted` names
 * the first that is missing. Returns 1 to go on, 0 if it printed the help, or -1.
 */
int gv_command_parse(const struct gv_command *command, char **argv,
                     const struct gv_option_group *groups, struct gv_args *args, size_t least,
                     size_t most, const char *wanted, struct gv_error *error);

/* From here on SIGINT, SIGTERM and SIGHUP write to the eventfd that this returns. The first ends
 * nothing. */
int gv_catch_interrupts(struct gv_error *error);

/* The setter of a capture's id (uint32_t). */
int gv_set_capture_id(void *field, const char *value, struct gv_error *error);
