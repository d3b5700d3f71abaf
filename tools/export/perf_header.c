#include "tools/export/perf_header.h"

#include <stdio.h>
#include <time.h>
#include <xxhash.h>

#include "tools/analysis/ledger.h"
#include "tools/model/dates.h"

#define COMMON_FIELDS                                                              \
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"         \
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"         \
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n" \
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"

void gv_perf_layout_clear(struct gv_perf_layout *layout)
{
    GV_RELEASE(&layout->slots);
    GV_RELEASE(&layout->places);
}

void gv_perf_put_padded(struct gv_buffer *out, struct gv_bytes text)
{
    gv_buffer_append(out, text.data, text.size);
    gv_buffer_append(out, &(uint64_t){0}, 8 - text.size % 8);
}

static void patch(struct gv_buffer *out, size_t at, const void *data, size_t size)
{
    memcpy(out->data + at, data, size);
}

size_t gv_perf_begin_record(struct gv_buffer *out, uint32_t type, uint16_t misc)
{
    size_t begin = out->size;
    gv_buffer_append(out, &(struct perf_event_header){type, misc},
                     sizeof(struct perf_event_header));
    return begin;
}

void gv_perf_end_record(struct gv_buffer *out, size_t begin)
{
    /* Only a made-up capture has parts so long; the kernel's were in one record too. */
    if (out->size - begin > UINT16_MAX)
        out->size = begin;
    else
        patch(out, begin + offsetof(struct perf_event_header, size),
              &(uint16_t){(uint16_t)(out->size - begin)}, sizeof(uint16_t));
}

static struct gv_bytes bytes_of(const char *text)
{
    return (struct gv_bytes){(const uint8_t *)text, strlen(text)};
}

static void put_string(struct gv_buffer *out, const char *text)
{
    GV_PUT(out, uint32_t, (uint32_t)(strlen(text) / 8 + 1) * 8);
    gv_perf_put_padded(out, bytes_of(text));
}

static struct perf_event_attr shared_attr(uint32_t type, uint64_t config, uint64_t period)
{
    return (struct perf_event_attr){
        .type = type,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .sample_period = period ?: 1,
        .sample_type = GV_PERF_SHARED_FIELDS,
        .sample_id_all = 1,
    };
}

/* False for an event that perf does not know. */
static bool describe(const struct gv_event_type *type, struct gv_perf_slot *slot)
{
    const Gv__EventType *message = type->message;
    struct perf_event_attr opened = {PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};
    if (message->attr.len)
        memcpy(&opened, message->attr.data, GV_MIN(message->attr.len, sizeof(opened)));
    *slot =
        (struct gv_perf_slot){shared_attr(opened.type, opened.config, message->period), type->name};
    slot->attr.exclude_kernel = opened.exclude_kernel;
    slot->attr.exclude_user = opened.exclude_user;
    if (type->role == GV_ROLE_SWITCH_RECORD) {
        slot->attr = shared_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 1);
        slot->attr.context_switch = 1;
        return true;
    }
    if (type->format) {
        slot->attr.type = PERF_TYPE_TRACEPOINT;
        slot->attr.config = (uint64_t)type->format->id;
        slot->attr.sample_type |= PERF_SAMPLE_RAW;
        slot->format = message->format;
        return true;
    }
    /* perf refuses a file with a tracepoint that has no format. */
    return opened.type != PERF_TYPE_TRACEPOINT &&
           (type->role == GV_ROLE_TIMER || message->parts & GV_PART_IP);
}

static void add_own_slot(struct gv_perf_layout *layout)
{
    uint64_t id = UINT16_MAX;
    for (size_t i = 0; i < layout->slots.count; i++) {
        if (layout->slots.items[i].format && layout->slots.items[i].attr.config == id) {
            id--;
            i = SIZE_MAX;
        }
    }
    snprintf(layout->own_format, sizeof(layout->own_format),
             "name: event\nID: %u\nformat:\n" COMMON_FIELDS
             "\tfield:__data_loc char[] name;\toffset:8;\tsize:4;\tsigned:0;\n"
             "\tfield:__data_loc char[] text;\toffset:12;\tsize:4;\tsigned:0;\n\n"
             "print fmt: \"%%s: %%s\", __get_str(name), __get_str(text)\n",
             (unsigned)id);
    struct gv_perf_slot slot = {shared_attr(PERF_TYPE_TRACEPOINT, id, 1), "gavial:event",
                                layout->own_format};
    slot.attr.sample_type |= PERF_SAMPLE_RAW;
    GV_PUSH(&layout->slots, slot);
    layout->own = &GV_LAST(&layout->slots);
    GV_EACH (place, &layout->places)
        *place = *place == UINT32_MAX ? (uint32_t)layout->slots.count - 1 : *place;
}

