/* The events that this board has, for gavial list. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "protocol/control.pb-c.h"

/* Returns those that the request asks for, in `arena`, or NULL. It blocks. */
Gv__Catalog *gv_catalog_make(const Gv__ListRequest *request, struct gv_arena *arena,
                             struct gv_error *error);
