#include "tests/support/builder.h"

#include <stdio.h>
#include <sys/mman.h>

#include "common/file.h"
#include "protocol/perf_record.h"
#include "protocol/tracepoint.h"
#include "tools/engine/source.h"

enum {
    SWITCH_ID = 300,
    PRIORITY = 120,
};

const char gv_made_migrate_format[] =
    "name: sched_migrate_task\nID: 301\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
    "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
    "\tfield:pid_t pid;\toffset:24;\tsize:4;\tsigned:1;\n"
    "\tfield:int prio;\toffset:28;\tsize:4;\tsigned:1;\n"
    "\tfield:int orig_cpu;\toffset:32;\tsize:4;\tsigned:1;\n"
    "\tfield:int dest_cpu;\toffset:36;\tsize:4;\tsigned:1;\n\n"
    "print fmt: \"%d\", REC->pid\n";

const char gv_made_waking_format[] =
    "name: sched_waking\nID: 302\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
    "\tfield:pid_t pid;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: \"pid=%d\", "
    "REC->pid\n";

static const char *switch_format(struct gv_builder *builder)
{
    uint32_t word = builder->attrs->kernel_word_size;
    return gv_arena_printf(
        &builder->arena,
        "name: sched_switch\nID: %d\nformat:\n"
        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
        "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
        "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
        "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
        "\tfield:char prev_comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
        "\tfield:pid_t prev_pid;\toffset:24;\tsize:4;\tsigned:1;\n"
        "\tfield:int prev_prio;\toffset:28;\tsize:4;\tsigned:1;\n"
        "\tfield:long prev_state;\toffset:32;\tsize:%u;\tsigned:1;\n"
        "\tfield:char next_comm[16];\toffset:%u;\tsize:16;\tsigned:0;\n"
        "\tfield:pid_t next_pid;\toffset:%u;\tsize:4;\tsigned:1;\n"
        "\tfield:int next_prio;\toffset:%u;\tsize:4;\tsigned:1;\n\n"
        "print fmt: \"%%s:%%d %%s ==> %%s:%%d\", REC->prev_comm, REC->prev_pid, "
        "(REC->prev_state & 255) ? __print_flags(REC->prev_state & 255, \"|\", { 1, \"S\" }, "
        "{ 2, \"D\" }, { 16, \"X\" }, { 32, \"Z\" }, { 128, \"I\" }) : \"R\", "
        "REC->next_comm, REC->next_pid\n",
        SWITCH_ID, word, 32 + word, 48 + word, 52 + word);
}

uint16_t gv_builder_tracepoint(struct gv_builder *builder, const char *name, const char *format)
{
    struct gv_error error;
    GV_AUTO(tep_free) struct tep_handle *formats = gv_formats_new(builder->attrs->kernel_word_size);
    Gv__EventType *type =
        GV_MESSAGE_ADD(builder->attrs, events, &gv__event_type__descriptor, &builder->arena);
    GV_MUST(formats && type && format);
    struct tep_event *event = gv_formats_add(formats, name, format, &error);
    GV_MUST(event && gv_tracepoint_layout(event, &builder->arena, &type->layout, &error) == 0);
    type->name = (char *)name;
    type->format = (char *)format;
    type->kind = GV__EVENT_TYPE__KIND__TRACEPOINT;
    type->counting = GV__EVENT_TYPE__COUNTING__HITS;
    type->parts = GV_PART_RAW;
    type->period = 1;
    return (uint16_t)(builder->attrs->n_events - 1);
}

void gv_builder_init(struct gv_builder *builder, uint32_t cpus, uint32_t word_size)
{
    *builder = (struct gv_builder){0};
    struct gv_arena *arena = &builder->arena;
    builder->summary = gv_message_new(&gv__summary__descriptor, arena);
    builder->attrs = gv_message_new(&gv__attrs__descriptor, arena);
    builder->ledger = gv_message_new(&gv__ledger__descriptor, arena);
    GV_MUST(builder->summary && builder->attrs && builder->ledger);
    builder->summary->start_time = GV_MADE_START;
    builder->summary->hostname = "made";
    builder->summary->kernel = "6.1.0";
    builder->summary->machine = word_size == 4 ? "armv7l" : "aarch64";
    builder->summary->page_size = 4096;
    for (uint32_t number = 0; number < cpus; number++) {
        Gv__Cpu *cpu = GV_MESSAGE_ADD(builder->summary, cpus, &gv__cpu__descriptor, arena);
        GV_MUST(cpu);
        cpu->cpu = number;
        cpu->online = true;
        cpu->core = (int32_t)number;
    }
    builder->attrs->kernel_word_size = word_size;
    gv_builder_tracepoint(builder, "sched:sched_switch", switch_format(builder));
    Gv__EventType *timer =
        GV_MESSAGE_ADD(builder->attrs, events, &gv__event_type__descriptor, arena);
    GV_MUST(timer);
    timer->name = "cpu-clock";
    timer->kind = GV__EVENT_TYPE__KIND__TIMER;
    timer->parts = GV_PART_IDS | GV_PART_MISC | GV_PART_IP;
    timer->period = GV_MADE_TIMER_PERIOD;
}

