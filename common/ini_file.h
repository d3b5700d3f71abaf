/* Files of NAME = VALUE lines, as people type, paste (see typed.h) and save them. */
#pragma once

#include "common/error.h"

/* Texts last only for the call, and may be changed in place. Either function may fail. */
struct gv_ini {
    const char *what; /* such a file, for messages: "configuration" */
    void *context;
    /* `section` is "" before any heading. `value` has no quotes, and is NULL for a bare name. */
    int (*entry)(void *context, const char *section, char *name, char *value,
                 struct gv_error *error);
    /* Optional. It is told what each heading has within its brackets, also if nothing follows. */
    int (*heading)(void *context, char *text, struct gv_error *error);
    int line; /* the one that is being read */
};

/* Every error is one of usage, and one about a line begins with "PATH:LINE: ". */
int gv_ini_read(struct gv_ini *ini, const char *path, struct gv_error *error);

/* Spells "--Live_Rate" as an option's name, "live-rate". */
char *gv_ini_fold(char *name);
