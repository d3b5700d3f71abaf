/* The firings of a capture's triggers. */
#pragma once

#include "tools/model/model.h"

/* Copies it into `model->firings`, which keeps the first 65,536. */
void gv_model_take_firing(struct gv_model *model, const Gv__Firing *message);

/* What made the board save this snapshot; NULL if the capture is none. */
const Gv__Firing *gv_model_cause(const struct gv_model *model);

/* The thread that it is about, or NULL. */
struct gv_task *gv_firing_task(struct gv_model *model, const Gv__Firing *firing);
