#include "tools/model/source.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <strings.h>

#include "common/file.h"
#include "tools/client/snapshots.h"

/* How long a pipe that stays open after a capture's end is watched for another capture. */
#define NEXT_CAPTURE_MS 1000

bool gv_source_is_target(const char *name)
{
    static const char *const files[] = {"-", "*/*", "*.gav", "*.gav.*", "*.data", "*.data.*"};
    if (!strncasecmp(name, "unix:", 5) || !strncasecmp(name, "serial:", 7) || strstr(name, "://") ||
        !strcmp(name, "local"))
        return true;
    for (size_t i = 0; i < GV_LENGTH(files); i++)
        if (fnmatch(files[i], name, FNM_CASEFOLD) == 0)
            return false;
    return access(name, F_OK) < 0;
}

static int fail_foreign(const struct gv_source *source, struct gv_error *error)
{
    struct gv_bytes start = gv_reader_rest(&source->file.reader);
    if (error->code == EISDIR && faccessat(source->file.fd, "data.0", F_OK, 0) == 0) {
        gv_fail(error, "this folder is a recording by perf record --threads");
        return gv_cure(error, "record without --threads");
    }
    if (source->file.reader.opened || gv_preamble_may_start(start))
        return -1;
    if (start.size >= 4 && !memcmp(start.data, "\x89GAV", 4)) {
        gv_fail(error, "its line endings were changed, as if it were text");
        return gv_cure(error, "copy the capture again, in binary mode");
    }
    gv_context(error, "this is not a gavial capture");
    if (start.size >= 2 &&
        (!memcmp(start.data, "\x1f\x8b", 2) || !memcmp(start.data, "\x28\xb5", 2)))
        return gv_cure(error, "it is compressed; unpack it first");
    return gv_cure(error, "make one with gavial record TARGET -o FILE");
}

static int open_perf_data(struct gv_source *source, struct gv_error *error)
{
    source->perf = gv_perf_reader_new(source->file.fd, gv_reader_rest(&source->file.reader),
                                      &source->loader, error);
    return source->perf ? 0 : gv_context(error, "%s", source->name);
}

static int feed_perf_data(struct gv_source *source, struct gv_error *error)
{
    int result = gv_perf_reader_feed(source->perf, error);
    source->drained = result == 0;
    return result < 0 ? gv_context(error, "%s", source->name) : 0;
}

static int feed(struct gv_source *source, int timeout_ms, struct gv_error *error)
{
    struct gv_frame frame;
    bool ended = source->model.end;
    if (ended)
        timeout_ms = NEXT_CAPTURE_MS;
    const struct gv_reader *reader =
        source->link ? &source->link->input.reader : &source->file.reader;
    enum gv_input_result result = source->link
                                      ? gv_link_next(source->link, &frame, timeout_ms, error)
                                      : gv_input_next(&source->file, &frame, timeout_ms, error);
    if (result == GV_INPUT_ERROR && source->link)
        return -1;
    if (result == GV_INPUT_ERROR && !reader->opened &&
        gv_perf_data_may_start(gv_reader_rest(reader)))
        return open_perf_data(source, error);
    if ((result == GV_INPUT_ERROR && fail_foreign(source, error) < 0) ||
        (result == GV_INPUT_DAMAGE &&
         gv_loader_damage(&source->loader, reader->offset, error) < 0) ||
        (result == GV_INPUT_FRAME &&
         gv_loader_frame(&source->loader, &frame, reader->offset - frame.whole.size, error) < 0))
        return gv_context(error, "%s", source->name);
    source->drained =
        result == GV_INPUT_END || source->model.next_capture ||
        (source->link ? source->model.end != NULL : ended && result == GV_INPUT_TIMEOUT);
    return 0;
}

int gv_source_feed(struct gv_source *source, int timeout_ms, struct gv_error *error)
{
    if ((source->perf ? feed_perf_data(source, error) : feed(source, timeout_ms, error)) < 0)
        return -1;
    if (source->drained)
        gv_loader_finish(&source->loader);
    return 0;
}

int gv_source_ready(struct gv_source *source, struct gv_event *event, struct gv_error *error)
{
    const struct gv_sample *sample = gv_merge_next(&source->merge);
    if (!sample)
        return 0;
    return gv_resolve(&source->resolver, sample, event) ? 1 : gv_fail_memory(error);
}

