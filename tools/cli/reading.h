/* The frame of every command that reads a SOURCE: its shared options, its source and its warnings.
 */
#pragma once

#include "tools/analysis/ledger.h"
#include "tools/cli/aim.h"
#include "tools/client/fetch.h"
#include "tools/engine/query.h"
#include "tools/model/naming.h"

struct gv_reading {
    struct gv_args args;
    bool json;
    struct gv_selection selection;
    struct gv_aim aim;
    bool whole_board; /* the selection does not narrow a capture that is started */
    struct gv_source *source;
    struct gv_query query;   /* of the source and the selection */
    bool names;              /* as the command has it */
    struct gv_naming naming; /* then bound to the source; it fetches from a TARGET */
    struct gv_fetcher fetcher;
    struct gv_ledger_view ledger; /* made by gv_reading_finish */
};

void gv_reading_clear(struct gv_reading *reading);

/*
 * Fills `reading` from the arguments. `own` has the command's own options, or is all zeroes.
 * Returns 1 to go on, 0 if it printed the help, or -1; clear the reading in any case.
 */
int gv_reading_parse(struct gv_reading *reading, const struct gv_command *command, char **argv,
                     struct gv_option_group own, struct gv_error *error);
/* Whether it starts a capture on a board, and neither joins one nor reads a file. */
bool gv_reading_starts_capture(const struct gv_reading *reading);
/* Opens the source. Until now a command may add to the options, to ask a board for its events. */
int gv_reading_open(struct gv_reading *reading, struct gv_error *error);
/* After the last event: makes the ledger, and warns of whatever weakens the result. */
int gv_reading_finish(struct gv_reading *reading, struct gv_error *error);

/* Prints the ledger and the gaps, with at most `limit` of those one by one. */
int gv_reading_print_ledger(const struct gv_reading *reading, bool per_cpu, size_t limit,
                            struct gv_error *error);
