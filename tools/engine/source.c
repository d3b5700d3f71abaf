#include "tools/engine/source.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <strings.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/memory.h"
#include "tools/client/snapshots.h"
#include "tools/engine/cache.h"
#include "tools/ftrace/reader.h"
#include "tools/import/epoch_reader.h"
#include "tools/import/foreign.h"
#include "tools/import/loader.h"
#include "tools/perf_data/reader.h"

#define PEEK_SIZE (4 * GV_KIB)
/* Text has no magic number, and a paste may have anything above it. */
#define MOST_PEEKED (64 * GV_KIB)
/* A smaller file is read in less time than a thread or the cache would save. */
#define WORTH_THREADS (64 * GV_KIB)
#define WORTH_CACHING (512 * GV_KIB)
#define WORTH_SKIMMING (4 * GV_MIB)

#define UNDAMAGED_ENTRY "undamaged"

static const struct gv_importer *const importers[] = {&gv_capture_importer, &gv_perf_data_importer,
                                                      &gv_ftrace_importer};

bool gv_source_is_target(const char *name)
{
    static const char *const files[] = {"-",        "*/*",   "*.gav", "*.gav.*", "*.data",
                                        "*.data.*", "*.dat", "*.txt", "*.gz"};
    if (!strncasecmp(name, "unix:", 5) || !strncasecmp(name, "serial:", 7) || strstr(name, "://") ||
        !strcmp(name, "local"))
        return true;
    for (size_t i = 0; i < GV_LENGTH(files); i++)
        if (fnmatch(files[i], name, FNM_CASEFOLD) == 0)
            return false;
    return access(name, F_OK) < 0;
}

/* Puts more of the first bytes of the file into its reader. Returns how many, or -1. */
static int peek(struct gv_input *file, struct gv_error *error)
{
    ssize_t got;
    do {
        poll(&(struct pollfd){.fd = file->fd, .events = POLLIN}, 1, -1);
        got = read(file->fd, gv_reader_room(&file->reader, PEEK_SIZE), PEEK_SIZE);
    } while (got < 0 && (errno == EINTR || errno == EAGAIN));
    if (got >= 0) {
        gv_reader_filled(&file->reader, (size_t)got);
        return (int)got;
    }
    gv_fail_errno(error, errno, "cannot read it");
    if (error->code == EISDIR)
        gv_foreign_check_folder(file->fd, error);
    return -1;
}

static int fail_foreign(struct gv_bytes start, struct gv_error *error)
{
    if (start.size >= 4 && !memcmp(start.data, "\x89GAV", 4)) {
        gv_fail(error, "its line endings were changed, as if it were text");
        return gv_cure(error, "copy the capture again, in binary mode");
    }
    if (gv_foreign_check_file(start, error) < 0)
        return -1;
    gv_fail(error, "this is not a gavial capture: it does not begin with gavial's magic number");
    if (start.size >= 2 &&
        (!memcmp(start.data, "\x1f\x8b", 2) || !memcmp(start.data, "\x28\xb5", 2)))
        return gv_cure(error, "it is compressed; unpack it first");
    return gv_cure(error, "make one with gavial record TARGET -o FILE");
}

static int choose_importer(struct gv_source *source, struct gv_error *error)
{
    struct stat status;
    off_t base = lseek(source->file.fd, 0, SEEK_CUR);
    struct gv_bytes start = {0};
    for (int got = 1; got && !source->importer && start.size < MOST_PEEKED;) {
        if ((got = peek(&source->file, error)) < 0)
            return gv_context(error, "%s", source->name);
        start = gv_reader_rest(&source->file.reader);
        for (size_t i = 0; got && i < GV_LENGTH(importers) && !source->importer; i++)
            source->importer = importers[i]->recognises(start) ? importers[i] : NULL;
    }
    if (!start.size) {
        gv_fail(error, "%s is empty", source->name);
        return gv_cure(error, "record it again");
    }
    if (!source->importer) {
        fail_foreign(start, error);
        return gv_context(error, "%s", source->name);
    }
    source->seekable = source->importer->can_scan && base >= 0 &&
                       fstat(source->file.fd, &status) == 0 && S_ISREG(status.st_mode);
    if (!source->seekable)
        return 0;
    source->import.base = (uint64_t)base;
    source->threads = (uint64_t)status.st_size >= WORTH_THREADS ? gv_epoch_reader_threads() : 0;
    source->cached = (uint64_t)status.st_size >= WORTH_CACHING;
    return 0;
}

/* A link's errors name their board already. */
static int fail_in(const struct gv_source *source, struct gv_error *error)
{
    return source->link ? -1 : gv_context(error, "%s", source->name);
}

/* Returns 0 for a file that changed so lately that another change might leave its times the same.
 * Those tick with the kernel's timer, or on some filesystems every second or two. */
static uint64_t version_of(const struct gv_source *source)
{
    struct stat file;
    struct timespec now;
    if (fstat(source->file.fd, &file) < 0 || (uint64_t)file.st_size < WORTH_SKIMMING ||
        clock_gettime(CLOCK_REALTIME_COARSE, &now) < 0)
        return 0;
    double age = difftime(now.tv_sec, file.st_ctim.tv_sec) +
                 (double)(now.tv_nsec - file.st_ctim.tv_nsec) / GV_SECOND;
    if (age <= (file.st_ctim.tv_nsec % (long)GV_MILLISECOND ? 0.02 : 2))
        return 0;
    const uint64_t facts[] = {file.st_dev,
                              file.st_ino,
                              (uint64_t)file.st_size,
                              (uint64_t)file.st_mtim.tv_sec,
                              (uint64_t)file.st_mtim.tv_nsec,
                              (uint64_t)file.st_ctim.tv_sec,
                              (uint64_t)file.st_ctim.tv_nsec,
                              source->import.base};
    return XXH3_64bits(facts, sizeof(facts));
}

