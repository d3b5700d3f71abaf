/*
 * Options as tables. One table serves the command line, --help, and anything else that has names
 * and values, such as a request or a configuration file.
 */
#pragma once

#include <stdio.h>

#include "common/error.h"
#include "common/vector.h"

struct gv_option {
    const char *name;  /* NULL ends a table */
    char letter;       /* or 0 */
    const char *value; /* what --help calls the value; NULL for a flag */
    const char *help;
    /* `field` is `offset` bytes into the target. `value` is NULL for a flag that stands alone. */
    int (*set)(void *field, const char *value, struct gv_error *error);
    size_t offset;
};

/* Setters for fields of the common types. A string is borrowed, not copied. */
int gv_set_flag(void *field, const char *value, struct gv_error *error);   /* bool */
int gv_set_string(void *field, const char *value, struct gv_error *error); /* const char * */
int gv_set_time(void *field, const char *value, struct gv_error *error);   /* uint64_t */
int gv_set_cpus(void *field, const char *value, struct gv_error *error);   /* gv_cpuset */

struct gv_option_group {
    const struct gv_option *options; /* NULL ends a list of groups */
    void *target;
    const char *title; /* for --help */
    /* If set, it is told of each option that was accepted. */
    int (*accepted)(void *target, const char *name, const char *value, struct gv_error *error);
    /* If set, --help shows only these names, with spaces between them, so that it fits a screen. */
    const char *common;
};

struct gv_args {
    GV_VECTOR(const char *) operands;
    char **command; /* what follows "--", ending in NULL; NULL if nothing does */
    bool help;
    bool help_all;
};

void gv_args_clear(struct gv_args *args);

/*
 * Parses `argv`, which holds no program name and ends in NULL. Options and operands may be mixed.
 * Where two groups have an option, the first has it. Pasted values are cleaned in place, as
 * common/typed.h describes, unless they are paths.
 */
int gv_args_parse(struct gv_args *args, char **argv, const struct gv_option_group *groups,
                  struct gv_error *error);

/* Sets one option by its long name. */
int gv_args_set(const struct gv_option_group *groups, const char *name, const char *value,
                struct gv_error *error);

void gv_args_print_help(FILE *out, const struct gv_option_group *groups, bool all);
