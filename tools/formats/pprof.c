/*
 * Protobuf lets the elements of a repeated field stand anywhere in a message, so each string,
 * function, mapping and location is written when it is first needed.
 */
#include "tools/formats/pprof.h"

#include <xxhash.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/text.h"
#include "protocol/message.h"
#include "tools/formats/pprof.pb-c.h"
#include "tools/symbols/lines.h"

enum {
    FIELD_SAMPLES = 2,
    FIELD_MAPPINGS = 3,
    FIELD_LOCATIONS = 4,
    FIELD_FUNCTIONS = 5,
    CUT_LOCATION = 1, /* ours follow */
    LONGEST_NAME = 4096,
};

struct writer {
    const struct gv_profile *profile;
    struct gv_buffer packed;
    struct gv_arena arena;
    /* Each maps to an id of pprof's. */
    struct gv_map strings, functions, mappings, locations;
    GV_VECTOR(uint64_t) stack;
};

static void writer_clear(struct writer *writer)
{
    gv_buffer_clear(&writer->packed);
    gv_arena_clear(&writer->arena);
    gv_map_clear(&writer->strings);
    gv_map_clear(&writer->functions);
    gv_map_clear(&writer->mappings);
    gv_map_clear(&writer->locations);
    GV_RELEASE(&writer->stack);
}

/* Gives the key's id, counted from 1, and returns whether the key is new. */
static bool intern(struct writer *writer, struct gv_map *map, uint64_t key, uint64_t *id)
{
    const uint64_t *known = gv_map_get(map, key);
    *id = known ? *known : map->count + 1;
    if (known)
        return false;
    void *copy = gv_arena_copy(&writer->arena, id, sizeof(*id));
    gv_map_put(map, key, copy);
    return true;
}

static void put_string(struct writer *writer, const char *text)
{
    char valid[LONGEST_NAME],
        *strings[] = {gv_text_escape(valid, sizeof(valid), text, SIZE_MAX, GV_TEXT_TERMINAL)};
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.strings = strings;
    part.n_strings = 1;
    gv_message_append(&writer->packed, &part.base);
}

static int64_t string_id(struct writer *writer, const char *text)
{
    uint64_t id = 0;
    if (text && text[0] && intern(writer, &writer->strings, XXH3_64bits(text, strlen(text)), &id))
        put_string(writer, text);
    return (int64_t)id;
}

static uint64_t function_id(struct writer *writer, const char *name, const char *file)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = string_id(writer, name);
    function.file = string_id(writer, file);
    if (intern(writer, &writer->functions, (uint64_t)function.file << 32 | (uint64_t)function.name,
               &function.id))
        gv_message_append_field(&writer->packed, FIELD_FUNCTIONS, &function.base);
    return function.id;
}

/* Processes put a file at different addresses, so each file has a space of its own, from 0. */
static uint64_t mapping_id(struct writer *writer, const struct gv_module *module)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    if (!intern(writer, &writer->mappings, module->id, &mapping.id))
        return mapping.id;
    mapping.limit = UINT64_MAX;
    mapping.file = string_id(writer, module->file.path);
    mapping.build_id = string_id(writer, gv_build_id_format(&module->file.build_id).text);
    /* Else pprof would name the addresses again, from whatever file the host has at that path. */
    mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlined = true;
    gv_message_append_field(&writer->packed, FIELD_MAPPINGS, &mapping.base);
    return mapping.id;
}

static uint64_t location_id(struct writer *writer, struct gv_location *ours)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    bool is_new = intern(writer, &writer->locations, ours->id, &location.id);
    location.id += CUT_LOCATION;
    if (!is_new)
        return location.id;
    struct gv_source_line own;
    struct gv_sources sources = gv_profile_sources(writer->profile, ours, true, &own);
    Pprof__Line lines[GV_DEEPEST_INLINING], *pointers[GV_DEEPEST_INLINING];
    location.lines = pointers;
    location.n_lines = GV_MIN(sources.count, GV_DEEPEST_INLINING);
    for (size_t i = 0; i < location.n_lines; i++) {
        const struct gv_source_line *source = &sources.items[i];
        pprof__line__init(pointers[i] = &lines[i]);
        lines[i].function = function_id(writer, source->function->name, source->file);
        lines[i].line = source->line;
    }
    location.mapping = mapping_id(writer, ours->module);
    location.address = ours->offset;
    gv_message_append_field(&writer->packed, FIELD_LOCATIONS, &location.base);
    return location.id;
}

