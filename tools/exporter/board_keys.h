/* What the lines of a boards file do to one board. */
#pragma once

#include "tools/exporter/boards.h"

/* A board with every default. The name is borrowed. */
struct gv_board *gv_board_new(const char *name);
void gv_board_free(struct gv_board *board);
GV_DEFINE_AUTO(struct gv_board, gv_board_free)

/* `value` is borrowed, and NULL for a key that stands alone. */
int gv_board_set(struct gv_board *board, const char *name, const char *value,
                 struct gv_error *error);
/* After the last key. */
int gv_board_finish(struct gv_board *board, struct gv_error *error);
