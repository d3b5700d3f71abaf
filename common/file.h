#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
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

/* Whether writing there is writing to standard output, as with "-" or /dev/stdout. */
bool gv_file_is_stdout(const char *path);
/* Forces a new file's name to the disk. Not every file system can sync a folder, nor needs to. */
void gv_file_sync_name(const char *path);

/* $TMPDIR, or else /tmp. */
const char *gv_temporary_folder(void);
/* Returns the descriptor of a new file in that folder. It has no name, so it never stays. */
int gv_file_temporary(struct gv_error *error);
/* The same with a name, for a library that opens it itself. The caller unlinks it. */
int gv_file_named_temporary(char path[PATH_MAX], struct gv_error *error);
