/* Gives each of the kernel's tracepoints its role, and finds its fields by their names. */
#include <fnmatch.h>
#include <string.h>

#include "protocol/sched_events.h"
#include "tools/model/types.h"

#define WAKEUP_FIELDS                                                                 \
    {                                                                                 \
        [GV_FIELD_TID] = GV_TARGET_TID_FIELD, [GV_FIELD_COMM] = GV_TARGET_COMM_FIELD, \
        [GV_FIELD_PRIORITY] = "prio", [GV_FIELD_CPU] = "target_cpu"                   \
    }
#define FUTEX_FIELDS                                                                        \
    {                                                                                       \
        [GV_FIELD_ADDRESS] = "uaddr", [GV_FIELD_OPERATION] = "op", [GV_FIELD_VALUE] = "val" \
    }
#define POWER_FIELDS                                          \
    {                                                         \
        [GV_FIELD_VALUE] = "state", [GV_FIELD_CPU] = "cpu_id" \
    }

static const struct tracepoint {
    const char *name;
    enum gv_role role;
    enum gv_wakeup_stage stage;
    const char *fields[GV_FIELDS];
    const char *exit; /* without which it would be taken to go on for ever */
} tracepoints[] = {
    /* A switch has its role already, from gv_event_type_init. */
    {GV_SWITCH_NAME, GV_ROLE_OTHER,
     .fields = {[GV_FIELD_PRIORITY] = "prev_prio",
                [GV_FIELD_NEXT_PRIORITY] = "next_prio",
                [GV_FIELD_VALUE] = "prev_state"}},
    {GV_WAKING_NAME, GV_ROLE_WAKEUP, .fields = WAKEUP_FIELDS, .stage = GV_WAKEUP_WAKING},
    {GV_WAKEUP_NAME, GV_ROLE_WAKEUP, .fields = WAKEUP_FIELDS, .stage = GV_WAKEUP_QUEUED},
    {GV_WAKEUP_NEW_NAME, GV_ROLE_WAKEUP, .fields = WAKEUP_FIELDS, .stage = GV_WAKEUP_NEW},
    {GV_MIGRATE_EVENT, GV_ROLE_MIGRATION,
     .fields = {[GV_FIELD_TID] = GV_TARGET_TID_FIELD,
                [GV_FIELD_COMM] = GV_TARGET_COMM_FIELD,
                [GV_FIELD_PRIORITY] = "prio",
                [GV_FIELD_FROM_CPU] = "orig_cpu",
                [GV_FIELD_CPU] = "dest_cpu"}},
    {"irq:irq_handler_entry", GV_ROLE_IRQ_ENTRY,
     .fields = {[GV_FIELD_NAME] = "name", [GV_FIELD_VECTOR] = "irq"},
     .exit = "irq:irq_handler_exit"},
    {"irq:irq_handler_exit", GV_ROLE_IRQ_EXIT,
     .fields = {[GV_FIELD_VECTOR] = "irq", [GV_FIELD_VALUE] = "ret"}},
    {"irq:softirq_entry", GV_ROLE_SOFTIRQ_ENTRY, .fields = {[GV_FIELD_VECTOR] = "vec"},
     .exit = "irq:softirq_exit"},
    {"irq:softirq_exit", GV_ROLE_SOFTIRQ_EXIT, .fields = {[GV_FIELD_VECTOR] = "vec"}},
    {"timer:hrtimer_start", GV_ROLE_HRTIMER_START,
     .fields = {[GV_FIELD_ADDRESS] = "hrtimer",
                [GV_FIELD_SOFT_EXPIRY] = "softexpires",
                [GV_FIELD_EXPIRY] = "expires",
                [GV_FIELD_MODE] = "mode",
                [GV_FIELD_FUNCTION] = "function"}},
    {"timer:hrtimer_expire_entry", GV_ROLE_HRTIMER_ENTRY,
     .fields = {[GV_FIELD_ADDRESS] = "hrtimer", [GV_FIELD_NOW] = "now"},
     .exit = "timer:hrtimer_expire_exit"},
    {"timer:hrtimer_expire_exit", GV_ROLE_HRTIMER_EXIT},
    {"syscalls:sys_enter_futex", GV_ROLE_FUTEX_ENTRY, .fields = FUTEX_FIELDS,
     .exit = "syscalls:sys_exit_futex"},
    {"syscalls:sys_enter_futex_time32", GV_ROLE_FUTEX_ENTRY, .fields = FUTEX_FIELDS,
     .exit = "syscalls:sys_exit_futex_time32"},
    {"syscalls:sys_exit_futex", GV_ROLE_FUTEX_EXIT},
    {"syscalls:sys_exit_futex_time32", GV_ROLE_FUTEX_EXIT},
    {GV_SYSCALL_ENTRY_NAME, GV_ROLE_SYSCALL_ENTRY,
     .fields = {[GV_FIELD_OPERATION] = "id", [GV_FIELD_ARGUMENTS] = "args"},
     .exit = GV_SYSCALL_EXIT_NAME},
    {GV_SYSCALL_EXIT_NAME, GV_ROLE_SYSCALL_EXIT, .fields = {[GV_FIELD_OPERATION] = "id"}},
    {"signal:signal_deliver", GV_ROLE_SIGNAL},
    {"power:cpu_idle", GV_ROLE_CPU_IDLE, .fields = POWER_FIELDS},
    {"power:cpu_frequency", GV_ROLE_CPU_FREQUENCY, .fields = POWER_FIELDS},
};