int gv_source_next(struct gv_source *source, struct gv_event *event, struct gv_error *error)
{
    const struct gv_sample *sample;
    while (GV_UNLIKELY(!(sample = gv_merge_next(&source->merge)))) {
        if (source->drained)
            return 0;
        if (gv_source_feed(source, -1, error) < 0)
            return -1;
    }
    return gv_resolve(&source->resolver, sample, event) ? 1 : gv_fail_memory(error);
}

void gv_source_read_ahead(struct gv_source *source, uint64_t least_size)
{
    const struct gv_input *file = &source->file;
    if (!source->link && !source->perf)
        gv_loader_read_ahead(&source->loader, file->fd, (uint64_t)lseek(file->fd, 0, SEEK_CUR),
                             &file->reader, least_size);
}

static int open_file(struct gv_source *source, const struct gv_source_setup *setup,
                     struct gv_error *error)
{
    bool has_options = setup->options && setup->options->given.n_options;
    if (setup->snapshot) {
        gv_fail_usage(error, "%s is a file, and --snapshot is for a board", setup->name);
        return gv_cure(error, "leave it out");
    }
    if (has_options || setup->join || setup->launch.command) {
        gv_fail_usage(error, "%s is a file, and %s%s is for a board", setup->name,
                      setup->launch.command ? "a command" : "--",
                      setup->launch.command ? ""
                      : has_options         ? setup->options->given.options[0]->name
                                            : "join");
        return gv_cure(error, "--from, --to, --cpu, --pid and --comm choose a part of a capture");
    }
    bool standard = !strcmp(setup->name, "-");
    if (standard && isatty(STDIN_FILENO)) {
        gv_fail_usage(error, "standard input is a terminal");
        return gv_cure(error, "pipe a capture into it, or name a file");
    }
    source->name = standard ? "standard input" : setup->name;
    source->file.fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                               : open(setup->name, O_RDONLY | O_CLOEXEC);
    return source->file.fd < 0 ? gv_fail_errno(error, errno, "cannot open %s", source->name) : 0;
}

static int open_target(struct gv_source *source, const struct gv_source_setup *setup,
                       struct gv_error *error)
{
    if (setup->snapshot) {
        source->origin = gv_link_new(setup->name, setup->launch, setup->wake_fd, error);
        if (!source->origin || (source->file.fd = gv_file_temporary(error)) < 0 ||
            gv_snapshot_get(&source->origin, setup->snapshot, source->file.fd, error) < 0)
            return -1;
        lseek(source->file.fd, 0, SEEK_SET);
        return 0;
    }
    source->link = gv_link_new(setup->name, setup->launch, setup->wake_fd, error);
    return source->link ? gv_link_begin(source->link, setup->options, setup->join, error) : -1;
}

static int set_up(struct gv_source *source, const struct gv_source_setup *setup,
                  struct gv_error *error)
{
    *source = (struct gv_source){
        .name = setup->name,
        .loader = {&source->model, &source->merge},
        .resolver = {&source->model},
        .file = {.fd = -1, .wake_fd = -1},
    };
    bool is_target = setup->is_target || (setup->options && gv_source_is_target(setup->name));
    if ((is_target ? open_target : open_file)(source, setup, error) < 0)
        return -1;
    while (!source->model.attrs && !source->drained)
        if (feed(source, -1, error) < 0)
            return -1;
    if (source->model.attrs)
        return 0;
    bool empty =
        !source->link && !source->file.reader.opened && !gv_reader_rest(&source->file.reader).size;
    gv_fail(error,
            empty ? "%s is empty" : "%s is cut short within its opening frames, and holds no event",
            source->name);
    return gv_cure(error, "record it again");
}

struct gv_source *gv_source_new(const struct gv_source_setup *setup, struct gv_error *error)
{
    GV_AUTO(gv_source_free) struct gv_source *source = malloc(sizeof(*source));
    if ((source ? set_up(source, setup, error) : gv_fail_memory(error)) < 0)
        return NULL;
    return GV_TAKE(source);
}

void gv_source_free(struct gv_source *source)
{
    if (!source)
        return;
    gv_link_free(source->link);
    gv_link_free(source->origin);
    gv_perf_reader_free(source->perf);
    gv_loader_clear(&source->loader);
    gv_close(&source->file.fd);
    gv_input_clear(&source->file);
    gv_resolver_clear(&source->resolver);
    gv_merge_clear(&source->merge);
    gv_model_clear(&source->model);
    free(source);
}