void gv_builder_clear(struct gv_builder *builder)
{
    gv_encoder_free(builder->encoder);
    gv_buffer_clear(&builder->out);
    gv_buffer_clear(&builder->side_band);
    gv_map_clear(&builder->names);
    gv_arena_clear(&builder->arena);
}

void gv_builder_message(struct gv_builder *builder, uint8_t type, const ProtobufCMessage *message)
{
    struct gv_error error;
    GV_MUST(gv_message_write(&builder->out, type, ++builder->sequence, message, &error) == 0);
}

static void begin_epoch(struct gv_builder *builder, uint64_t time)
{
    Gv__Epoch epoch = GV__EPOCH__INIT;
    epoch.time = GV_MADE_START + time;
    epoch.ledger = builder->ledger;
    gv_encoder_reset(builder->encoder);
    gv_builder_message(builder, GV_FRAME_EPOCH, &epoch.base);
}

void gv_builder_open(struct gv_builder *builder)
{
    struct gv_error error;
    gv_preamble_write(&builder->out);
    GV_MUST(gv_message_write(&builder->out, GV_FRAME_SUMMARY, 0, &builder->summary->base, &error) ==
            0);
    GV_MUST(gv_message_write(&builder->out, GV_FRAME_ATTRS, 0, &builder->attrs->base, &error) == 0);
    builder->encoder = gv_encoder_new(builder->attrs, &error);
    GV_MUST(builder->encoder);
    begin_epoch(builder, 0);
    gv_side_band_end_scan(&builder->side_band, GV_MADE_START, false);
}

void gv_builder_task(struct gv_builder *builder, Gv__TaskRecord__Kind kind, uint64_t time,
                     int32_t pid, int32_t tid, const char *comm)
{
    Gv__TaskRecord task = GV__TASK_RECORD__INIT;
    task.kind = kind;
    task.time = GV_MADE_START + time;
    task.pid = pid;
    task.tid = tid;
    if (comm && kind != GV__TASK_RECORD__KIND__FORK)
        task.comm = gv_binary_of(comm);
    gv_side_band_add_task(&builder->side_band, &task);
    GV_MUST(!comm ||
            gv_map_put(&builder->names, (uint32_t)tid, gv_arena_string(&builder->arena, comm)));
}

Gv__Account *gv_builder_account(struct gv_builder *builder, uint32_t cpu, uint32_t event)
{
    Gv__Ledger *ledger = builder->ledger;
    for (size_t i = 0; i < ledger->n_accounts; i++)
        if (ledger->accounts[i]->cpu == cpu && ledger->accounts[i]->event == event)
            return ledger->accounts[i];
    Gv__Account *account =
        GV_MESSAGE_ADD(ledger, accounts, &gv__account__descriptor, &builder->arena);
    GV_MUST(account);
    account->cpu = cpu;
    account->event = event;
    return account;
}

static void flush(struct gv_builder *builder, uint64_t round_time)
{
    struct gv_error error;
    if (builder->side_band.size)
        GV_MUST(gv_message_write_packed(&builder->out, GV_FRAME_SIDE_BAND, ++builder->sequence,
                                        gv_buffer_bytes(&builder->side_band), &error) == 0);
    builder->side_band.size = 0;
    GV_MUST(gv_encoder_write(builder->encoder, round_time, ++builder->sequence, &builder->out,
                             &error) == 0);
}

void gv_builder_sample(struct gv_builder *builder, const struct gv_sample *sample)
{
    gv_builder_account(builder, sample->cpu, sample->event)->written++;
    if (gv_encoder_add(builder->encoder, sample))
        flush(builder, 0);
}

