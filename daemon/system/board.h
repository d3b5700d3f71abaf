/* Facts about the board, and about the daemon's place on it. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "protocol/capture.pb-c.h"

/* Fills all of a summary that is not about one capture. It may block. */
int gv_board_describe(Gv__Summary *summary, struct gv_arena *arena, struct gv_error *error);

Gv__Clocks gv_board_clocks(void);
bool gv_board_in_pid_namespace(void);
/* `capability` is a CAP_ number. */
bool gv_board_has_capability(int capability);
