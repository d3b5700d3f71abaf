/* The capture that seeds are made of. */
#include "common/clock.h"
#include "protocol/compress.h"
#include "protocol/reading.h"
#include "protocol/signals.h"
#include "tests/fuzz/harness.h"

#define MS GV_MILLISECOND

enum {
    MIGRATION = GV_MADE_TIMER + 1,
    EVERY_PART,
    READING,
    VALUE,
    MARKER,
    SWITCH_RECORD,
    CALL,
    RETURN,
};

static Gv__EventType *add_type(struct gv_builder *made, char *name, Gv__EventType__Kind kind,
                               uint32_t parts)
{
    Gv__EventType *type =
        GV_MESSAGE_ADD(made->attrs, events, &gv__event_type__descriptor, &made->arena);
    GV_MUST(type);
    type->name = name;
    type->kind = kind;
    type->parts = parts;
    return type;
}

static void add_probe(struct gv_builder *made, char *name, Gv__Probe__Place place)
{
    static uint32_t registers[] = {5};
    gv_builder_tracepoint(made, name,
                          "name: f\nID: 65000\nformat:\n"
                          "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
                          "\tfield:s64 ret;\toffset:32;\tsize:8;\tsigned:1;\n\n"
                          "print fmt: \"ret=%lld\", REC->ret\n");
    Gv__Probe *probe = gv_message_new(&gv__probe__descriptor, &made->arena);
    GV_MUST(probe);
    made->attrs->events[made->attrs->n_events - 1]->probe = probe;
    probe->place = place;
    probe->function = "f";
    probe->path = gv_binary_of("/f");
    probe->registers = registers;
    probe->n_registers = GV_LENGTH(registers);
}

static void add_types(struct gv_builder *made)
{
    gv_builder_tracepoint(made, "sched:sched_migrate_task", gv_made_migrate_format);
    add_type(made, "cycles", GV__EVENT_TYPE__KIND__SAMPLED, GV_PARTS_KNOWN);
    add_type(made, "counters", GV__EVENT_TYPE__KIND__COUNTERS, GV_PART_VALUES | GV_PART_IDS);
    add_type(made, "fan", GV__EVENT_TYPE__KIND__VALUE, GV_PART_RAW)->sensor =
        gv_message_new(&gv__sensor__descriptor, &made->arena);
    add_type(made, "marker", GV__EVENT_TYPE__KIND__MARKER, GV_PART_IDS | GV_PART_RAW);
    add_type(made, "context-switch", GV__EVENT_TYPE__KIND__CONTEXT_SWITCH,
             GV_PART_IDS | GV_PART_MISC | GV_PART_RAW);
    add_probe(made, "probe:f", GV__PROBE__PLACE__ENTRY);
    add_probe(made, "probe:f__return", GV__PROBE__PLACE__RETURN);
    Gv__Counter *counter =
        GV_MESSAGE_ADD(made->attrs, counters, &gv__counter__descriptor, &made->arena);
    GV_MUST(counter);
    counter->name = "faults";
}

static void add_samples(struct gv_builder *made, uint64_t time, uint32_t marker_kind)
{
    uint64_t stack[] = {(uint64_t)-512, 0x403000, 0x401100}, values[] = {time, time, time};
    uint64_t registers[] = {2, 0x403000, 0x7ffc0000};
    struct gv_sample_extra extra = {
        {stack, 3}, {values, 3}, {registers, 3}, {(const uint8_t *)"user stack", 10}};
    int32_t migration[11] = {301, 100, 'a', [6] = 101, 120, 0, 1}, ids[] = {200, 200};
    struct gv_value_record value = {1500, -1};
    struct gv_marker_record marker[2] = {{marker_kind, 101}, {'m'}};
    uint64_t call[] = {(uint64_t)101 << 32 | 65000, 0x7ffc0000, 0x401100, 0, 7};
    const struct gv_bytes raws[] = {
        [MIGRATION] = {(uint8_t *)migration, sizeof(migration)},
        [EVERY_PART] = {(const uint8_t *)"plain", 5},
        [VALUE] = {(uint8_t *)&value, sizeof(value)},
        [MARKER] = {(uint8_t *)marker, sizeof(*marker) + 1},
        [SWITCH_RECORD] = {(uint8_t *)ids, sizeof(ids)},
        [CALL] = {(uint8_t *)call, sizeof(call)},
        [RETURN] = {(uint8_t *)call, sizeof(call)},
    };
    gv_builder_switch(made, 0, time, 0, GV_MADE_RUNNING, 101);
    gv_builder_tick(made, 0, time + 1, 100, 101);
    for (uint16_t event = MIGRATION; event <= (uint16_t)RETURN; event++)
        gv_builder_sample(
            made, &(struct gv_sample){GV_MADE_START + time + event, 0x403000, 1000, 100, 101,
                                      event == VALUE || event == MARKER ? GV_NO_CPU : 0, event, 2,
                                      raws[event], &extra});
    gv_builder_switch(made, 0, time + MS / 2, 101, GV_MADE_SLEEPING, 0);
}

