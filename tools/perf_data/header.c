#include "tools/perf_data/header.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "common/file.h"

#define MAX_IDS ((size_t)1 << 22)

void gv_perf_header_init(struct gv_perf_header *header)
{
    *header = (struct gv_perf_header){.summary = GV__SUMMARY__INIT};
}

void gv_perf_header_clear(struct gv_perf_header *header)
{
    GV_RELEASE(&header->events);
    gv_map_clear(&header->ids);
    gv_map_clear(&header->build_ids);
    gv_cpuset_clear(&header->watched);
    gv_arena_clear(&header->arena);
}

static int add_event(struct gv_perf_header *header, struct gv_bytes attr, struct gv_cursor ids,
                     struct gv_error *error)
{
    header->id_count += gv_cursor_left(&ids) / 8;
    if (header->events.count + 1 >= GV_MAX_EVENT_TYPES || header->id_count > MAX_IDS) {
        gv_fail(error, "it has more than %d events, or %zu descriptors", GV_MAX_EVENT_TYPES - 1,
                MAX_IDS);
        return gv_cure(error, "record fewer events");
    }
    if (attr.size < PERF_ATTR_SIZE_VER0)
        return gv_fail(error, "its list of events is damaged");
    struct gv_perf_event *event = gv_arena_zeroed(&header->arena, sizeof(*event));
    GV_PUSH(&header->events, event);
    memcpy(&event->attr, attr.data, GV_MIN(attr.size, sizeof(event->attr)));
    event->attr.size = sizeof(event->attr);
    event->type = GV_PERF_NO_TYPE;
    while (gv_cursor_left(&ids) >= 8) {
        struct gv_perf_id *id =
            gv_arena_copy(&header->arena, &(struct gv_perf_id){event, GV_NO_CPU}, sizeof(*id));
        gv_map_put(&header->ids, gv_cursor_u64(&ids), id);
    }
    return 0;
}

void gv_perf_header_add_build_id(struct gv_perf_header *header, struct gv_perf_record *record)
{
    struct gv_cursor *body = &record->body;
    gv_cursor_take(body, 4);
    struct gv_bytes id = gv_cursor_bytes(body, GV_PERF_BUILD_ID_ROOM);
    size_t size = gv_cursor_u32(body) & 0xff;
    const char *path = gv_cursor_string(body);
    if (body->failed || (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) > PERF_RECORD_MISC_USER)
        return;
    if (record->misc & GV_PERF_MISC_BUILD_ID_SIZE)
        id.size = GV_MIN(id.size, size);
    id.data = gv_arena_copy(&header->arena, id.data, id.size);
    struct gv_bytes *kept = gv_arena_copy(&header->arena, &id, sizeof(id));
    gv_map_put(&header->build_ids, XXH64(path, strlen(path), 0), kept);
}

struct gv_bytes gv_perf_header_build_id(const struct gv_perf_header *header, const char *path)
{
    if (!strncmp(path, GV_PERF_KERNEL, strlen(GV_PERF_KERNEL)))
        path = GV_PERF_KERNEL;
    const struct gv_bytes *id = gv_map_get(&header->build_ids, XXH64(path, strlen(path), 0));
    return id ? *id : (struct gv_bytes){0};
}

static void watch(struct gv_perf_header *header, uint64_t cpu)
{
    /* "Any CPU" is -1, in whatever width. */
    if (cpu <= GV_HIGHEST_CPU)
        gv_cpuset_add(&header->watched, (uint32_t)cpu);
}

static void take_index(struct gv_perf_header *header, struct gv_cursor *body)
{
    for (uint64_t count = gv_cursor_u64(body); count && gv_cursor_left(body) >= 32; count--) {
        struct gv_perf_id *id = gv_map_get(&header->ids, gv_cursor_u64(body));
        gv_cursor_take(body, 8);
        uint64_t cpu = gv_cursor_u64(body);
        gv_cursor_take(body, 8);
        if (!id || cpu > GV_HIGHEST_CPU)
            continue;
        id->cpu = (uint32_t)cpu;
        /* Newer versions of perf follow tasks on every CPU, whichever they sample. */
        const struct perf_event_attr *attr = &id->event->attr;
        if (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY) {
            header->watched_by_index = true;
            watch(header, cpu);
        }
    }
}