static void put_cut_location(struct writer *writer)
{
    Pprof__Line line = PPROF__LINE__INIT, *lines[] = {&line};
    Pprof__Location location = PPROF__LOCATION__INIT;
    line.function = function_id(writer, GV_CUT_FRAME, NULL);
    location.id = CUT_LOCATION;
    location.lines = lines;
    location.n_lines = 1;
    gv_message_append_field(&writer->packed, FIELD_LOCATIONS, &location.base);
}

static void put_sample(struct writer *writer, const struct gv_profile_entry *entry)
{
    const struct gv_stack *stack = entry->stack;
    GV_RESERVE(&writer->stack, stack->depth + 1);
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.locations = writer->stack.items;
    for (size_t i = 0; i < stack->depth; i++)
        sample.locations[sample.n_locations++] = location_id(writer, stack->frames[i].location);
    if (stack->cut)
        sample.locations[sample.n_locations++] = CUT_LOCATION;
    int64_t values[] = {(int64_t)entry->amount.samples, (int64_t)entry->amount.weight};
    sample.values = values;
    sample.n_values = GV_LENGTH(values);

    /* As text, since pprof takes a numeric label for a size. */
    char pid[16], tid[16];
    snprintf(pid, sizeof(pid), "%d", entry->thread->pid);
    snprintf(tid, sizeof(tid), "%d", entry->thread->tid);
    const char *texts[][2] = {{"thread", entry->thread->comm}, {"pid", pid}, {"tid", tid}};
    Pprof__Label labels[GV_LENGTH(texts)], *pointers[GV_LENGTH(texts)];
    for (size_t i = 0; i < GV_LENGTH(texts); i++) {
        pprof__label__init(pointers[i] = &labels[i]);
        labels[i].key = string_id(writer, texts[i][0]);
        labels[i].text = string_id(writer, texts[i][1]);
    }
    sample.labels = pointers;
    sample.n_labels = GV_LENGTH(pointers);
    gv_message_append_field(&writer->packed, FIELD_SAMPLES, &sample.base);
}

static void put_header(struct writer *writer)
{
    const struct gv_profile *profile = writer->profile;
    Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, weight = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType *types[] = {&count, &weight};
    count.type = string_id(writer, "samples");
    count.unit = string_id(writer, "count");
    const char *time = profile->off_cpu ? "delay" : "cpu";
    weight.type = string_id(writer, profile->weight_is_time ? time : profile->event);
    weight.unit = string_id(writer, profile->weight_is_time ? "nanoseconds" : "count");

    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.sample_types = types;
    header.n_sample_types = GV_LENGTH(types);
    header.time_ns = (int64_t)profile->wall_time;
    header.duration_ns = (int64_t)(profile->to - profile->from);
    header.period_type = &weight;
    header.period = (int64_t)(profile->total.weight / GV_MAX(profile->total.samples, 1));
    gv_message_append(&writer->packed, &header.base);
}

static bool gzip(struct gv_buffer *out, struct gv_bytes plain)
{
    z_stream stream = {.next_in = plain.data, .avail_in = (uInt)plain.size};
    if (plain.size > INT32_MAX || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8,
                                               Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    stream.avail_out = (uInt)deflateBound(&stream, plain.size);
    gv_buffer_reserve(out, stream.avail_out);
    stream.next_out = out->data + out->size;
    bool done = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    out->size += stream.total_out;
    deflateEnd(&stream);
    return done;
}

/* pprof takes the first mapping for the program, and shows its name as the profile's title. */
static void put_first_mapping(struct writer *writer)
{
    const struct gv_profile_entry *heaviest = NULL;
    GV_EACH (entry, &writer->profile->entries)
        if (!heaviest || entry->amount.weight > heaviest->amount.weight)
            heaviest = entry;
    if (heaviest)
        mapping_id(writer, heaviest->stack->frames[heaviest->stack->depth - 1].location->module);
}

int gv_pprof_write(struct gv_buffer *out, const struct gv_profile *profile, struct gv_error *error)
{
    GV_SCOPED(writer_clear) struct writer writer = {profile};
    put_string(&writer, "");
    put_header(&writer);
    put_first_mapping(&writer);
    put_cut_location(&writer);
    GV_EACH (entry, &profile->entries)
        put_sample(&writer, entry);
    return gzip(out, gv_buffer_bytes(&writer.packed))
               ? 0
               : gv_fail(error, "zlib cannot compress the profile");
}
