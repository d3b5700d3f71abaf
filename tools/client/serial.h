/* A serial line to a board whose other end is gaviald --stdio. */
#pragma once

#include "common/address.h"

/* Returns its descriptor, which does not block and lets every byte through. */
int gv_serial_open(const struct gv_address *address, struct gv_error *error);
