#pragma once

#include "tools/formats/json.h"
#include "tools/model/model.h"

/* A capture's board, options, times and cost. docs/commands.md lists the keys. */
json_t *gv_json_info(const struct gv_model *model);
