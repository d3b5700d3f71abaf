#pragma once

#include "common/buffer.h"

/* Appends any bytes as a cell of RFC 4180, which is safe in a terminal and in a spreadsheet.
 * `scratch` is room to work in. */
void gv_csv_put_text(struct gv_buffer *out, const void *text, size_t size,
                     struct gv_buffer *scratch);