static void put_task(const struct gv_builder *builder, uint8_t *at, uint32_t cpu, int32_t tid)
{
    const char *comm = gv_map_get(&builder->names, (uint32_t)tid);
    if (comm)
        snprintf((char *)at, GV_COMM_SIZE, "%s", comm);
    else
        snprintf((char *)at, GV_COMM_SIZE, tid ? "task-%d" : "swapper/%d", tid ?: (int32_t)cpu);
    memcpy(at + GV_COMM_SIZE, (int32_t[]){tid, PRIORITY}, 8);
}

void gv_builder_switch(struct gv_builder *builder, uint32_t cpu, uint64_t time, int32_t prev,
                       uint32_t prev_state, int32_t next)
{
    uint8_t raw[68] = {SWITCH_ID & 0xff, SWITCH_ID >> 8};
    uint32_t word = builder->attrs->kernel_word_size;
    memcpy(raw + 4, &prev, sizeof(prev));
    put_task(builder, raw + 8, cpu, prev);
    memcpy(raw + 32, &prev_state, sizeof(prev_state));
    put_task(builder, raw + 32 + word, cpu, next);
    gv_builder_sample(builder,
                      &(struct gv_sample){GV_MADE_START + time, .cpu = cpu, .event = GV_MADE_SWITCH,
                                          .raw = {raw, word == 4 ? 60 : 68}});
}

void gv_builder_tick(struct gv_builder *builder, uint32_t cpu, uint64_t time, int32_t pid,
                     int32_t tid)
{
    gv_builder_sample(builder,
                      &(struct gv_sample){GV_MADE_START + time, .ip = 0x401000 + time % 251,
                                          .pid = pid, .tid = tid, .cpu = cpu,
                                          .event = GV_MADE_TIMER, .misc = PERF_RECORD_MISC_USER,
                                          .extra = &(struct gv_sample_extra){.stack = {0}}});
}

void gv_builder_gap(struct gv_builder *builder, int32_t cpu, Gv__Gap__Reason reason, uint64_t from,
                    uint64_t to)
{
    Gv__Gap gap = GV__GAP__INIT;
    gap.cpu = cpu;
    gap.reason = reason;
    gap.from = GV_MADE_START + from;
    gap.to = to ? GV_MADE_START + to : 0;
    gv_builder_message(builder, GV_FRAME_GAP, &gap.base);
}

void gv_builder_round(struct gv_builder *builder, uint64_t time)
{
    flush(builder, GV_MADE_START + time);
}

void gv_builder_epoch(struct gv_builder *builder, uint64_t time)
{
    gv_builder_round(builder, time);
    begin_epoch(builder, time);
}

void gv_builder_end(struct gv_builder *builder, uint64_t time)
{
    gv_builder_round(builder, time);
    Gv__Ledger *ledger = builder->ledger;
    ledger->settled = true;
    for (size_t i = 0; i < ledger->n_accounts; i++)
        ledger->accounts[i]->counted += ledger->accounts[i]->written + ledger->accounts[i]->lost;
    gv_builder_message(builder, GV_FRAME_LEDGER, &ledger->base);
    Gv__End end = GV__END__INIT;
    end.time = GV_MADE_START + time;
    end.reason = GV__END__REASON__DURATION;
    gv_builder_message(builder, GV_FRAME_END, &end.base);
}

int gv_made_file(const void *data, size_t size)
{
    int fd = memfd_create("made", MFD_CLOEXEC);
    GV_MUST(fd >= 0 && gv_file_write(fd, data, size) == 0);
    return fd;
}

struct gv_source *gv_open_bytes(const void *data, size_t size, struct gv_error *error)
{
    GV_SCOPED(gv_close) int fd = gv_made_file(data, size);
    struct gv_fd_path path = gv_fd_path(fd);
    return gv_source_new(
        &(struct gv_source_setup){.name = path.text, .title = "a made capture", .wake_fd = -1},
        error);
}

void gv_made_query(struct gv_query *query, struct gv_source *source, struct gv_selection *selection)
{
    GV_MUST(source && gv_selection_bind(selection, &source->model, &(struct gv_error){0}) == 0);
    gv_query_init(query, source, selection);
}

void gv_made_run(struct gv_query *query, const struct gv_handlers *handlers, void *context)
{
    if (handlers)
        gv_query_subscribe(query, handlers, context);
    GV_MUST(gv_query_run(query, &(struct gv_error){0}) == 0);
}