static void take_cpu_map(struct gv_perf_header *header, struct gv_cursor *body)
{
    enum {
        LIST,
        MASK,
        RANGE
    };
    uint16_t kind = gv_cursor_u16(body), count = gv_cursor_u16(body);
    if (kind == LIST) {
        for (; count && gv_cursor_left(body) >= 2; count--)
            watch(header, gv_cursor_u16(body));
    } else if (kind == MASK) {
        uint16_t word = gv_cursor_u16(body);
        gv_cursor_take(body, word == 8 ? 4 : 0);
        struct gv_bytes mask = gv_cursor_bytes(body, (uint64_t)count * word);
        for (size_t cpu = 0; cpu < mask.size * 8; cpu++)
            if (mask.data[cpu / 8] >> cpu % 8 & 1)
                watch(header, cpu);
    } else if (kind == RANGE) {
        for (uint32_t cpu = gv_cursor_u16(body), last = gv_cursor_u16(body);
             cpu <= last && !body->failed; cpu++)
            watch(header, cpu);
    }
}

int gv_perf_header_record(struct gv_perf_header *header, struct gv_perf_record *record,
                          struct gv_error *error)
{
    struct gv_cursor *body = &record->body, ahead = *body;
    if (record->type == GV_PERF_RECORD_ATTR) {
        gv_cursor_take(&ahead, offsetof(struct perf_event_attr, size));
        struct gv_bytes attr = gv_cursor_bytes(body, gv_cursor_u32(&ahead) ?: PERF_ATTR_SIZE_VER0);
        return add_event(header, attr, *body, error);
    }
    if (record->type == GV_PERF_RECORD_FEATURE) {
        uint64_t feature = gv_cursor_u64(body);
        return gv_perf_header_feature(header, feature, *body, error);
    }
    if (record->type == GV_PERF_RECORD_BUILD_ID)
        gv_perf_header_add_build_id(header, record);
    else if (record->type == GV_PERF_RECORD_ID_INDEX)
        take_index(header, body);
    else if (record->type == GV_PERF_RECORD_CPU_MAP && !header->watched_by_index)
        take_cpu_map(header, body);
    else if (record->type == GV_PERF_RECORD_THREAD_MAP && gv_cursor_u64(body))
        header->scope =
            (int32_t)gv_cursor_u32(body) == -1 ? GV_PERF_SCOPE_CPUS : GV_PERF_SCOPE_TASKS;
    return 0;
}

/* Returns 1 with the section in `content`, 0 if the file does not hold it, or -1. */
static int read_section(const struct gv_perf_header *header, int fd, struct gv_perf_section section,
                        struct gv_buffer *content, struct gv_error *error)
{
    content->size = 0;
    if (section.offset > header->file_size || section.size > header->file_size - section.offset ||
        section.size > GV_PERF_MAX_SECTION)
        return 0;
    gv_buffer_reserve(content, section.size);
    ssize_t got = pread(fd, content->data, section.size, (off_t)section.offset);
    if (got < 0)
        return gv_fail_errno(error, errno, "cannot read it");
    content->size = (size_t)got;
    return content->size == section.size;
}

static int fail_opening(struct gv_error *error)
{
    gv_fail(error, "this perf.data is cut short or damaged within its header, and holds no event");
    return gv_cure(error, "copy or record it again");
}

static int read_events(struct gv_perf_header *header, int fd,
                       const struct gv_perf_file_header *file, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer attrs = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer ids = {0};
    int result = read_section(header, fd, file->attrs, &attrs, error);
    struct gv_cursor cursor = gv_cursor_over(attrs.data, attrs.size);
    while (result > 0 && gv_cursor_left(&cursor)) {
        struct gv_perf_section section;
        struct gv_bytes attr = gv_cursor_bytes(&cursor, file->attr_size - sizeof(section));
        gv_cursor_copy(&cursor, &section, sizeof(section));
        result = cursor.failed ? 0 : read_section(header, fd, section, &ids, error);
        if (result > 0 && add_event(header, attr, gv_cursor_over(ids.data, ids.size), error) < 0)
            return -1;
    }
    return result ?: fail_opening(error);
}

