#include "daemon/server/output.h"

#include "common/file.h"
#include "common/log.h"
#include "common/units.h"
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
    const Gv__Attrs *attrs = gv_capture_attrs(output->consumer.capture);
    for (size_t i = 0; attrs && i < attrs->n_notes; i++)
        gv_log_problem(GV_LOG_WARNING, attrs->notes[i]->cause, attrs->notes[i]->cure);
    gv_preamble_write(&output->out);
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
        ((output->fd < 0 && create(output) < 0) ||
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

static void on_written(struct gv_job *job)
{
    struct gv_output *output = GV_CONTAINER(job, struct gv_output, job);
    output->writing = false;
    if (output->write_result < 0) {
        gv_fail_errno(&output->error, -output->write_result, "cannot write %s", output->path);
        give_up(output);
        return;
    }
    output->size += output->out.size;
    output->out.size = 0;
    on_capture(&output->consumer);
}

void gv_output_init(struct gv_output *output, const char *path, struct gv_workers *workers)
{
    *output = (struct gv_output){
        .path = path,
        .workers = workers,
        .consumer.notify = on_capture,
        .fd = -1,
        .job = {run_write, on_written},
    };
}

int gv_output_finish(struct gv_output *output, struct gv_error *error)
{
    gv_buffer_clear(&output->out);
    if (output->failed) {
        gv_close(&output->fd);
        *error = output->error;
        return -1;
    }
    if (output->fd < 0)
        return 0;
    if (gv_file_finish(&output->fd, output->path, error) < 0)
        return -1;
    gv_log(GV_LOG_INFO, "wrote %s to %s", gv_format_size(output->size).text, output->path);
    return 0;
}
