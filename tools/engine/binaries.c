#include "tools/engine/binaries.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/log.h"
#include "common/units.h"
#include "protocol/message.h"
#include "tools/client/fetch.h"
#include "tools/engine/query.h"

void gv_binaries_clear(struct gv_binaries *binaries)
{
    gv_naming_clear(&binaries->naming);
    gv_map_clear(&binaries->mapped);
    gv_arena_clear(&binaries->arena);
}

void gv_binaries_note(struct gv_binaries *binaries, const struct gv_frame *frame)
{
    if (binaries->naming.places.no_fetch || frame->type != GV_FRAME_SIDE_BAND)
        return;
    GV_SCOPED(gv_arena_clear) struct gv_arena scratch = {0};
    const Gv__SideBand *message =
        gv_message_read(frame, &gv__side_band__descriptor, &scratch, &(struct gv_error){0});
    for (size_t i = 0; message && i < message->n_mappings; i++) {
        const Gv__Mapping *mapping = message->mappings[i];
        struct gv_file_identity file = {
            .build_id = gv_build_id_from(mapping->build_id.data, mapping->build_id.len)};
        uint64_t key = gv_load_u64(file.build_id.bytes);
        if (!file.build_id.size || gv_map_get(&binaries->mapped, key))
            continue;
        file.path = gv_arena_copy(&binaries->arena, mapping->path.data, mapping->path.len);
        void *copy = gv_arena_copy(&binaries->arena, &file, sizeof(file));
        if (file.path && copy)
            gv_map_put(&binaries->mapped, key, copy);
    }
}

static bool is_plain_file(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

void gv_binaries_note_file(struct gv_binaries *binaries, const char *path)
{
    GV_SCOPED(gv_close) int fd = is_plain_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    GV_SCOPED(gv_input_clear) struct gv_input input = {fd, -1};
    struct gv_frame frame;
    while (fd >= 0 && gv_input_next(&input, &frame, -1, &(struct gv_error){0}) == GV_INPUT_FRAME)
        gv_binaries_note(binaries, &frame);
}

/* This is far cheaper than reading the capture, and on a known board it is the end of it. */
static bool any_missing(const struct gv_binaries *binaries)
{
    GV_SCOPED(gv_locator_clear) struct gv_locator locator = {&binaries->naming.places};
    size_t position = 0;
    for (const struct gv_file_identity *file; (file = gv_map_next(&binaries->mapped, &position));) {
        GV_SCOPED(gv_found_clear) struct gv_found found = {0};
        gv_locate(&locator, file, &found);
        if (!found.code)
            return true;
    }
    return false;
}

static void name_event(void *naming, const struct gv_event *event)
{
    if (gv_event_type_has_addresses(event->type))
        gv_naming_stack(naming, event);
}

/* Only unwinding tells which binaries the stacks pass through. */
static int name_all(struct gv_naming *naming, const char *path, struct gv_error *error)
{
    GV_AUTO(gv_source_free)
    struct gv_source *source = gv_source_new(&(struct gv_source_setup){path, .wake_fd = -1}, error);
    if (!source || gv_naming_bind(naming, &source->model, error) < 0)
        return -1;
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, source, &gv_everything);
    gv_query_subscribe(&query, &(struct gv_handlers){.event = name_event}, naming);
    return gv_query_run(&query, error);
}

void gv_binaries_fetch(struct gv_binaries *binaries, struct gv_link *link, const char *path)
{
    binaries->naming.places.code_only = true;
    if (!is_plain_file(path) || !any_missing(binaries))
        return;
    struct gv_fetcher fetcher = {link, .interruptible = true};
    struct gv_error error;
    gv_fetcher_attach(&fetcher, &binaries->naming.places);
    if (name_all(&binaries->naming, path, &error) < 0)
        gv_log_problem(GV_LOG_WARNING, error.cause, error.cure);
    binaries->naming.places.fetch = NULL;
    binaries->naming.places.fetch_context = NULL;
    if (fetcher.files)
        gv_log(GV_LOG_INFO, "fetched %zu %s (%s) from the board, for their names", fetcher.files,
               fetcher.files == 1 ? "binary" : "binaries", gv_format_size(fetcher.bytes).text);
}
