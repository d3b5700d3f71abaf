#include "daemon/server/output.h"

#include <sys/stat.h>

#include "common/file.h"
#include "daemon/server/service.h"
#include "protocol/frame.h"

static void give_up(struct gv_output *output)
{
    output->failed = true;
    gv_consumer_detach(&output->consumer);
}

/* Only once the capture runs, so that a failed start leaves an earlier file alone. */
static int create(struct gv_output *output)
{
    gv_preamble_write(&output->out);
    output->begun = true;
    if (output->fd < 0)
        output->fd = gv_file_create(output->path, &output->error);
    if (output->fd >= 0)
        gv_service_ready();
    return output->fd;
}

static void on_capture(struct gv_consumer *consumer)
{
    struct gv_output *output = GV_CONTAINER(consumer, struct gv_output, consumer);
    enum gv_phase phase = gv_capture_phase(consumer->capture);
    if (phase == GV_PHASE_STARTING || output->writing)
        return;
    if (phase != GV_PHASE_FAILED &&
        ((!output->begun && create(output) < 0) ||
         gv_consumer_read(consumer, &output->out, &output->error) < 0)) {
        give_up(output);
    } else if (output->out.size) {
        output->writing = true;
        gv_workers_submit(output->workers, &output->job);
    } else if (gv_capture_error(consumer->capture)) {
        output->error = *gv_capture_error(consumer->capture);
        give_up(output);
    } else if (gv_consumer_finished(consumer)) {
        gv_consumer_detach(consumer);
    }
}

static void run_write(struct gv_job *job)
{
    struct gv_output *output = GV_CONTAINER(job, struct gv_output, job);
    output->write_result = gv_file_write(output->fd, output->out.data, output->out.size);
}

static int follow(struct gv_output *output)
{
    size_t skipped = output->outcome.size ? 0 : GV_PREAMBLE_SIZE;
    struct gv_bytes rest = {output->out.data + skipped, output->out.size - skipped};
    output->outcome.size += skipped;
    for (struct gv_frame frame; gv_frame_parse(rest, GV_MAX_PAYLOAD, &frame) == GV_FRAME_GOOD;) {
        if (gv_outcome_take(&output->outcome, &frame, &output->error) < 0)
            return -1;
        rest = (struct gv_bytes){rest.data + frame.whole.size, rest.size - frame.whole.size};
    }
    return 0;
}

static void on_written(struct gv_job *job)
{
    struct gv_output *output = GV_CONTAINER(job, struct gv_output, job);
    output->writing = false;
    if (output->write_result < 0)
        gv_fail_errno(&output->error, -output->write_result, "cannot write %s", output->path);
    if (output->write_result < 0 || follow(output) < 0) {
        give_up(output);
        return;
    }
    output->out.size = 0;
    on_capture(&output->consumer);
}

int gv_output_init(struct gv_output *output, const char *path, struct gv_error *error)
{
    *output = (struct gv_output){
        .path = path,
        .consumer.notify = on_capture,
        .fd = -1,
        .job = {run_write, on_written},
    };
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISFIFO(status.st_mode))
        return 0;
    output->fd = gv_file_create(path, error);
    return output->fd < 0 ? -1 : 0;
}

int gv_output_finish(struct gv_output *output, struct gv_error *error)
{
    int result = output->failed ? -1 : gv_file_finish(&output->fd, output->path, &output->error);
    if (result == 0 && output->outcome.end)
        gv_outcome_conclude(&output->outcome, output->path);
    *error = output->error;
    gv_close(&output->fd);
    gv_buffer_clear(&output->out);
    gv_outcome_clear(&output->outcome);
    return result;
}