static int read_features(struct gv_perf_header *header, int fd,
                         const struct gv_perf_file_header *file, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer content = {0};
    struct gv_perf_section entry = {file->data.offset + file->data.size, sizeof(entry)}, section;
    for (unsigned feature = 0; feature < GV_PERF_FEATURE_COUNT; feature++) {
        if (!(file->features[feature / 64] >> feature % 64 & 1))
            continue;
        /* perf states the size of the data last of all, so it is 0 if perf was killed. */
        int result = file->data.size ? read_section(header, fd, entry, &content, error) : 0;
        if (result > 0) {
            memcpy(&section, content.data, sizeof(section));
            result = read_section(header, fd, section, &content, error);
        }
        header->unfinished |= !result;
        if (result < 0 || gv_perf_header_feature(
                              header, feature,
                              gv_cursor_over(content.data, result ? content.size : 0), error) < 0)
            return -1;
        entry.offset += sizeof(entry);
    }
    return 0;
}

/* The sections come last, and nothing before them can be understood without them. */
static int spool_input(struct gv_perf_stream *stream, const struct gv_perf_file_header *file,
                       int *spool, struct gv_error *error)
{
    *spool = gv_file_temporary(error);
    if (*spool < 0)
        return -1;
    int written = gv_file_write(*spool, file, sizeof(*file));
    enum gv_perf_result result = GV_PERF_GOOD;
    while (written == 0 && result == GV_PERF_GOOD) {
        struct gv_bytes bytes;
        result = gv_perf_stream_take(stream, GV_MAX(stream->file.bytes.size - stream->file.used, 1),
                                     &bytes, error);
        if (result == GV_PERF_GOOD)
            written = gv_file_write(*spool, bytes.data, bytes.size);
    }
    stream->fd = *spool;
    if (written < 0)
        return gv_fail_errno(error, -written, "cannot copy it to a temporary file");
    return result == GV_PERF_ERROR ? -1 : 0;
}

static int read_file(struct gv_perf_header *header, struct gv_perf_stream *stream,
                     const struct gv_perf_file_header *file, int *spool, struct gv_error *error)
{
    if (lseek(stream->fd, 0, SEEK_CUR) < 0 && spool_input(stream, file, spool, error) < 0)
        return -1;
    struct stat status;
    if (fstat(stream->fd, &status) < 0)
        return gv_fail_errno(error, errno, "cannot read it");
    header->file_size = (uint64_t)status.st_size;
    if (file->data.offset > header->file_size || file->data.size > INT64_MAX)
        return fail_opening(error);
    if (read_events(header, stream->fd, file, error) < 0 ||
        read_features(header, stream->fd, file, error) < 0)
        return -1;
    stream->file.used = stream->file.bytes.size = 0;
    stream->offset = file->data.offset;
    stream->end = file->data.size ? file->data.offset + file->data.size : UINT64_MAX;
    header->unfinished |= !file->data.size;
    return lseek(stream->fd, (off_t)stream->offset, SEEK_SET) < 0
               ? gv_fail_errno(error, errno, "cannot read it")
               : 0;
}

static int take_opening(struct gv_perf_stream *stream, void *out, size_t size,
                        struct gv_error *error)
{
    struct gv_bytes bytes;
    enum gv_perf_result result = gv_perf_stream_take(stream, size, &bytes, error);
    if (result != GV_PERF_GOOD)
        return result == GV_PERF_ERROR ? -1 : fail_opening(error);
    memcpy(out, bytes.data, size);
    return 0;
}

int gv_perf_header_read(struct gv_perf_header *header, struct gv_perf_stream *stream, int *spool,
                        struct gv_error *error)
{
    struct gv_perf_file_header file;
    if (take_opening(stream, &file, GV_PERF_PIPE_HEADER_SIZE, error) < 0)
        return -1;
    if (memcmp(file.magic, GV_PERF_MAGIC, sizeof(file.magic)) != 0) {
        gv_fail(error, "this perf.data is %s",
                *file.magic == '2' ? "from a big-endian machine" : "of another version");
        return gv_cure(error, "gavial reads those of little-endian machines, from Linux 3.4 on");
    }
    if (file.size == GV_PERF_PIPE_HEADER_SIZE)
        return 0;
    if (file.size < sizeof(file))
        return fail_opening(error);
    if (take_opening(stream, (char *)&file + GV_PERF_PIPE_HEADER_SIZE,
                     sizeof(file) - GV_PERF_PIPE_HEADER_SIZE, error) < 0)
        return -1;
    return read_file(header, stream, &file, spool, error);
}
