#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "common/buffer.h"
#include "common/error.h"

GV_DEFINE_AUTO(DIR, closedir)
GV_DEFINE_AUTO(FILE, fclose)

/*
 * Replaces `content` with a whole file, and puts a NUL after it. `path` is relative to the
 * folder `at`, or AT_FDCWD. Returns 0 or -errno, with -EFBIG for more than `limit` bytes.
 */
int gv_file_read(int at, const char *path, size_t limit, struct gv_buffer *content);

/* Reads a short file of /proc or /sys, less its final newline. On failure `out` is empty. */
bool gv_file_text(char *out, size_t size, const char *path_format, ...) GV_PRINTF(3, 4);
/* Returns the number in such a file, or `otherwise`. */
int64_t gv_file_number(int64_t otherwise, const char *path_format, ...) GV_PRINTF(2, 3);

struct gv_fd_path {
    char text[32];
};

/* The path in /proc that leads to an open file. */
struct gv_fd_path gv_fd_path(int fd);

/* Call it first in `main`: a file must never take the place of a closed standard descriptor. */
void gv_file_guard_standard(void);

/* Writes everything, waiting if it must. Returns 0 or -errno. */
int gv_file_write(int fd, const void *data, size_t size);

/*
 * Opens a result for writing, and returns its descriptor. "-" is standard output, unless that
 * is a terminal. A file that is in the way is kept as PATH.old, and hands on its mode.
 */
int gv_file_create(const char *path, struct gv_error *error);
/* The same, but where it can it sets `*unnamed`, and nobody sees the file until gv_file_name. */
int gv_file_create_unnamed(const char *path, bool *unnamed, struct gv_error *error);
int gv_file_name(int fd, const char *path, struct gv_error *error);
/* Whether writing there is writing to standard output, as with "-" or /dev/stdout. */
bool gv_file_is_stdout(const char *path);
/* Fails early, and changes nothing, where gv_file_create plainly would. */
int gv_file_check_creatable(const char *path, struct gv_error *error);
/* Refuses an output that is the file being read. Either may be "-". */
int gv_file_check_apart(const char *source, const char *output, struct gv_error *error);
/* Closes what gv_file_create opened; some file systems report a full disk only now. */
int gv_file_finish(int *fd, const char *path, struct gv_error *error);
/* Creates, writes and finishes, for a result that is whole in memory. */
int gv_file_save(const char *path, struct gv_bytes content, struct gv_error *error);

/* Returns the descriptor of a new file in $TMPDIR or /tmp. It has no name, so it never stays. */
int gv_file_temporary(struct gv_error *error);
