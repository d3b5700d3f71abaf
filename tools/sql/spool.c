#include "tools/sql/spool.h"

#include "common/file.h"

void gv_spool_clear(struct gv_spool *spool)
{
    if (spool->open)
        gv_close(&spool->fd);
    *spool = (struct gv_spool){0};
}

void gv_row_list_clear(struct gv_row_list *list)
{
    GV_RELEASE(&list->pieces);
    gv_buffer_clear(&list->tail);
}

int gv_spool_write(struct gv_spool *spool, struct gv_row_list *list, struct gv_bytes rows,
                   struct gv_error *error)
{
    if (!rows.size)
        return 0;
    if (!spool->open && (spool->fd = gv_file_temporary(error)) < 0)
        return -1;
    spool->open = true;
    int result = gv_file_write(spool->fd, rows.data, rows.size);
    if (result < 0) {
        gv_fail_errno(error, -result, "cannot write a temporary file");
        return gv_cure(error, "set TMPDIR to a folder with more room, or select less");
    }
    GV_PUSH(&list->pieces, (struct gv_spool_piece){spool->size, rows.size});
    spool->size += rows.size;
    return 0;
}

int gv_spool_read(const struct gv_spool *spool, struct gv_spool_piece piece, struct gv_buffer *rows,
                  struct gv_error *error)
{
    rows->size = 0;
    gv_buffer_reserve(rows, piece.size);
    ssize_t got = pread(spool->fd, rows->data, piece.size, (off_t)piece.offset);
    if (got != (ssize_t)piece.size)
        return gv_fail_errno(error, got < 0 ? errno : EIO, "cannot read a temporary file");
    rows->size = piece.size;
    return 0;
}
