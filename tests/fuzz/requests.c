/*
 * A whole daemon with one link, and a request in each piece of the input. Its kernel refuses every
 * event and has no tracefs, so that nothing that is asked for reaches the real one.
 */
#include <sys/socket.h>

#include "common/file.h"
#include "daemon/daemon.h"
#include "protocol/reader.h"
#include "tests/fuzz/harness.h"

/* NOLINTBEGIN(clang-diagnostic-reserved-identifier): the linker's names */
int __wrap_gv_perf_open(const void *attr, pid_t pid, int cpu, int group);
int __wrap_gv_tracefs_open(struct gv_error *error);

int __wrap_gv_perf_open(const void *attr, pid_t pid, int cpu, int group)
{
    return -ENOSYS;
}

int __wrap_gv_tracefs_open(struct gv_error *error)
{
    return gv_fail(error, "there is no tracefs");
}
/* NOLINTEND(clang-diagnostic-reserved-identifier) */

enum {
    MOST_SENT = 16384, /* which a socket holds with no reader */
};

/* A piece is a frame's type, its flags and its payload. Type 0 stands for no header at all. */
static void send_requests(int fd, struct gv_bytes input)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    gv_preamble_write(&out);
    for (struct gv_cursor rest = gv_cursor_over(input.data, input.size); gv_cursor_left(&rest);) {
        struct gv_cursor piece = gv_piece_next(&rest);
        uint8_t type = gv_cursor_u8(&piece), flags = gv_cursor_u8(&piece);
        size_t begin = type ? gv_frame_begin(&out) : 0;
        gv_buffer_append(&out, piece.at, gv_cursor_left(&piece));
        GV_MUST(!type || gv_frame_end(&out, begin, type, flags, 0, &(struct gv_error){0}) == 0);
    }
    GV_MUST(gv_file_write(fd, out.data, GV_MIN(out.size, MOST_SENT)) == 0);
    shutdown(fd, SHUT_WR);
}

static void expect_whole_frames(int fd)
{
    GV_SCOPED(gv_reader_clear) struct gv_reader reader = {0};
    uint8_t *room = gv_reader_room(&reader, MOST_SENT);
    ssize_t got = recv(fd, room, MOST_SENT, MSG_DONTWAIT);
    gv_reader_filled(&reader, (size_t)GV_MAX(got, 0));
    enum gv_read_result result;
    struct gv_frame frame;
    while ((result = gv_reader_next(&reader, &frame, &(struct gv_error){0})) == GV_READ_FRAME)
        GV_MUST(frame.type >= GV_FRAME_FIRST_CONTROL);
    GV_MUST(result == GV_READ_MORE);
}

static void run(struct gv_bytes input)
{
    int ends[2];
    GV_MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    GV_SCOPED(gv_close) int client = ends[0];
    send_requests(client, input);
    char link[32];
    snprintf(link, sizeof(link), "--link-fd=%d", ends[1]);
    struct gv_error error;
    GV_SCOPED(gv_settings_clear) struct gv_settings settings;
    char *words[] = {link, "--priority=0", "--snapshots=/dev/null/none",
                     "--flight-socket=/dev/null/none", NULL};
    GV_MUST(gv_settings_parse(&settings, words, &error) == 0);
    GV_MUST(gv_daemon_run(&settings, &error) == 0);
    expect_whole_frames(client);
}

static void add(struct gv_buffer *seed, uint32_t field, const ProtobufCMessage *request)
{
    gv_buffer_append(seed, (uint8_t[]){GV_FRAME_REQUEST, 0}, 2);
    gv_message_append_field(seed, field, request);
    gv_piece_end(seed);
}

static void sow(struct gv_seeds *seeds)
{
    GV_SCOPED(gv_options_clear) struct gv_options options;
    struct gv_error error;
    gv_options_init(&options);
    GV_MUST(gv_options_set(&options, "event", "sched:*,cycles:u", &error) == 0 &&
            gv_options_set(&options, "buffer", "1M", &error) == 0);
    /* Every kind of request, empty: alone, and after a start. */
    for (size_t i = 0; i < gv__request__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &gv__request__descriptor.fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        const ProtobufCMessage *empty = gv_message_new(field->descriptor, &options.arena);
        add(gv_seeds_add(seeds), field->id, empty);
        struct gv_buffer *seed = gv_seeds_add(seeds);
        add(seed, GV__REQUEST__WHAT_START, &options.given.base);
        add(seed, field->id, empty);
    }
}

const struct gv_harness gv_fuzz_requests = {"requests", run, sow};
