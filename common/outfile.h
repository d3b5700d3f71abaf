/*
 * A file that gavial writes: a capture, an export, a page, a key or a cached binary.
 *
 * The bytes go into a draft, which is in the file's folder but does not have the file's name. To
 * publish the draft is to give it that name. These always hold:
 *
 * - Nothing on the disk changes before the draft is published, so a run that fails or is killed
 *   leaves FILE and FILE.old as they were. The draft has no name at all, except on a file system
 *   without O_TMPFILE, where it is gavial-*.part.
 * - The file has mode 0600, whatever it replaces.
 * - A symbolic link stays, and the file that it leads to is replaced.
 * - "-", a pipe, a device and a descriptor such as /dev/fd/3 are streams. A stream is written in
 *   place and keeps its mode, and publishing it does nothing.
 */
#pragma once

#include <limits.h>

#include "common/error.h"

/* Set `path`, and `text` or `no_backup` if they apply. The rest starts as zeroes. */
struct gv_outfile {
    const char *path; /* borrowed */
    bool text;        /* it may go to a terminal */
    bool no_backup;   /* a file that is in the way is replaced, and not kept as FILE.old */

    bool open;
    int fd; /* while it is open; unless it is a stream, it can also be read */
    bool stream;
    bool published;
    bool displaced; /* the bytes are in `place`, since `path` could not be had or kept */

    char place[PATH_MAX]; /* `path` after its symbolic links, until it is displaced */
    char draft[PATH_MAX]; /* the draft's own name, or empty */
    uint8_t head[256];    /* how the file began when it was published */
    size_t head_size;
};

/* Closes the file. A draft that was not published is gone. */
void gv_outfile_clear(struct gv_outfile *file);

/* Fails early, and changes nothing, where opening or publishing plainly would fail. */
int gv_outfile_check(const struct gv_outfile *file, struct gv_error *error);
/* Refuses to write if that would replace or change `source`, which may be "-". */
int gv_outfile_check_source(const struct gv_outfile *file, const char *source,
                            struct gv_error *error);

/* Whether its path names a stream. */
bool gv_outfile_is_stream(const struct gv_outfile *file);

/* Makes the draft. It waits for the reader of a FIFO. */
int gv_outfile_open(struct gv_outfile *file, struct gv_error *error);
int gv_outfile_write(struct gv_outfile *file, struct gv_bytes bytes, struct gv_error *error);

/*
 * Publishes a file that will go on growing, and of which every prefix is of use. If it cannot have
 * its name, it is given another and is displaced, so that what it holds is not lost.
 */
int gv_outfile_publish(struct gv_outfile *file, struct gv_error *error);

/*
 * Finds out what others have done to a published file. A file that was moved is
 * displaced. One that was removed or replaced is written again from the descriptor: under its name
 * if that is free, and otherwise beside it or in $TMPDIR. Fails if its bytes are lost.
 */
int gv_outfile_recover(struct gv_outfile *file, struct gv_error *error);

/* Publishes a draft once it is on the disk, or recovers a published file, and closes it. */
int gv_outfile_finish(struct gv_outfile *file, struct gv_error *error);

/* The path that holds the bytes. */
const char *gv_outfile_name(const struct gv_outfile *file);
/* Fails if the file is displaced, and says where it is. */
int gv_outfile_check_name(const struct gv_outfile *file, struct gv_error *error);

/* Opens, writes and finishes a file whose content is whole in memory. `file` is cleared. */
int gv_outfile_save(struct gv_outfile *file, struct gv_bytes content, struct gv_error *error);
