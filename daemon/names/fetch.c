#include "daemon/names/fetch.h"

#include <errno.h>
#include <sys/stat.h>

#include "protocol/message.h"

#define PART_SIZE (256 * GV_KIB)

struct gv_fetch_job {
    struct gv_job job;
    struct gv_fetching *fetching; /* NULL once its link has closed */
    const Gv__Mapping *mapping;   /* NULL if the file may not be fetched */
    uint64_t offset;
    struct gv_arena arena;
    struct gv_buffer frame;
    int result;
    struct gv_error error;
};

void gv_fetching_clear(struct gv_fetching *fetching)
{
    if (fetching->job)
        GV_TAKE(fetching->job)->fetching = NULL;
    gv_fetching_allow(fetching, NULL);
}

void gv_fetching_allow(struct gv_fetching *fetching, struct gv_mapped_files *files)
{
    gv_mapped_files_share(files);
    gv_mapped_files_release(fetching->files);
    fetching->files = files;
}

static int read_part(struct gv_fetch_job *fetch, Gv__FilePart *part, struct gv_error *error)
{
    if (!fetch->mapping)
        return gv_fail(error, "the capture saw no ELF file with that build id mapped");
    GV_SCOPED(gv_close) int fd = gv_mapped_file_open(fetch->mapping, error);
    if (fd < 0)
        return -1;
    uint8_t *content = gv_arena_alloc(&fetch->arena, PART_SIZE);
    if (!content)
        return gv_fail_memory(error);
    struct stat status;
    ssize_t size =
        fstat(fd, &status) < 0 ? -1 : pread(fd, content, PART_SIZE, (off_t)fetch->offset);
    if (size < 0)
        return gv_fail_errno(error, errno, "cannot read it");
    part->file_size = (uint64_t)status.st_size;
    part->content = (ProtobufCBinaryData){(size_t)size, content};
    return 0;
}

static void run_fetch(struct gv_job *job)
{
    struct gv_fetch_job *fetch = GV_CONTAINER(job, struct gv_fetch_job, job);
    Gv__FilePart part = GV__FILE_PART__INIT;
    Gv__Reply reply = GV__REPLY__INIT;
    struct gv_error refusal;
    Gv__Problem problem;
    if (read_part(fetch, &part, &refusal) < 0) {
        problem = gv_problem_of(&refusal);
        part.problem = &problem;
    }
    reply.file_part = &part;
    fetch->result = gv_message_write(&fetch->frame, GV_FRAME_REPLY, 0, &reply.base, &fetch->error);
}

static void on_fetched(struct gv_job *job)
{
    GV_AUTO(free) struct gv_fetch_job *fetch = GV_CONTAINER(job, struct gv_fetch_job, job);
    struct gv_fetching *fetching = fetch->fetching;
    if (fetching) {
        fetching->job = NULL;
        fetching->answer(fetching, gv_buffer_bytes(&fetch->frame),
                         fetch->result < 0 ? &fetch->error : NULL);
    }
    gv_buffer_clear(&fetch->frame);
    gv_arena_clear(&fetch->arena);
}

int gv_fetching_start(struct gv_fetching *fetching, struct gv_workers *workers,
                      const Gv__FetchRequest *request, struct gv_error *error)
{
    if (fetching->job)
        return gv_fail(error, "a file was asked for before the last request was answered");
    struct gv_fetch_job *fetch = malloc(sizeof(*fetch));
    if (!fetch)
        return gv_fail_memory(error);
    *fetch = (struct gv_fetch_job){{run_fetch, on_fetched}, fetching, .offset = request->offset};
    const Gv__Mapping *mapping = gv_mapped_files_find(
        fetching->files, (struct gv_bytes){request->build_id.data, request->build_id.len});
    if (mapping)
        fetch->mapping = gv_message_copy(&mapping->base, &fetch->arena);
    fetching->job = fetch;
    gv_workers_submit_bulk(workers, &fetch->job);
    return 0;
}