void gv_perf_layout_begin(struct gv_perf_layout *layout, const struct gv_model *model,
                          struct gv_buffer *out)
{
    bool any_own = !model->types.count, any_stacks = false;
    GV_EACH (type, &model->types) {
        struct gv_perf_slot slot;
        bool known = describe(type, &slot);
        any_own |= !known;
        any_stacks |= known && type->message->parts & (GV_PART_STACK | GV_PART_USER_STACK);
        GV_PUSH(&layout->places, known ? (uint32_t)layout->slots.count : UINT32_MAX);
        if (known)
            GV_PUSH(&layout->slots, slot);
    }
    if (any_own)
        add_own_slot(layout);
    /* perf report gives a sample that has no chain that of the sample before it. */
    GV_EACH (slot, &layout->slots)
        slot->attr.sample_type |= any_stacks ? PERF_SAMPLE_CALLCHAIN : 0;

    struct gv_perf_file_header *header = &layout->header;
    size_t count = layout->slots.count;
    memcpy(header->magic, GV_PERF_MAGIC, sizeof(header->magic));
    header->size = sizeof(*header);
    header->attr_size = sizeof(struct perf_event_attr) + sizeof(struct gv_perf_section);
    header->attrs = (struct gv_perf_section){header->size + count * 8, count * header->attr_size};
    header->data.offset = header->attrs.offset + header->attrs.size;
    gv_buffer_append(out, header, sizeof(*header));
    for (size_t i = 0; i < count; i++)
        GV_PUT(out, uint64_t, i + 1);
    for (size_t i = 0; i < count; i++) {
        struct gv_perf_section ids = {header->size + i * 8, 8};
        gv_buffer_append(out, &layout->slots.items[i].attr, sizeof(struct perf_event_attr));
        gv_buffer_append(out, &ids, sizeof(ids));
    }
}

static void put_file(struct gv_buffer *out, const char *text)
{
    GV_PUT(out, uint64_t, strlen(text));
    gv_buffer_append(out, text, strlen(text));
}

static uint32_t count_formats(const struct gv_perf_layout *layout)
{
    uint32_t count = 0;
    GV_EACH (slot, &layout->slots)
        count += slot->format != NULL;
    return count;
}

static void put_tracing_data(const struct gv_perf_layout *layout, const struct gv_model *model,
                             struct gv_buffer *out)
{
    unsigned word = model->attrs->kernel_word_size == 4 ? 4 : 8;
    char page[512];
    snprintf(page, sizeof(page),
             "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
             "\tfield: local_t commit;\toffset:8;\tsize:%u;\tsigned:1;\n"
             "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
             "\tfield: char data;\toffset:%u;\tsize:%u;\tsigned:1;\n",
             word, 8 + word, 4096 - 8 - word);
    gv_buffer_append(out, GV_PERF_TRACING_MAGIC "0.6", sizeof(GV_PERF_TRACING_MAGIC "0.6"));
    gv_buffer_byte(out, 0); /* little-endian */
    gv_buffer_byte(out, (uint8_t)word);
    GV_PUT(out, uint32_t, model->summary->page_size ?: 4096);
    gv_buffer_append(out, "header_page", sizeof("header_page"));
    put_file(out, page);
    gv_buffer_append(out, "header_event", sizeof("header_event"));
    put_file(out, "");
    GV_PUT(out, uint32_t, 0); /* ftrace's own formats */
    GV_PUT(out, uint32_t, count_formats(layout));
    GV_EACH (slot, &layout->slots) {
        if (!slot->format)
            continue;
        gv_buffer_append(out, slot->name, strcspn(slot->name, ":"));
        gv_buffer_byte(out, 0);
        GV_PUT(out, uint32_t, 1);
        put_file(out, slot->format);
    }
    GV_PUT(out, uint64_t, 0); /* the sizes of kallsyms and of printk's formats */
    put_file(out, "");        /* saved command lines */
}

