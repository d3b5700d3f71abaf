#include "tools/client/fetch.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/log.h"
#include "common/outfile.h"
#include "common/units.h"
#include "protocol/message.h"
#include "tools/client/home.h"

#define LARGEST_FILE (512 * GV_MIB)
#define MOST_WAITING (256 * GV_MIB)
#define READ_SIZE (128 * GV_KIB)

enum {
    PATIENCE_MS = 30000,
};

static int read_more(struct gv_input *input, struct gv_error *error)
{
    if (gv_reader_rest(&input->reader).size > MOST_WAITING)
        return gv_fail(error, "the capture leaves no room on the link");
    uint8_t *room = gv_reader_room(&input->reader, READ_SIZE);
    int ready = poll(&(struct pollfd){input->fd, POLLIN}, 1, PATIENCE_MS);
    ssize_t got = ready > 0 ? gv_transport_read(input->transport, room, READ_SIZE) : ready;
    if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN))
        return gv_fail(error, ready ? "the link closed" : "the daemon does not answer");
    gv_reader_filled(&input->reader, (size_t)GV_MAX(got, 0));
    return 0;
}

/* Looks ahead for the reply and cuts it out, so that the capture's frames stay as they came. */
static const Gv__Reply *await_reply(struct gv_input *input, struct gv_arena *arena,
                                    struct gv_error *error)
{
    for (size_t passed = 0;;) {
        struct gv_bytes rest = gv_reader_rest(&input->reader);
        struct gv_bytes ahead = {rest.data + passed, rest.size - passed};
        struct gv_frame frame;
        enum gv_frame_result result = gv_frame_parse(ahead, GV_MAX_PAYLOAD, &frame);
        if (result == GV_FRAME_DAMAGED) {
            gv_fail(error, "a frame was damaged on the way");
            return NULL;
        }
        if (result == GV_FRAME_SHORT) {
            if (read_more(input, error) < 0)
                return NULL;
        } else if (frame.type != GV_FRAME_REPLY) {
            passed += frame.whole.size;
        } else {
            const Gv__Reply *reply = gv_message_read(&frame, &gv__reply__descriptor, arena, error);
            memmove((uint8_t *)ahead.data, ahead.data + frame.whole.size,
                    ahead.size - frame.whole.size);
            input->reader.pending.size -= frame.whole.size;
            return reply;
        }
    }
}

static bool interrupted(const struct gv_fetcher *fetcher)
{
    return fetcher->interruptible &&
           poll(&(struct pollfd){fetcher->link->input.wake_fd, POLLIN}, 1, 0) > 0;
}

static int download(struct gv_fetcher *fetcher, const struct gv_file_identity *file, int fd,
                    struct gv_error *error)
{
    Gv__FetchRequest wanted = GV__FETCH_REQUEST__INIT;
    Gv__Request request = GV__REQUEST__INIT;
    wanted.build_id = (ProtobufCBinaryData){file->build_id.size, (uint8_t *)file->build_id.bytes};
    request.what_case = GV__REQUEST__WHAT_FETCH;
    request.fetch = &wanted;
    for (uint64_t size = 1; wanted.offset < size;) {
        GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
        const Gv__Reply *reply = NULL;
        if (interrupted(fetcher))
            gv_fail(error, "interrupted");
        else if (gv_link_send(fetcher->link, &request, error) == 0)
            reply = await_reply(&fetcher->link->input, &arena, error);
        fetcher->given_up = !reply;
        if (!reply)
            return -1;
        const Gv__FilePart *part = reply->file_part;
        if (reply->problem || (part && part->problem))
            return gv_fail_problem(error, reply->problem ?: part->problem);
        if (!part || !part->content.len)
            return gv_fail(error, "the daemon sent nothing");
        size = part->file_size;
        if (size > LARGEST_FILE)
            return gv_fail(error, "it is larger than %s", gv_format_size(LARGEST_FILE).text);
        if (!wanted.offset && size > GV_MIB)
            gv_log(GV_LOG_INFO, "fetching %s (%s)", file->path, gv_format_size(size).text);
        int result = gv_file_write(fd, part->content.data, part->content.len);
        if (result < 0)
            return gv_fail_errno(error, -result, "cannot write to the cache");
        wanted.offset += part->content.len;
    }
    fetcher->files++;
    fetcher->bytes += wanted.offset;
    return 0;
}

/* The file is published only once it is whole, and proves to be that build. */
static int fetch(struct gv_fetcher *fetcher, const struct gv_file_identity *file,
                 struct gv_error *error)
{
    struct gv_path place;
    if (!gv_cache_path(&file->build_id, place.text, sizeof(place.text)))
        return gv_fail(error, "neither HOME nor XDG_CACHE_HOME is set, so there is no cache");
    gv_home_make_folders(place);
    GV_SCOPED(gv_outfile_clear) struct gv_outfile cached = {.path = place.text, .no_backup = true};
    fetcher->given_up = gv_outfile_open(&cached, error) < 0;
    if (fetcher->given_up || download(fetcher, file, cached.fd, error) < 0)
        return -1;
    GV_AUTO(gv_elf_free) struct gv_elf *elf = gv_elf_open(gv_fd_path(cached.fd).text);
    if (!elf || !gv_build_id_equal(&elf->build_id, &file->build_id))
        return gv_fail(error, "what came is not that build");
    return gv_outfile_finish(&cached, error);
}

static void on_missing(void *context, const struct gv_file_identity *file)
{
    struct gv_fetcher *fetcher = context;
    struct gv_error error;
    if (fetcher->given_up || !file->path[0] || fetch(fetcher, file, &error) == 0)
        return;
    /* Whatever shows its addresses will warn, and say what to do. */
    gv_log(GV_LOG_INFO, "%s was not fetched: %s", file->path, error.cause);
}

void gv_fetcher_attach(struct gv_fetcher *fetcher, struct gv_places *places)
{
    places->fetch = on_missing;
    places->fetch_context = fetcher;
}
