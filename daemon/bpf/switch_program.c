#include "daemon/bpf/switch_program.h"

#include "daemon/bpf/switch_ring.h"

/* BPF's registers. Those from CONTEXT on outlive a call. */
enum {
    RESULT,
    A,
    B,
    C,
    D,
    E,
    CONTEXT,
    RING,
    SLOT,
    HEAD,
    FRAME,
};

/* Newer than some of the headers that boards are built with. */
enum {
    ATOMIC = 0xc0,
    EXCHANGE = 0xe1,
};

#define EMIT(...) gv_bpf_emit(code, __VA_ARGS__)
#define MOVE(to, from) EMIT(BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0)
#define SET(to, value) EMIT(BPF_ALU | BPF_MOV, to, 0, 0, value)
#define APPLY(operation, to, value) EMIT(BPF_ALU64 | (operation), to, 0, 0, value)
#define COMBINE(operation, to, from) EMIT(BPF_ALU64 | (operation) | BPF_X, to, from, 0, 0)
#define LOAD(size, to, base, at) EMIT(BPF_LDX | BPF_MEM | (size), to, base, (int)(at), 0)
#define STORE(size, base, at, from) EMIT(BPF_STX | BPF_MEM | (size), base, from, (int)(at), 0)
#define JUMP_IF(test, reg, value) EMIT(BPF_JMP | (test), reg, 0, 0, value)
#define CALL(helper) EMIT(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)
#define IN_RING(field) offsetof(struct gv_switch_ring, field)
#define IN_SLOT(field) (IN_RING(slots) + offsetof(struct gv_switch_slot, field))

struct task_fields {
    int comm, pid, prio;
};

struct record {
    uint16_t id;
    struct task_fields prev, next;
    int state;
};

enum {
    COMMON_PID_AT = 4,
    FIRST_FIELD_AT = 8,
    FIELDS_END = 64,
    COMM_SIZE = 16,
    INTERRUPTS_OFF = 1,
};

static bool read_format(struct tep_event *format, struct record *record)
{
    const struct {
        const char *name;
        int size;
        int *offset;
    } fields[] = {
        {"prev_comm", COMM_SIZE, &record->prev.comm}, {"prev_pid", 4, &record->prev.pid},
        {"prev_prio", 4, &record->prev.prio},         {"prev_state", 8, &record->state},
        {"next_comm", COMM_SIZE, &record->next.comm}, {"next_pid", 4, &record->next.pid},
        {"next_prio", 4, &record->next.prio},
    };
    record->id = (uint16_t)format->id;
    for (size_t i = 0; i < GV_LENGTH(fields); i++) {
        const struct tep_format_field *field = tep_find_field(format, fields[i].name);
        if (!field || field->size != fields[i].size || field->offset + field->size > FIELDS_END)
            return false;
        *fields[i].offset = field->offset;
    }
    return format->format.nr_fields == GV_LENGTH(fields);
}

static void copy(struct gv_bpf_code *code, int size, int to, int base, uint32_t from)
{
    LOAD(size, A, base, from);
    STORE(size, SLOT, IN_SLOT(raw) + (size_t)to, A);
}

/* Leaves the task in B, and its id in A. */
static void copy_task(struct gv_bpf_code *code, int argument, struct task_fields fields,
                      const struct gv_switch_types *types)
{
    LOAD(BPF_DW, B, CONTEXT, 8 * argument);
    copy(code, BPF_DW, fields.comm, B, types->comm);
    copy(code, BPF_DW, fields.comm + 8, B, types->comm + 8);
    copy(code, BPF_W, fields.prio, B, types->prio);
    copy(code, BPF_W, fields.pid, B, types->pid);
}

/* The record's state is one flag: the highest that the task has of those that are reported. */
static void write_state(struct gv_bpf_code *code, int at, const struct gv_switch_types *types)
{
    enum {
        PREEMPT_ARGUMENT = 0,
        STATE_ARGUMENT = 3,
        REPORTED = 0x7f,
        UNINTERRUPTIBLE = 0x02,
        REPORTED_IDLE = 0x80,
        PREEMPTED = 0x100,
        IDLE = 0x402,
        RT_LOCK_OR_FROZEN = 0x9000,
    };
    size_t done[3];
    SET(A, PREEMPTED);
    LOAD(BPF_DW, C, CONTEXT, 8 * PREEMPT_ARGUMENT);
    done[0] = JUMP_IF(BPF_JSET, C, 0xff);
    SET(A, UNINTERRUPTIBLE);
    LOAD(BPF_DW, C, CONTEXT, 8 * STATE_ARGUMENT);
    done[1] = JUMP_IF(BPF_JSET, C, RT_LOCK_OR_FROZEN);
    SET(A, REPORTED_IDLE);
    MOVE(D, C);
    APPLY(BPF_AND, D, IDLE);
    done[2] = JUMP_IF(BPF_JEQ, D, IDLE);
    LOAD(BPF_W, A, B, types->exit_state);
    COMBINE(BPF_OR, A, C);
    APPLY(BPF_AND, A, REPORTED);
    size_t is_single = JUMP_IF(BPF_JLE, A, UNINTERRUPTIBLE);
    for (int shift = 1; shift <= 4; shift *= 2) {
        MOVE(D, A);
        APPLY(BPF_RSH, D, shift);
        COMBINE(BPF_OR, A, D);
    }
    MOVE(D, A);
    APPLY(BPF_RSH, D, 1);
    COMBINE(BPF_SUB, A, D);
    gv_bpf_land(code, is_single);
    for (size_t i = 0; i < GV_LENGTH(done); i++)
        gv_bpf_land(code, done[i]);
    STORE(BPF_DW, SLOT, IN_SLOT(raw) + (size_t)at, A);
}