static void put_build_id(struct gv_buffer *out, const struct gv_mapping *mapping, bool kernel,
                         struct gv_map *seen)
{
    bool image = !strncmp(mapping->path, GV_PERF_KERNEL, strlen(GV_PERF_KERNEL));
    struct gv_bytes path = bytes_of(image ? GV_PERF_KERNEL : mapping->path);
    uint64_t key = XXH64(path.data, path.size, 0);
    if (!mapping->build_id.size || gv_map_get(seen, key))
        return;
    gv_map_put(seen, key, (void *)mapping);
    uint8_t id[GV_PERF_BUILD_ID_ROOM + 4] = {0};
    id[GV_PERF_BUILD_ID_ROOM] = (uint8_t)GV_MIN(mapping->build_id.size, GV_PERF_BUILD_ID_ROOM);
    memcpy(id, mapping->build_id.data, id[GV_PERF_BUILD_ID_ROOM]);
    size_t begin = gv_perf_begin_record(
        out, 0,
        GV_PERF_MISC_BUILD_ID_SIZE | (kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
    GV_PUT(out, int32_t, -1); /* the host, and no guest */
    gv_buffer_append(out, id, sizeof(id));
    gv_perf_put_padded(out, path);
    gv_perf_end_record(out, begin);
}

static void put_build_ids(const struct gv_model *model, const struct gv_mapping *kernel,
                          struct gv_buffer *out)
{
    GV_SCOPED(gv_map_clear) struct gv_map seen = {0};
    if (kernel->path)
        put_build_id(out, kernel, true, &seen);
    GV_EACH (process, &model->tasks.processes)
        GV_EACH (mapping, &(*process)->mappings)
            put_build_id(out, mapping, (*process)->pid < 0, &seen);
}

static void put_names(const struct gv_perf_layout *layout, struct gv_buffer *out)
{
    GV_PUT(out, uint32_t, (uint32_t)layout->slots.count);
    GV_PUT(out, uint32_t, sizeof(struct perf_event_attr));
    for (size_t i = 0; i < layout->slots.count; i++) {
        gv_buffer_append(out, &layout->slots.items[i].attr, sizeof(struct perf_event_attr));
        GV_PUT(out, uint32_t, 1);
        put_string(out, layout->slots.items[i].name);
        GV_PUT(out, uint64_t, i + 1);
    }
}

static void put_date(const struct gv_model *model, struct gv_buffer *out)
{
    const struct {
        uint32_t version;
        uint32_t clock;
        uint64_t realtime;
        uint64_t time;
    } date = {1, CLOCK_MONOTONIC, gv_model_realtime(model, model->start_time), model->start_time};
    if (date.realtime)
        gv_buffer_append(out, &date, sizeof(date));
}

/* Appends nothing for a feature that the file does not have. */
static void put_feature(const struct gv_perf_layout *layout, const struct gv_model *model,
                        const struct gv_mapping *kernel, unsigned feature, struct gv_buffer *out)
{
    const Gv__Summary *summary = model->summary;
    const Gv__Cpu *cpu = summary->n_cpus ? summary->cpus[0] : NULL;
    const char *texts[] = {
        [GV_PERF_FEATURE_HOSTNAME] = summary->hostname,
        [GV_PERF_FEATURE_OS_RELEASE] = summary->kernel,
        [GV_PERF_FEATURE_VERSION] = gv_cut_short(model) ? GV_PERF_CUT_SHORT : "gavial " GV_VERSION,
        [GV_PERF_FEATURE_ARCH] = summary->machine,
        [GV_PERF_FEATURE_CPU_MODEL] = cpu ? cpu->model : NULL,
    };
    if (feature < GV_LENGTH(texts) && texts[feature] && *texts[feature]) {
        put_string(out, texts[feature]);
    } else if (feature == GV_PERF_FEATURE_TRACING_DATA && count_formats(layout)) {
        put_tracing_data(layout, model, out);
    } else if (feature == GV_PERF_FEATURE_BUILD_ID) {
        put_build_ids(model, kernel, out);
    } else if (feature == GV_PERF_FEATURE_CPU_COUNT) {
        GV_PUT(out, uint32_t, (uint32_t)model->cpus.count); /* available, and online */
        GV_PUT(out, uint32_t, (uint32_t)model->cpus.count);
    } else if (feature == GV_PERF_FEATURE_MEMORY) {
        GV_PUT(out, uint64_t, summary->memory / GV_KIB);
    } else if (feature == GV_PERF_FEATURE_CLOCKS) {
        put_date(model, out);
    } else if (feature == GV_PERF_FEATURE_EVENT_NAMES) {
        put_names(layout, out);
    }
}

void gv_perf_layout_end(struct gv_perf_layout *layout, const struct gv_model *model,
                        uint64_t offset, const struct gv_mapping *kernel, struct gv_buffer *out)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer bodies = {0};
    struct gv_perf_section sections[GV_PERF_FEATURE_CLOCKS + 1];
    size_t count = 0;
    layout->header.data.size = offset - layout->header.data.offset;
    for (unsigned feature = 0; feature < GV_LENGTH(sections); feature++) {
        size_t begin = bodies.size;
        put_feature(layout, model, kernel, feature, &bodies);
        if (bodies.size == begin)
            continue;
        layout->header.features[0] |= 1ULL << feature;
        sections[count++] = (struct gv_perf_section){begin, bodies.size - begin};
    }
    for (size_t i = 0; i < count; i++)
        sections[i].offset += offset + count * sizeof(*sections);
    gv_buffer_append(out, sections, count * sizeof(*sections));
    gv_buffer_append(out, bodies.data, bodies.size);
}
