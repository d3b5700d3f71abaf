#include "protocol/capture_file.h"

#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/free_memory.h"
#include "common/log.h"

/* The free memory is read again each time that a file in memory has grown by this much. */
#define MEMORY_STEP (256 * GV_KIB)

void gv_capture_file_clear(struct gv_capture_file *file)
{
    gv_syncer_free(GV_TAKE(file->syncer));
    gv_outfile_clear(&file->out);
    gv_outcome_clear(&file->outcome);
}

int gv_capture_file_tell(struct gv_capture_file *file, struct gv_error *error)
{
    struct gv_error first = *error, loss;
    const char *joint = *first.cure ? "; " : "";
    if (!file->readable)
        return gv_cure(error, "none of the capture had come yet%s%s", joint, first.cure);
    if (gv_outfile_recover(&file->out, &loss) < 0)
        return gv_cure(error, "%s%s%s", loss.cause, joint, first.cure);
    return gv_cure(error, "%s holds the %s that came before, and can be read%s%s",
                   gv_outfile_name(&file->out), gv_format_size(file->outcome.size).text, joint,
                   first.cure);
}

/* A tmpfs is often larger than the free memory, and the kernel would kill programs to fill it. */
static int claim_memory(struct gv_capture_file *file, size_t size, struct gv_error *error)
{
    uint64_t held = file->outcome.size;
    if (held + size <= file->allowed_size)
        return 0;
    uint64_t room = gv_memory_room_for_files(held);
    file->allowed_size = held + GV_MIN(room, size + MEMORY_STEP);
    if (size <= room)
        return 0;
    gv_fail(error, "%s is kept in memory, and may take only half of what is free", file->out.path);
    return gv_cure(error, "write to a disk or to another machine, or record less");
}

static int put(struct gv_capture_file *file, struct gv_bytes bytes, struct gv_error *error)
{
    if (claim_memory(file, bytes.size, error) == 0 &&
        gv_outfile_write(&file->out, bytes, error) == 0)
        return 0;
    return file->readable && error->code != EPIPE ? gv_capture_file_tell(file, error) : -1;
}

int gv_capture_file_open(struct gv_capture_file *file, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer preamble = {0};
    gv_preamble_write(&preamble);
    if (preamble.failed)
        return gv_fail_memory(error);
    file->outcome.size = preamble.size;
    if (gv_outfile_open(&file->out, error) < 0)
        return -1;
    file->allowed_size = gv_is_in_memory(file->out.fd) ? 0 : UINT64_MAX;
    return put(file, gv_buffer_bytes(&preamble), error);
}

static int publish(struct gv_capture_file *file, struct gv_error *error)
{
    struct gv_outfile *out = &file->out;
    if (file->sync && fdatasync(out->fd) < 0)
        return gv_fail_errno(error, errno, "cannot sync %s", out->path);
    if (gv_outfile_publish(out, error) < 0)
        return -1;
    file->readable = true;
    if (file->sync && !(file->syncer = gv_syncer_new(out->fd, out->path, file->sync, error)))
        return -1;
    return 0;
}

int gv_capture_file_write(struct gv_capture_file *file, struct gv_bytes frames,
                          struct gv_error *error)
{
    struct gv_frame frame;
    /* Up to the attrs each goes alone, so that the file is kept even if the rest does not fit. */
    while (!file->readable && gv_frame_take(&frames, &frame))
        if (put(file, frame.whole, error) < 0 ||
            (frame.type == GV_FRAME_ATTRS && publish(file, error) < 0) ||
            gv_outcome_take(&file->outcome, &frame, error) < 0)
            return -1;
    if (put(file, frames, error) < 0)
        return -1;
    while (gv_frame_take(&frames, &frame))
        if (gv_outcome_take(&file->outcome, &frame, error) < 0)
            return -1;
    return gv_syncer_wrote(file->syncer, error);
}

int gv_capture_file_finish(struct gv_capture_file *file, struct gv_error *error)
{
    if (!file->readable)
        return gv_fail(error, "the capture ended before it began, so %s was not written",
                       file->out.path);
    if (gv_syncer_finish(&file->syncer, error) < 0)
        return gv_capture_file_tell(file, error);
    if (gv_outfile_finish(&file->out, error) < 0)
        return -1;
    if (file->outcome.end)
        gv_outcome_conclude(&file->outcome, gv_outfile_name(&file->out));
    return 0;
}

int gv_set_sync(void *field, const char *value, struct gv_error *error)
{
    uint64_t *interval = field;
    if (gv_parse_time(value, interval, error) < 0)
        return -1;
    if (*interval && (*interval < GV_MILLISECOND || *interval > 3600 * GV_SECOND))
        return gv_fail_usage(error, "'%s' is neither 0 nor a time from 1ms to 1h", value);
    return 0;
}

int gv_sync_check(const char *path, uint64_t sync, const struct gv_options *options,
                  struct gv_error *error)
{
    struct stat status;
    if (!sync)
        return 0;
    if ((strcmp(path, "-") ? stat(path, &status) : fstat(STDOUT_FILENO, &status)) == 0 &&
        !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode) && !S_ISDIR(status.st_mode)) {
        gv_fail_usage(error, "--sync needs a file on a disk, and '%s' is none", path);
        return gv_cure(error, "name a file, or leave --sync out");
    }
    bool slower =
        gv_options_has(options, "live-rate") && (!options->live_rate || options->live_rate > sync);
    if (options->one_shot || slower)
        gv_log(GV_LOG_WARNING,
               "%s keeps events in memory for longer than --sync, so a power cut "
               "can lose more",
               options->one_shot ? "--one-shot" : "--live-rate");
    return 0;
}
