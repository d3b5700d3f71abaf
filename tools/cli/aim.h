/* What a command asks of a board: a new capture with its options, or to join one. */
#pragma once

#include "protocol/options.h"
#include "protocol/outcome.h"
#include "tools/cli/command.h"
#include "tools/model/selection.h"

struct gv_aim {
    struct gv_options options;
    uint32_t join;
    const char *snapshot; /* or NULL */
};

void gv_aim_init(struct gv_aim *aim);
void gv_aim_clear(struct gv_aim *aim);

/* --join. List it after gv_options_group, whose heading it shares. */
struct gv_option_group gv_aim_group(struct gv_aim *aim);
/* --snapshot, likewise. */
struct gv_option_group gv_aim_snapshot_group(struct gv_aim *aim);
/* Refuses what does not go together. */
int gv_aim_check(const struct gv_aim *aim, const struct gv_args *args, struct gv_error *error);
/* Makes a report's --cpu and --pid the scope of the capture that it starts. */
int gv_aim_narrow(struct gv_aim *aim, const struct gv_selection *selection, struct gv_error *error);