static void begin_scan(struct gv_source *source)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer note = {0};
    source->scan_begun = true;
    source->version = source->cached && !source->import.growing ? version_of(source) : 0;
    if (source->version && gv_cache_load(UNDAMAGED_ENTRY, source->version, &note) &&
        note.size == sizeof(uint64_t))
        source->import.undamaged = gv_load_u64(note.data);
}

static void end_scan(const struct gv_source *source)
{
    if (source->version && !source->import.undamaged && !*source->model.first_damage.cause &&
        version_of(source) == source->version)
        gv_cache_store(UNDAMAGED_ENTRY, source->version,
                       (struct gv_bytes){(const uint8_t *)&source->model.size, sizeof(uint64_t)});
}

void gv_source_distrust(const struct gv_source *source)
{
    if (source->import.undamaged)
        gv_cache_store(UNDAMAGED_ENTRY, source->version, (struct gv_bytes){0});
}

int gv_source_read(struct gv_source *source, int timeout_ms, struct gv_error *error)
{
    struct gv_model *model = &source->model;
    if (source->import.scanning && !source->scan_begun)
        begin_scan(source);
    int result =
        model->finished ? 0 : source->importer->read(source->importer_state, timeout_ms, error);
    if (result)
        return result < 0 ? fail_in(source, error) : 1;
    gv_model_close_gaps(model, model->end_time);
    source->import.merge.released = UINT64_MAX;
    if (!model->finished)
        end_scan(source);
    model->finished = true;
    return 0;
}

int gv_source_scan(struct gv_source *source, uint64_t deadline, struct gv_error *error)
{
    enum {
        FRAMES_BETWEEN_LOOKS = 64 /* at the clock */
    };
    source->import.scanning = true;
    for (unsigned count = 1; count % FRAMES_BETWEEN_LOOKS || gv_now() < deadline; count++) {
        if (source->scan_end && source->model.size >= source->scan_end)
            return 0;
        int result = gv_source_read(source, -1, error);
        if (result <= 0 || source->import.starved)
            return GV_MIN(result, 0);
    }
    return 1;
}

int gv_source_add_spans(struct gv_source *source, const struct gv_span_options *spans,
                        struct gv_error *error)
{
    /* What the cache holds of the file was made without them. */
    source->cached &= !gv_span_options_any(spans);
    return gv_model_add_spans(&source->model, spans, error) < 0 ? fail_in(source, error) : 0;
}

/* The first option that only a board can follow, or NULL. */
static const char *find_board_option(const struct gv_options *options)
{
    for (size_t i = 0; options && i < options->given.n_options; i++) {
        const char *name = options->given.options[i]->name;
        if (strcmp(name, "pair") != 0 && strcmp(name, "probe") != 0)
            return name;
    }
    return NULL;
}

static int open_file(struct gv_source *source, const struct gv_source_setup *setup,
                     struct gv_error *error)
{
    const char *option = find_board_option(setup->options);
    if (setup->snapshot) {
        gv_fail_usage(error, "%s is a file, and --snapshot is for a board", setup->name);
        return gv_cure(error, "leave it out");
    }
    if (option || setup->join || setup->launch.command) {
        gv_fail_usage(error, "%s is a file, and %s%s is for a board", setup->name,
                      setup->launch.command ? "a command" : "--",
                      setup->launch.command ? "" : option ?: "join");
        return gv_cure(error, "--from, --to, --cpu, --pid and --comm choose a part of a capture");
    }
    bool standard = !strcmp(setup->name, "-");
    if (standard && isatty(STDIN_FILENO)) {
        gv_fail_usage(error, "standard input is a terminal");
        return gv_cure(error, "pipe a capture into it, or name a file");
    }
    source->name = standard ? "standard input" : setup->title ?: setup->name;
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
    return source->link
               ? gv_link_begin(source->link, setup->options, setup->places, setup->join, error)
               : -1;
}

struct gv_source *gv_source_new(const struct gv_source_setup *setup, struct gv_error *error)
{
    GV_AUTO(gv_source_free) struct gv_source *source = GV_NEW(struct gv_source);
    source->name = setup->name;
    source->file = (struct gv_input){.fd = -1, .wake_fd = -1};
    bool is_target = setup->is_target || (setup->options && gv_source_is_target(setup->name));
    if ((is_target ? open_target : open_file)(source, setup, error) < 0)
        return NULL;
    source->import =
        (struct gv_import){.file = &source->file, .link = source->link, .model = &source->model};
    if (source->link)
        source->importer = &gv_capture_importer;
    else if (choose_importer(source, error) < 0)
        return NULL;
    source->importer_state = source->importer->open(&source->import, error);
    if (!source->importer_state) {
        fail_in(source, error);
        return NULL;
    }
    bool adds_spans = !is_target && setup->options;
    return adds_spans && gv_source_add_spans(source, &setup->options->spans, error) < 0
               ? NULL
               : GV_TAKE(source);
}

void gv_source_free(struct gv_source *source)
{
    if (!source)
        return;
    if (source->importer_state)
        source->importer->free(source->importer_state);
    gv_link_free(source->link);
    gv_link_free(source->origin);
    gv_close(&source->file.fd);
    gv_input_clear(&source->file);
    gv_merge_clear(&source->import.merge);
    gv_index_clear(&source->index);
    gv_model_clear(&source->model);
    free(source);
}
