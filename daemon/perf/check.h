/* `gaviald --check`: what this kernel and these privileges allow, with the cure for each lack. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "protocol/control.pb-c.h"

/* Fills `status->checks`. It blocks. */
int gv_check_run(Gv__Status *status, struct gv_arena *arena, struct gv_error *error);
