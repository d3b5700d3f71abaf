#include "protocol/capture_file.h"

#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"

void gv_capture_file_clear(struct gv_capture_file *file)
{
    gv_syncer_free(GV_TAKE(file->syncer));
    if (file->open)
        gv_close(&file->fd);
    file->open = false;
    gv_outcome_clear(&file->outcome);
}

int gv_capture_file_tell(const struct gv_capture_file *file, struct gv_error *error)
{
    struct gv_error first = *error;
    const char *joint = *first.cure ? "; " : "";
    if (!file->readable)
        return gv_cure(error, "none of the capture had come yet%s%s", joint, first.cure);
    return gv_cure(error, "%s holds the %s that came before, and can be read%s%s", file->path,
                   gv_format_size(file->outcome.size).text, joint, first.cure);
}

static int put(const struct gv_capture_file *file, struct gv_bytes bytes, struct gv_error *error)
{
    int result = gv_file_write(file->fd, bytes.data, bytes.size);
    if (result == 0)
        return 0;
    gv_fail_errno(error, -result, "cannot write %s", file->path);
    return file->readable && result != -EPIPE ? gv_capture_file_tell(file, error) : -1;
}

int gv_capture_file_open(struct gv_capture_file *file, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer preamble = {0};
    gv_preamble_write(&preamble);
    if (preamble.failed)
        return gv_fail_memory(error);
    file->fd = gv_file_create_unnamed(file->path, &file->unnamed, error);
    file->open = file->fd >= 0;
    file->outcome.size = preamble.size;
    return file->open ? put(file, gv_buffer_bytes(&preamble), error) : -1;
}

static int publish(struct gv_capture_file *file, struct gv_error *error)
{
    if (file->sync && fdatasync(file->fd) < 0)
        return gv_fail_errno(error, errno, "cannot sync %s", file->path);
    if (file->unnamed && gv_file_name(file->fd, file->path, error) < 0)
        return -1;
    file->readable = true;
    if (file->sync && !(file->syncer = gv_syncer_new(file->fd, file->path, file->sync, error)))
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
    if (gv_syncer_finish(&file->syncer, error) < 0)
        return -1;
    file->open = false;
    return gv_file_finish(&file->fd, file->path, error);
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
