#include "daemon/flight/recovery.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/log.h"
#include "daemon/flight/dates.h"
#include "daemon/log/window.h"

struct part {
    const char *path;
    bool exists;
    struct gv_bytes mapped;
    struct gv_bytes opening; /* up to its first epoch */
    struct gv_bytes epochs;  /* as far as they are whole; none if it is of no use */
};

struct wreck {
    struct part parts[2];
    uint64_t size; /* of the epochs of both */
    uint64_t end_time;
    Gv__Clocks clocks; /* the last that were read */
    struct gv_window window;
    struct gv_draft draft;
    struct gv_buffer out;
};

static void clear(struct wreck *wreck)
{
    for (size_t i = 0; i < GV_LENGTH(wreck->parts); i++)
        if (wreck->parts[i].mapped.size)
            munmap((void *)wreck->parts[i].mapped.data, wreck->parts[i].mapped.size);
    gv_window_clear(&wreck->window);
    gv_draft_clear(&wreck->draft);
    gv_buffer_clear(&wreck->out);
}

static void map(struct part *part)
{
    struct stat status;
    GV_SCOPED(gv_close) int fd = open(part->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    part->exists = fd >= 0 || errno != ENOENT;
    if (fd < 0 || fstat(fd, &status) < 0 || (uint64_t)status.st_size > SIZE_MAX)
        return;
    if (!status.st_size)
        part->exists = unlink(part->path) < 0;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data != MAP_FAILED)
        part->mapped = (struct gv_bytes){data, (size_t)status.st_size};
}

static bool take_checked(struct gv_bytes *frames, struct gv_frame *frame)
{
    return gv_frame_parse(*frames, GV_MAX_PAYLOAD, frame) == GV_FRAME_GOOD &&
           gv_frame_take(frames, frame);
}

/* A mirror's file is a window that nothing caused. Any other capture is somebody's own. */
static bool is_mirror(struct gv_bytes frames, struct gv_arena *arena)
{
    struct gv_frame frame;
    const Gv__Summary *summary =
        take_checked(&frames, &frame) && frame.type == GV_FRAME_SUMMARY
            ? gv_message_read(&frame, &gv__summary__descriptor, arena, &(struct gv_error){0})
            : NULL;
    return summary && summary->window && !summary->window->cause;
}

static void note_time(struct wreck *wreck, const struct gv_frame *frame, struct gv_arena *arena)
{
    uint8_t type = frame->type;
    if (type != GV_FRAME_EPOCH && type != GV_FRAME_LEDGER && type != GV_FRAME_CLOCKS)
        return;
    gv_arena_reset(arena);
    const void *message =
        gv_message_read(frame, gv_frame_descriptor(type), arena, &(struct gv_error){0});
    const Gv__Epoch *epoch = type == GV_FRAME_EPOCH ? message : NULL;
    const Gv__Ledger *ledger = type == GV_FRAME_LEDGER ? message : NULL;
    const Gv__Clocks *clocks = epoch ? epoch->clocks : type == GV_FRAME_CLOCKS ? message : NULL;
    if (epoch || ledger)
        wreck->end_time = epoch ? epoch->time : ledger->time;
    if (clocks)
        wreck->clocks = *clocks;
}

static void survey(struct wreck *wreck, struct part *part)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    struct gv_bytes file = part->mapped;
    if (file.size < GV_PREAMBLE_SIZE || !gv_preamble_may_start(file) ||
        gv_preamble_version(file.data) != GV_FORMAT_VERSION)
        return;
    struct gv_bytes rest = {file.data + GV_PREAMBLE_SIZE, file.size - GV_PREAMBLE_SIZE};
    if (!is_mirror(rest, &arena))
        return;
    part->opening.data = rest.data;
    for (struct gv_frame frame; take_checked(&rest, &frame);) {
        if (frame.type == GV_FRAME_EPOCH && !part->epochs.data)
            part->epochs.data = frame.whole.data;
        (part->epochs.data ? &part->epochs : &part->opening)->size += frame.whole.size;
        wreck->size += part->epochs.data ? frame.whole.size : 0;
        note_time(wreck, &frame, &arena);
    }
}

