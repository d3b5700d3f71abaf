/*
 * A view is an analysis as a user asks for it: its name, its options, and its JSON and text. Each
 * in the registry is a command of gavial and a request of the GUI, which therefore cannot disagree.
 *
 * A run is one use of a view. Its owner, tools/cli/view_command.c or tools/ui/inquiry.c, does this:
 * gv_run_new; the options; gv_run_prepare; the sources; gv_run_begin; gv_run_step until that ends;
 * gv_run_finish; gv_run_write_json or the view's `print`; gv_run_free.
 */
#pragma once

#include "common/interrupter.h"
#include "common/units.h"
#include "protocol/options.h"
#include "tools/analysis/warnings.h"
#include "tools/engine/query.h"
#include "tools/formats/json_writer.h"
#include "tools/model/naming.h"

enum {
    GV_MOST_READINGS = 2,
};

/* One source of a run. Its owner sets the first three fields, and keeps what they point to. */
struct gv_reading {
    const char *name; /* as the user gave it */
    struct gv_source *source;
    struct gv_naming *naming; /* bound to the source, if the view has `names` */
    struct gv_selection selection;
    struct gv_query query;
    struct gv_ledger_view ledger; /* made before the view's `finish` */
};

/* The state of every view begins with this. */
struct gv_run {
    const struct gv_view *view;
    union {
        struct gv_reading reading; /* the selection options go here */
        struct gv_reading readings[GV_MOST_READINGS];
    };
    bool json;                 /* always so in the GUI. Without it, a view may print as it reads */
    struct gv_json_writer out; /* with `json` */
    struct gv_warnings warnings;
    bool shows_tasks_early; /* set by `prepare`: it writes what it knows of tasks while it reads */
    struct gv_interrupter interrupter; /* the GUI's, for a `finish` that can take long */

    /* The rest is for the command line, and is all zeroes in the GUI. */
    bool on_terminal;           /* text goes to one */
    struct gv_options *capture; /* the capture options; `prepare` may add to them */
    bool starts_capture;        /* on a board: it neither joins one nor reads a file */
    bool joins;
    bool runs_command;
    bool whole_board;      /* set by `prepare`: the selection is no scope for that capture */
    const char *json_path; /* set by `prepare`: the JSON is saved there, and not printed */
    int exit_status;       /* set by `finish` */
};

enum gv_json_form {
    GV_JSON_RESULT,    /* one object, to which the run adds the ledger and `warnings` */
    GV_JSON_NO_LEDGER, /* it adds only `warnings` */
    GV_JSON_LINES,     /* the view has put one document a line, while it read */
};

/* Each function is optional, and is given the view's state. */
struct gv_view {
    const char *name;
    const char *summary;         /* for the list of commands */
    const char *usage;           /* what follows the name */
    const char *examples;        /* whole lines */
    const char *capture_options; /* those that --help shows, if more than the duration */
    const char *operand;         /* the option that an argument after SOURCE sets, or NULL */
    bool names;                  /* it shows addresses by name, and so has --sysroot and its kin */
    bool compares;               /* it has two readings, with one selection */
    bool selects_tasks_last;     /* only its `finish` goes by --pid and --comm */
    enum gv_json_form json_form;
    size_t json_flags; /* jansson's, in place of an indent of 2 */

    size_t size;          /* of its state */
    const void *defaults; /* the state before the options; NULL for all zeroes */
    /* The offsets of both tables are in the state. A request of the GUI can set only `options`, so
     * any option that names a file or reaches a board belongs in `command_options`. */
    const struct gv_option *options;
    const struct gv_option *command_options;

    /* Before a source is opened: checks the options, and asks a board for the events it needs. */
    int (*prepare)(void *state, struct gv_error *error);
    /* Subscribes the analysis to the query of each reading. */
    int (*begin)(void *state, struct gv_error *error);
    /* On the command line, reads in place of gv_run_read, so as to show a board while it runs. */
    int (*follow)(void *state, struct gv_error *error);
    /* Once every query has ended: completes the result. */
    int (*finish)(void *state, struct gv_error *error);
    /* Puts the members of the result's object. */
    void (*write_json)(void *state, struct gv_json_writer *out);
    void (*print)(void *state);
    /* It is called even if `begin` was not. */
    void (*clear)(void *state);
};

/* The registry, in the order of --help. NULL ends it. */
extern const struct gv_view *const gv_views[];
/* NULL if none has that name. */
const struct gv_view *gv_view_find(const char *name);

/* Returns the start of a new state, which stays where it is. */
struct gv_run *gv_run_new(const struct gv_view *view);
/* Free it before its sources and their namings. */
void gv_run_free(struct gv_run *run);
GV_DEFINE_AUTO(struct gv_run, gv_run_free)

static inline size_t gv_run_readings(const struct gv_run *run)
{
    return run->view->compares ? 2 : 1;
}

/* The group of one of the view's tables, which may be NULL. */
struct gv_option_group gv_run_group(struct gv_run *run, const struct gv_option *table);
/* Makes it a run that writes JSON to `file`. */
void gv_run_set_json(struct gv_run *run, FILE *file);

/* Each reading must have its name by now. */
int gv_run_prepare(struct gv_run *run, struct gv_error *error);
/* Binds the selections and subscribes the view. A reading of a source that its first query is still
 * reading ends where that has come. */
int gv_run_begin(struct gv_run *run, struct gv_error *error);
/* As gv_query_step, for each reading in turn. */
int gv_run_step(struct gv_run *run, int timeout_ms, struct gv_error *error);
/* Steps to the end. It may block. */
int gv_run_read(struct gv_run *run, struct gv_error *error);
int gv_run_finish(struct gv_run *run, struct gv_error *error);
void gv_run_write_json(struct gv_run *run);

/*
 * For a view with a list that grows while it reads: returns the writer, ready for the next item. A
 * run can have one such list, which its `write_json` must end before it puts anything else.
 */
struct gv_json_writer *gv_run_items(struct gv_run *run, const char *key);
void gv_run_end_items(struct gv_run *run, const char *key);

/* Fails unless text can be written to `path`, and that is none of the run's sources. */
int gv_run_check_output(const struct gv_run *run, const char *path, struct gv_error *error);

/* The setter of a number of rows (size_t; SIZE_MAX for 0, or all). */
int gv_set_limit(void *field, const char *value, struct gv_error *error);
/* The limit that was given, or else `on_terminal` for text on a terminal, or else SIZE_MAX. */
size_t gv_run_limit(const struct gv_run *run, size_t given, size_t on_terminal);
