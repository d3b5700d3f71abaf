/*
 * Corrects `prev_state` in the raw records of kernels that do not record the flags that they print
 * (see protocol/task_state.h). The records are changed before they leave the merge, so every
 * analysis, text and export has the right flags.
 */
#pragma once

#include "tools/import/merge.h"
#include "tools/model/model.h"

/*
 * Call it after samples were admitted to `merge`, and before any are taken. If the capture does not
 * state its encoding, the first switches that only one encoding can explain decide it.
 */
void gv_prev_state_correct(struct gv_model *model, struct gv_merge *merge);
