/* The kinds of event in a capture, and how to read their fields. */
#pragma once

#include "common/buffer.h"
#include "common/cursor.h"
#include "protocol/sample.h"
#include "protocol/syscalls.h"
#include "protocol/task_state.h"
#include "protocol/tracepoint.h"

/* What an event means, whatever the kernel or the format calls it. roles.c has the names. */
enum gv_role {
    GV_ROLE_OTHER,
    GV_ROLE_SWITCH,        /* sched:sched_switch, if every one was recorded */
    GV_ROLE_SWITCH_RECORD, /* perf's own */
    GV_ROLE_TIMER,         /* a sample of the profiling timer */
    GV_ROLE_COUNTERS,      /* a reading of one CPU's counters */
    GV_ROLE_WAKEUP,
    GV_ROLE_MIGRATION,
    /* An entry has its role only in a capture that also has its exit. */
    GV_ROLE_IRQ_ENTRY,
    GV_ROLE_IRQ_EXIT,
    GV_ROLE_SOFTIRQ_ENTRY,
    GV_ROLE_SOFTIRQ_EXIT,
    GV_ROLE_HRTIMER_START,
    GV_ROLE_HRTIMER_ENTRY, /* it expired, and its function begins */
    GV_ROLE_HRTIMER_EXIT,
    GV_ROLE_FUTEX_ENTRY,
    GV_ROLE_FUTEX_EXIT,
    GV_ROLE_SYSCALL_ENTRY, /* of any system call, by its number */
    GV_ROLE_SYSCALL_EXIT,
    GV_ROLE_SIGNAL, /* one is delivered to the running thread */
    GV_ROLE_CPU_IDLE,
    GV_ROLE_CPU_FREQUENCY,
    GV_ROLES,
};

/* The fields of those events, by what they mean. */
enum gv_field {
    GV_FIELD_FLAGS,         /* of any tracepoint; see gv_event_context */
    GV_FIELD_TID,           /* of the thread that is woken or moved */
    GV_FIELD_COMM,          /* its name */
    GV_FIELD_PRIORITY,      /* its priority; of a switch, that of the thread that leaves */
    GV_FIELD_NEXT_PRIORITY, /* of the thread that is switched in */
    GV_FIELD_FROM_CPU,
    GV_FIELD_CPU,     /* where a thread is put; the one whose frequency or idle state changes */
    GV_FIELD_NAME,    /* of an interrupt's handler */
    GV_FIELD_VECTOR,  /* of a soft interrupt; a hard one's number */
    GV_FIELD_ADDRESS, /* of an hrtimer or a futex */
    GV_FIELD_SOFT_EXPIRY,
    GV_FIELD_EXPIRY, /* after the timer's slack */
    GV_FIELD_MODE,
    GV_FIELD_FUNCTION,
    GV_FIELD_NOW,       /* by the timer's own clock */
    GV_FIELD_OPERATION, /* on a futex; a system call's number */
    GV_FIELD_ARGUMENTS, /* of a system call: six words of the kernel's size */
    GV_FIELD_RESULT,    /* of a system call */
    GV_FIELD_VALUE,     /* a switch's raw state, a futex's word, an idle state, kHz, or whether an
                           interrupt was handled */
    GV_FIELDS,
};

/* Which of the kernel's tracepoints a wakeup is. */
enum gv_wakeup_stage {
    GV_WAKEUP_WAKING, /* it begins, in the waker's context */
    GV_WAKEUP_QUEUED, /* the thread is on a run queue */
    GV_WAKEUP_NEW,    /* a new thread's first */
};

struct gv_event_type {
    uint32_t index;
    const char *name;
    const Gv__EventType *message;
    enum gv_role role;
    bool drives_sampling;              /* the timer, or the event that stands in for it */
    struct tep_event *format;          /* of a tracepoint, or NULL */
    const struct gv_expression *print; /* how its records are printed, or NULL */
    const Gv__Attrs *counters;         /* of a reading of counters: what describes them; or NULL */
    size_t least_size;                 /* of a raw record that has all fields */
    int running_offset;                /* of common_pid, or -1 */

    const struct tep_format_field *fields[GV_FIELDS]; /* NULL for one that it lacks */
    uint8_t kernel_word_size;
    bool is_raw_syscall;                          /* its record has any system call's number */
    const struct gv_syscall_names *syscall_names; /* of such a type; else NULL */
    enum gv_wakeup_stage stage;                   /* of a wakeup */
    bool repeats; /* a wakeup that another type of the capture has already reported */
    /* For sched_switch: offsets, and which bits of the state this kernel gives to what. */
    struct {
        uint32_t prev_tid, prev_comm, prev_state, next_tid, next_comm;
        struct gv_state_bits states;
        Gv__StateEncoding encoding; /* as recorded; events come corrected, see prev_state.h */
    } sched;
};

int gv_event_type_init(struct gv_event_type *type, uint32_t index, const Gv__EventType *message,
                       struct tep_handle *formats, struct gv_arena *arena, struct gv_error *error);

/* Whether a name or glob means this type, with or without its system and its terms, in any case. */
bool gv_event_type_matches(const struct gv_event_type *type, const char *pattern);

/* Gives the tracepoints among a capture's types their roles and fields. */
void gv_event_types_assign_roles(struct gv_event_type *types, size_t count);

static inline enum gv_task_state gv_event_type_state(const struct gv_event_type *type,
                                                     uint32_t bits)
{
    return gv_task_state_of(&type->sched.states, bits);
}

/* Appends a raw record as its tracepoint prints it. The text is the board's, and not escaped. */
void gv_event_type_print(const struct gv_event_type *type, struct gv_bytes raw,
                         struct gv_buffer *out);