static bool has_type(const struct gv_event_type *types, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (types[i].format && !strcmp(types[i].name, name))
            return true;
    return false;
}

/* A format can come from a damaged file, or from a kernel that has changed. */
static bool has_needed_fields(const struct gv_event_type *type, enum gv_role role)
{
    const struct tep_format_field *const *fields = type->fields;
    bool has_tid = fields[GV_FIELD_TID] && fields[GV_FIELD_TID]->size == sizeof(int32_t);
    if (role == GV_ROLE_MIGRATION)
        return has_tid && fields[GV_FIELD_COMM] && fields[GV_FIELD_FROM_CPU] &&
               fields[GV_FIELD_CPU];
    return role == GV_ROLE_WAKEUP ? has_tid : role != GV_ROLE_IRQ_ENTRY || fields[GV_FIELD_NAME];
}

static void assign(struct gv_event_type *type, const struct tracepoint *known, bool has_exit)
{
    for (size_t field = 0; field < GV_FIELDS; field++)
        if (known->fields[field])
            type->fields[field] = tep_find_field(type->format, known->fields[field]);
    type->stage = known->stage;
    if (!type->role && has_exit && has_needed_fields(type, known->role))
        type->role = known->role;
}

void gv_event_types_assign_roles(struct gv_event_type *types, size_t count)
{
    bool has_waking = has_type(types, count, GV_WAKING_NAME);
    for (struct gv_event_type *type = types; type < types + count; type++) {
        if (!type->format)
            continue;
        type->fields[GV_FIELD_FLAGS] = tep_find_common_field(type->format, GV_FLAGS_FIELD);
        for (const struct tracepoint *known = tracepoints;
             known < tracepoints + GV_LENGTH(tracepoints); known++)
            if (!strcmp(type->name, known->name))
                assign(type, known, !known->exit || has_type(types, count, known->exit));
        type->is_raw_syscall =
            type->fields[GV_FIELD_OPERATION] && (!strcmp(type->name, GV_SYSCALL_ENTRY_NAME) ||
                                                 !strcmp(type->name, GV_SYSCALL_EXIT_NAME));
        if (!strcmp(type->name, GV_SYSCALL_EXIT_NAME) ||
            fnmatch("syscalls:sys_exit_*", type->name, 0) == 0)
            type->fields[GV_FIELD_RESULT] = tep_find_field(type->format, "ret");
        type->repeats = has_waking && type->stage == GV_WAKEUP_QUEUED;
    }
}
