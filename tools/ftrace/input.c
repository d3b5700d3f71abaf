#include "tools/ftrace/input.h"

#include <poll.h>
#include <sys/stat.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/file.h"
#include "common/memory.h"

#define PIECE (64 * GV_KIB)
#define ANY_RATIO_UP_TO (256 * GV_MIB)

enum {
    MOST_RATIO = 500,
    GZIP_WINDOW = 16 + MAX_WBITS,
};

static bool is_gzip(struct gv_bytes start)
{
    return start.size >= 2 && !memcmp(start.data, "\x1f\x8b", 2);
}

static void begin_inflating(z_stream *stream)
{
    if (inflateInit2(stream, GZIP_WINDOW) != Z_OK)
        gv_out_of_memory();
}

static void end_inflating(z_stream *stream)
{
    inflateEnd(stream);
}

/* Replaces `plain` with the next piece. Returns zlib's status. */
static int inflate_piece(z_stream *stream, struct gv_buffer *plain)
{
    plain->size = 0;
    gv_buffer_reserve(plain, PIECE);
    stream->next_out = plain->data;
    stream->avail_out = PIECE;
    int status = inflate(stream, Z_NO_FLUSH);
    plain->size = PIECE - stream->avail_out;
    return status;
}

void gv_ftrace_input_start(struct gv_bytes start, struct gv_buffer *plain)
{
    if (!is_gzip(start)) {
        gv_buffer_append(plain, start.data, start.size);
        return;
    }
    GV_SCOPED(end_inflating)
    z_stream stream = {.next_in = start.data, .avail_in = (uInt)start.size};
    begin_inflating(&stream);
    inflate_piece(&stream, plain);
}

int gv_ftrace_check_unpacked(uint64_t packed, uint64_t unpacked, struct gv_error *error)
{
    if (unpacked <= ANY_RATIO_UP_TO || unpacked / MOST_RATIO <= packed)
        return 0;
    gv_fail(error, "it unpacks to more than %d times its size", MOST_RATIO);
    return gv_cure(error, "if it is sound, unpack it first, with gunzip or trace-cmd convert "
                          "--compression none");
}

static int store(struct gv_ftrace_input *input, struct gv_bytes bytes, struct gv_error *error)
{
    int result = gv_file_write(input->fd, bytes.data, bytes.size);
    input->size += bytes.size;
    return result < 0 ? gv_fail_errno(error, -result, "cannot copy it to a temporary file") : 0;
}

/* Returns 1 if the rest of the file is of no use. */
static int store_inflated(struct gv_ftrace_input *input, z_stream *stream, struct gv_bytes packed,
                          struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer plain = {0};
    stream->next_in = packed.data;
    stream->avail_in = (uInt)packed.size;
    do {
        int status = inflate_piece(stream, &plain);
        if (store(input, gv_buffer_bytes(&plain), error) < 0)
            return -1;
        if (status == Z_BUF_ERROR)
            break;
        input->cut = status != Z_STREAM_END;
        if (status == Z_STREAM_END)
            inflateReset(stream); /* another member may follow */
        else if (status != Z_OK)
            return 1;
    } while (stream->avail_in || !stream->avail_out);
    return 0;
}

static int spool(struct gv_ftrace_input *input, int from, struct gv_bytes piece,
                 struct gv_error *error)
{
    GV_AUTO(free) uint8_t *room = gv_zalloc(PIECE, 1);
    GV_SCOPED(end_inflating) z_stream stream = {0};
    bool packed = is_gzip(piece);
    begin_inflating(&stream);
    if ((input->fd = gv_file_temporary(error)) < 0)
        return -1;
    for (uint64_t total = piece.size; piece.size; total += piece.size) {
        int result =
            packed ? store_inflated(input, &stream, piece, error) : store(input, piece, error);
        if (result || gv_ftrace_check_unpacked(total, input->size, error) < 0)
            return result > 0 ? 0 : -1;
        ssize_t got;
        while ((got = read(from, room, PIECE)) < 0 && (errno == EINTR || errno == EAGAIN))
            poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, -1);
        if (got < 0)
            return gv_fail_errno(error, errno, "cannot read it");
        piece = (struct gv_bytes){room, (size_t)got};
    }
    return 0;
}

int gv_ftrace_input_open(struct gv_ftrace_input *input, struct gv_input *file,
                         struct gv_error *error)
{
    struct gv_bytes start = gv_reader_rest(&file->reader);
    struct stat status;
    off_t position = lseek(file->fd, 0, SEEK_CUR);
    *input = (struct gv_ftrace_input){.fd = -1};
    /* The files of tracefs are regular, and have the size 0. */
    if (is_gzip(start) || position < (off_t)start.size || fstat(file->fd, &status) < 0 ||
        !S_ISREG(status.st_mode) || status.st_size < position)
        return spool(input, file->fd, start, error);
    input->base = (uint64_t)position - start.size;
    input->size = (uint64_t)status.st_size - input->base;
    input->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 3);
    return input->fd < 0 ? gv_fail_errno(error, errno, "cannot read it") : 0;
}

int gv_ftrace_input_read(const struct gv_ftrace_input *input, uint64_t offset, size_t size,
                         struct gv_buffer *out, struct gv_error *error)
{
    size = offset < input->size ? (size_t)GV_MIN(size, input->size - offset) : 0;
    gv_buffer_reserve(out, size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(input->fd, out->data + out->size, size - done,
                            (off_t)(input->base + offset + done));
        if (got < 0)
            return gv_fail_errno(error, errno, "cannot read it");
        if (!got) {
            gv_fail(error, "it became shorter while it was read");
            return gv_cure(error, "wait until it has been written");
        }
        out->size += (size_t)got;
        done += (size_t)got;
    }
    return 0;
}
