/* Lists of rows that wait in one temporary file, so that memory does not follow their number. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/vector.h"

/* All zeroes is an empty one, which has no file yet. */
struct gv_spool {
    int fd;
    bool open;
    uint64_t size;
};

struct gv_spool_piece {
    uint64_t offset;
    size_t size;
};

/* Its rows are those of its pieces, and then those of its tail. All zeroes is empty. */
struct gv_row_list {
    GV_VECTOR(struct gv_spool_piece) pieces;
    struct gv_buffer tail;
};

void gv_spool_clear(struct gv_spool *spool);
void gv_row_list_clear(struct gv_row_list *list);

/* Adds whole rows to a list, as a piece. */
int gv_spool_write(struct gv_spool *spool, struct gv_row_list *list, struct gv_bytes rows,
                   struct gv_error *error);
/* Replaces the content of `rows`. */
int gv_spool_read(const struct gv_spool *spool, struct gv_spool_piece piece, struct gv_buffer *rows,
                  struct gv_error *error);
