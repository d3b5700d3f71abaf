/* The formats that gavial knows and does not read. */
#pragma once

#include "common/error.h"

/* Each fails with the format's name and a cure, or returns 0 for one that it does not know. */
int gv_foreign_check_file(struct gv_bytes start, struct gv_error *error);
int gv_foreign_check_folder(int folder, struct gv_error *error);