static void fill_slot(struct gv_bpf_code *code, const struct record *record,
                      const struct gv_switch_types *types)
{
    enum {
        PREV_ARGUMENT = 1,
        NEXT_ARGUMENT = 2,
    };
    CALL(ktime_get_ns);
    STORE(BPF_DW, SLOT, IN_SLOT(time), RESULT);
    LOAD(BPF_W, A, RING, IN_RING(lost));
    STORE(BPF_W, SLOT, IN_SLOT(lost), A);
    EMIT(BPF_ST | BPF_MEM | BPF_W, SLOT, 0, IN_SLOT(raw), record->id | INTERRUPTS_OFF << 16);
    if (types) {
        copy_task(code, NEXT_ARGUMENT, record->next, types);
        copy_task(code, PREV_ARGUMENT, record->prev, types);
        STORE(BPF_W, SLOT, IN_SLOT(raw) + COMMON_PID_AT, A);
        write_state(code, record->state, types);
        return;
    }
    for (int at = FIRST_FIELD_AT; at < FIELDS_END; at += 8)
        copy(code, BPF_DW, at, CONTEXT, (uint32_t)at);
    copy(code, BPF_W, COMMON_PID_AT, CONTEXT, (uint32_t)record->prev.pid);
}

bool gv_switch_program_write(struct gv_bpf_code *code, struct tep_event *format,
                             const struct gv_switch_types *types, struct gv_switch_maps maps,
                             uint32_t slots)
{
    enum {
        THIS_CPU = -1,
        WORD_AT = -4,
    };
    struct record record;
    size_t done[4];
    if (!read_format(format, &record))
        return false;
    MOVE(CONTEXT, A);
    /* Reading fails while the event is disabled, and once its CPU has been offline. */
    gv_bpf_load_map(code, A, maps.gates);
    SET(B, THIS_CPU);
    CALL(perf_event_read);
    done[0] = JUMP_IF(BPF_JSLT, RESULT, 0);

    CALL(get_smp_processor_id);
    STORE(BPF_W, FRAME, WORD_AT, RESULT);
    gv_bpf_load_map(code, A, maps.rings);
    MOVE(B, FRAME);
    APPLY(BPF_ADD, B, WORD_AT);
    CALL(map_lookup_elem);
    done[1] = JUMP_IF(BPF_JEQ, RESULT, 0);
    MOVE(RING, RESULT);

    LOAD(BPF_W, HEAD, RING, IN_RING(head));
    LOAD(BPF_W, A, RING, IN_RING(tail));
    MOVE(B, HEAD);
    EMIT(BPF_ALU | BPF_SUB | BPF_X, B, A, 0, 0);
    size_t has_room = JUMP_IF(BPF_JLT, B, (int32_t)slots);
    LOAD(BPF_W, A, RING, IN_RING(lost));
    APPLY(BPF_ADD, A, 1);
    STORE(BPF_W, RING, IN_RING(lost), A);
    done[2] = JUMP_IF(BPF_JA, 0, 0);

    gv_bpf_land(code, has_room);
    MOVE(A, HEAD);
    APPLY(BPF_AND, A, (int32_t)slots - 1);
    APPLY(BPF_MUL, A, sizeof(struct gv_switch_slot));
    MOVE(SLOT, RING);
    COMBINE(BPF_ADD, SLOT, A);
    fill_slot(code, &record, types);
    APPLY(BPF_ADD, HEAD, 1);
    MOVE(A, HEAD);
    EMIT(BPF_STX | ATOMIC | BPF_W, RING, A, IN_RING(head), EXCHANGE);

    done[3] = JUMP_IF(BPF_JSET, HEAD, (int32_t)slots / 4 - 1);
    MOVE(A, CONTEXT);
    gv_bpf_load_map(code, B, maps.bells);
    SET(C, THIS_CPU);
    MOVE(D, FRAME);
    APPLY(BPF_ADD, D, WORD_AT);
    SET(E, sizeof(uint32_t));
    CALL(perf_event_output);

    for (size_t i = 0; i < GV_LENGTH(done); i++)
        gv_bpf_land(code, done[i]);
    /* 0 would take a classic tracepoint's event from every user of perf. */
    SET(RESULT, !types);
    EMIT(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    return true;
}