static int write_out(struct wreck *wreck, const struct gv_shelf *shelf, struct gv_error *error)
{
    int result = gv_shelf_write(shelf, &wreck->draft, gv_buffer_bytes(&wreck->out), error);
    wreck->out.size = 0;
    return result;
}

static int copy(struct wreck *wreck, struct gv_bytes frames, const struct gv_shelf *shelf,
                struct gv_error *error)
{
    for (struct gv_frame frame; gv_frame_take(&frames, &frame);)
        if (gv_window_take(&wreck->window, frame.whole, &wreck->out, error) < 0 ||
            (wreck->out.size >= GV_MIB && write_out(wreck, shelf, error) < 0))
            return -1;
    return 0;
}

static int save(struct wreck *wreck, const struct gv_shelf *shelf, struct gv_error *error)
{
    const struct part *first = &wreck->parts[!wreck->parts[0].epochs.size];
    Gv__Firing cause = GV__FIRING__INIT;
    cause.kind = GV__FIRING__KIND__RECOVERY;
    cause.time = cause.from = cause.to = wreck->end_time;
    struct gv_draft *draft = &wreck->draft;
    const Gv__Clocks clocks = gv_clocks_at(&wreck->clocks, cause.time);
    if (gv_shelf_begin(shelf, &cause, draft, error) < 0)
        return -1;
    wreck->window = (struct gv_window){
        .first = 1,
        .last = UINT64_MAX,
        .cause_first = UINT64_MAX,
        .label = {.cause = &cause, .cause_clocks = &clocks, .number = draft->number},
        .size = wreck->size,
        .space = draft->room - GV_MIN(draft->room, GV_END_ROOM),
    };
    if (copy(wreck, first->opening, shelf, error) < 0 ||
        copy(wreck, wreck->parts[0].epochs, shelf, error) < 0 ||
        copy(wreck, wreck->parts[1].epochs, shelf, error) < 0 ||
        gv_window_finish(&wreck->window, wreck->end_time, GV__END__REASON__RECOVERED, &wreck->out,
                         error) < 0 ||
        write_out(wreck, shelf, error) < 0 || gv_shelf_keep(shelf, draft, error) < 0)
        return wreck->window.too_large ? gv_draft_fail_room(shelf, draft, error) : -1;
    gv_log(GV_LOG_INFO, "saved %s/%s: the history of a gaviald that died", shelf->folder,
           draft->name.text);
    return 0;
}

/* The first file that was set aside stays, and each later one replaces the one before it. */
static int set_aside(const struct part *part, const char *why, struct gv_error *error)
{
    char aside[PATH_MAX + 32];
    snprintf(aside, sizeof(aside), "%s.unsaved", part->path);
    if (lstat(aside, &(struct stat){0}) == 0)
        snprintf(aside, sizeof(aside), "%s.unsaved.last", part->path);
    if (rename(part->path, aside) < 0)
        return gv_fail_errno(error, errno, "cannot keep %s as %s", part->path, aside);
    gv_log(GV_LOG_WARNING, "%s is kept as %s: %s", part->path, aside, why);
    return 0;
}

int gv_recover(const char *older, const char *newer, const struct gv_shelf *shelf,
               struct gv_error *error)
{
    GV_SCOPED(clear) struct wreck wreck = {{{older}, {newer}}, .draft.fd = -1};
    for (size_t i = 0; i < GV_LENGTH(wreck.parts); i++) {
        map(&wreck.parts[i]);
        survey(&wreck, &wreck.parts[i]);
    }
    struct gv_error why;
    bool saved = wreck.size && save(&wreck, shelf, &why) == 0;
    for (size_t i = 0; i < GV_LENGTH(wreck.parts); i++) {
        const struct part *part = &wreck.parts[i];
        if (!part->exists || (saved && part->epochs.size && unlink(part->path) == 0))
            continue;
        bool unsaved = part->epochs.size && !saved;
        if (set_aside(part, unsaved ? why.cause : "it holds no history to recover", error) < 0)
            return -1;
    }
    return 0;
}
