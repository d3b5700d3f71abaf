#include "daemon/server/output.h"

#include <libgen.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/free_memory.h"
#include "daemon/system/service.h"

static void give_up(struct gv_output *output)
{
    output->failed = true;
    gv_consumer_detach(&output->consumer);
}

static void on_capture(struct gv_consumer *consumer)
{
    struct gv_output *output = GV_CONTAINER(consumer, struct gv_output, consumer);
    enum gv_phase phase = gv_capture_phase(consumer->capture);
    if (phase == GV_PHASE_STARTING || output->writing)
        return;
    if (gv_consumer_read(consumer, &output->out, &output->error) < 0) {
        output->capture_failed = true;
        give_up(output);
    } else if (output->out.size || (!output->begun && phase != GV_PHASE_FAILED)) {
        output->writing = true;
        gv_workers_submit(output->workers, &output->job);
    } else if (gv_capture_error(consumer->capture)) {
        output->error = *gv_capture_error(consumer->capture);
        output->capture_failed = true;
        give_up(output);
    } else if (gv_consumer_finished(consumer)) {
        gv_consumer_detach(consumer);
    }
}

static void run_write(struct gv_job *job)
{
    struct gv_output *output = GV_CONTAINER(job, struct gv_output, job);
    struct gv_capture_file *file = &output->file;
    output->failed = (!file->out.open && gv_capture_file_open(file, &output->error) < 0) ||
                     gv_capture_file_write(file, gv_buffer_bytes(&output->out), &output->error) < 0;
    output->out.size = 0;
}

static void on_written(struct gv_job *job)
{
    struct gv_output *output = GV_CONTAINER(job, struct gv_output, job);
    output->writing = false;
    if (output->failed) {
        give_up(output);
        return;
    }
    if (!output->begun)
        gv_service_ready();
    output->begun = true;
    on_capture(&output->consumer);
}

/* Goes by the folder if there is no such file yet. */
static bool leads_to_memory(const char *path)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof(folder), "%s", path);
    GV_SCOPED(gv_close) int fd = open(strcmp(path, "-") ? path : "/dev/stdout", O_PATH | O_CLOEXEC);
    if (fd < 0)
        fd = open(dirname(folder), O_PATH | O_CLOEXEC);
    return gv_is_in_memory(fd);
}

int gv_output_init(struct gv_output *output, const char *path, uint64_t sync,
                   struct gv_error *error)
{
    *output = (struct gv_output){
        .consumer.notify = on_capture,
        .job = {run_write, on_written},
        .file = {.out.path = path, .sync = sync},
    };
    struct stat status;
    bool is_fifo = stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    output->consumer.writes_to_memory = leads_to_memory(path);
    return is_fifo ? gv_capture_file_open(&output->file, error)
                   : gv_outfile_check(&output->file.out, error);
}

int gv_output_finish(struct gv_output *output, struct gv_error *error)
{
    struct gv_capture_file *file = &output->file;
    int result = output->failed ? -1 : 0;
    if (output->capture_failed && file->readable)
        gv_capture_file_tell(file, &output->error);
    if (!output->failed && file->out.open &&
        (gv_capture_file_finish(file, &output->error) < 0 ||
         gv_outfile_check_name(&file->out, &output->error) < 0))
        result = -1;
    *error = output->error;
    gv_capture_file_clear(file);
    gv_buffer_clear(&output->out);
    return result;
}