void gv_fuzz_scene(struct gv_builder *made, uint32_t word_size)
{
    gv_builder_init(made, 2, word_size);
    add_types(made);
    gv_builder_open(made);
    gv_builder_task(made, GV__TASK_RECORD__KIND__FOUND, 0, 100, 101, "audio");
    Gv__Mapping mapping = GV__MAPPING__INIT;
    mapping.time = GV_MADE_START;
    mapping.pid = 100;
    mapping.start = 0x400000;
    mapping.length = 0x10000;
    mapping.path = gv_binary_of("//anon");
    gv_side_band_add_mapping(&made->side_band, &mapping);
    add_samples(made, 1 * MS, GV_MARKER_BEGIN);
    gv_builder_round(made, 2 * MS);
    add_samples(made, 2 * MS + 1, GV_MARKER_END);
    gv_builder_epoch(made, 3 * MS);

    gv_builder_task(made, GV__TASK_RECORD__KIND__FORK, 4 * MS, 300, 300, "shell");
    gv_builder_task(made, GV__TASK_RECORD__KIND__EXEC, 5 * MS, 300, 300, "ls");
    gv_builder_task(made, GV__TASK_RECORD__KIND__EXIT, 6 * MS, 300, 300, NULL);
    gv_builder_switch(made, 1, 4 * MS, 0, GV_MADE_PREEMPTED, 300);
    gv_builder_switch(made, 1, 7 * MS, 300, GV_MADE_DEAD, 0);
    gv_builder_gap(made, 1, GV__GAP__REASON__LOST, 7 * MS, 8 * MS);
    gv_builder_gap(made, 1, GV__GAP__REASON__OFFLINE, 8 * MS, 0);
    Gv__Hotplug hotplug = GV__HOTPLUG__INIT;
    hotplug.time = GV_MADE_START + 8 * MS;
    hotplug.cpu = made->summary->cpus[1];
    gv_builder_message(made, GV_FRAME_HOTPLUG, &hotplug.base);
    Gv__Clocks clocks = GV__CLOCKS__INIT;
    clocks.monotonic = clocks.boottime = clocks.realtime = hotplug.time;
    gv_builder_message(made, GV_FRAME_CLOCKS, &clocks.base);
    Gv__Names names = GV__NAMES__INIT;
    names.kernel_pending = true;
    gv_builder_message(made, GV_FRAME_NAMES, &names.base);
    add_samples(made, 8 * MS, GV_MARKER_SHARED_BEGIN);
    gv_builder_end(made, 10 * MS);
}

void gv_fuzz_unseal(struct gv_bytes capture, struct gv_buffer *pieces)
{
    GV_AUTO(ZSTD_freeDCtx) ZSTD_DCtx *decompressor = gv_decompressor_new();
    GV_SCOPED(gv_buffer_clear) struct gv_buffer plain = {0};
    struct gv_frame frame;
    for (size_t at = GV_PREAMBLE_SIZE; at < capture.size; at += frame.whole.size) {
        GV_MUST(gv_frame_parse((struct gv_bytes){capture.data + at, capture.size - at},
                               GV_MAX_PAYLOAD, &frame) == GV_FRAME_GOOD);
        if (frame.flags & GV_FRAME_COMPRESSED) {
            GV_MUST(gv_decompress(decompressor, frame.payload, &plain, &(struct gv_error){0}) == 0);
            frame.payload = gv_buffer_bytes(&plain);
        }
        if (frame.type == GV_FRAME_EPOCH)
            ZSTD_DCtx_reset(decompressor, ZSTD_reset_session_only);
        gv_buffer_append(pieces, (uint8_t[]){frame.type, 0}, 2);
        gv_buffer_append(pieces, frame.payload.data, frame.payload.size);
        gv_piece_end(pieces);
    }
}

void gv_fuzz_pack(struct gv_bytes plain, bool first, struct gv_buffer *out)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ?: gv_compressor_new(12);
    if (first)
        ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
    gv_buffer_varint(out, plain.size);
    GV_MUST(gv_compress(compressor, plain, ZSTD_e_flush, out, &(struct gv_error){0}) == 0);
}
