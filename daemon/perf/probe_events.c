/*
 * Makes the events of probes that patch code, and a type like a tracepoint's for each kind of their
 * hits. They are opened through the uprobe and kprobe PMUs, so each goes with its descriptor,
 * however the daemon ends.
 *
 * Such an event must not be inherited: the kernel would look for its path in the memory of the
 * process that forks, and fail the fork. So a scope of processes is applied by the daemon.
 */
#include <ctype.h>
#include <sys/mman.h>

#include "common/file.h"
#include "daemon/perf/planner.h"
#include "daemon/system/board.h"
#include "protocol/message.h"
#include "protocol/span_edges.h"

/* Far above those of the kernel's own tracepoints. */
#define FIRST_TYPE_ID (UINT16_MAX + 1 - GV_MAX_EVENT_TYPES)

/* The kernel runs the probes of one instruction from the last that was opened. This order makes a
 * call end before the one around it, and begin before it ends. */
static const Gv__Probe__Place order[] = {
    GV__PROBE__PLACE__TAIL_RETURN, GV__PROBE__PLACE__RETURN, GV__PROBE__PLACE__LEAVE,
    GV__PROBE__PLACE__REPEAT,      GV__PROBE__PLACE__STATIC, GV__PROBE__PLACE__ENTRY,
    GV__PROBE__PLACE__CALLER,
};

int gv_probe_pmu(bool of_kernel, struct gv_error *error)
{
    int64_t type = gv_file_number(-1, GV_PMU_FOLDER "/%s/type", of_kernel ? "kprobe" : "uprobe");
    if (type >= 0)
        return (int)type;
    gv_fail(error, "the kernel cannot probe %s", of_kernel ? "its own functions" : "programs");
    return gv_cure(error, "that takes Linux 4.17, built with CONFIG_%s_EVENTS",
                   of_kernel ? "KPROBES and CONFIG_KPROBE" : "UPROBE");
}

static int fill_attr(struct gv_planner *planner, const struct gv_breakpoint *breakpoint,
                     struct perf_event_attr *attr, struct gv_error *error)
{
    enum {
        RETURN_PROBE = 1,
        SEMAPHORE_SHIFT = 32,
    };
    const struct gv_target *target = breakpoint->target;
    const struct gv_program *program = target->program;
    int pmu = gv_probe_pmu(!program, error);
    if (pmu < 0)
        return -1;
    if (breakpoint->semaphore && access(GV_PMU_FOLDER "/uprobe/format/ref_ctr_offset", F_OK) < 0) {
        gv_fail(error, "it has a semaphore, which this kernel cannot set");
        return gv_cure(error, "that takes Linux 4.20");
    }
    *attr = gv_abilities_attr(&planner->plan->abilities, (uint32_t)pmu,
                              breakpoint->semaphore << SEMAPHORE_SHIFT);
    attr->sample_type |= PERF_SAMPLE_TID;
    /* The raw record has the thread's outermost id, and whether it was in an interrupt. */
    if (!program || gv_board_in_pid_namespace())
        attr->sample_type |= PERF_SAMPLE_RAW;
    if (!program) {
        attr->config = breakpoint->site.place == GV__PROBE__PLACE__RETURN ? RETURN_PROBE : 0;
        attr->config1 = target->address ? 0 : (uintptr_t)target->name;
        attr->config2 = target->address;
        attr->sample_type |= PERF_SAMPLE_REGS_INTR;
        attr->sample_regs_intr = breakpoint->operands.registers;
        return 0;
    }
    /* By its descriptor, so that the file which was checked is the one that is probed. */
    attr->config1 = (uintptr_t)gv_arena_string(&planner->plan->arena, gv_fd_path(program->fd).text);
    attr->config2 = gv_program_offset(program, breakpoint->site.address);
    attr->sample_regs_user = breakpoint->operands.registers;
    attr->sample_stack_user = gv_operands_stack(&breakpoint->operands);
    attr->sample_type |=
        PERF_SAMPLE_REGS_USER | (attr->sample_stack_user ? PERF_SAMPLE_STACK_USER : 0);
    return attr->config1 ? 0 : gv_fail_memory(error);
}

static int plan_breakpoint(struct gv_planner *planner, struct gv_breakpoint *breakpoint,
                           struct gv_planned *planned, struct gv_error *error)
{
    *planned = (struct gv_planned){
        .name = breakpoint->target->name,
        .use = GV_USE_SAMPLES,
        .reach = planner->plan->scope.cgroup >= 0 ? GV_REACH_CGROUP : GV_REACH_CPU,
        .breakpoint = breakpoint,
    };
    return fill_attr(planner, breakpoint, &planned->attr, error);
}

static int try_breakpoint(struct gv_planner *planner, struct gv_breakpoint *breakpoint,
                          struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    const struct gv_program *program = breakpoint->target->program;
    struct gv_planned planned;
    if (plan_breakpoint(planner, breakpoint, &planned, error) < 0)
        return -1;
    /* The kernel looks at the instruction only once a process maps it, and tells only who opens. */
    size_t page = (size_t)getpagesize(), trials = plan->trials.count;
    void *mapping = program ? mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE, program->fd,
                                   (off_t)(planned.attr.config2 / page * page))
                            : MAP_FAILED; /* NOLINT(performance-no-int-to-ptr) */
    int result = gv_planner_try(planner, planned, error);
    if (mapping != MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
        munmap(mapping, 2 * page);
    /* The kernel visits each event of a breakpoint at every hit, also one that is off; and to close
     * one later would hold up the hits meanwhile. */
    breakpoint->opens = plan->trials.count > trials;
    if (breakpoint->opens)
        close(plan->trials.items[--plan->trials.count]);
    return result;
}

static void add_field(struct gv_buffer *format, const char *type, const char *name, size_t offset,
                      int size)
{
    gv_buffer_printf(format, "\tfield:%s %s;\toffset:%zu;\tsize:%d;\tsigned:%d;\n", type, name,
                     offset, abs(size), size < 0);
}

static void write_fields(const struct gv_breakpoint *breakpoint, struct gv_buffer *format)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer print = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer values = {0};
    static const char *const own[GV_FIRST_VALUE] = {"frame", "caller", "goroutine"};
    const struct gv_operands *operands = &breakpoint->operands;
    Gv__Probe__Place place = breakpoint->site.place;
    size_t first = place ? GV_FIRST_VALUE : 0;
    for (size_t i = 0; i < operands->count; i++) {
        const struct gv_operand *operand = &operands->items[i];
        size_t offset = offsetof(struct gv_call_record, frame) + i * sizeof(uint64_t);
        char name[16];
        if (i < first && operand->kind != GV_OPERAND_CONSTANT)
            add_field(format, "void *", own[i], offset, 8);
        if (i < first || place == GV__PROBE__PLACE__LEAVE)
            continue;
        bool is_result = place > GV__PROBE__PLACE__ENTRY;
        snprintf(name, sizeof(name),
                 !is_result   ? "arg%zu"
                 : i == first ? "ret"
                              : "ret%zu",
                 i - first);
        int size = place ? -operand->size : operand->size < 0 ? -8 : 8;
        add_field(format, size == -4 ? "s32" : size < 0 ? "s64" : "u64", name, offset, size);
        gv_buffer_printf(&print, "%s%s=%s", print.size ? " " : "", name,
                         size == -4          ? "%#x"
                         : operand->size < 0 ? "%lld"
                                             : "%#llx");
        gv_buffer_printf(&values, ", REC->%s", name);
    }
    if (!place)
        add_field(format, "u64", GV_UNREAD_FIELD,
                  offsetof(struct gv_call_record, frame) + operands->count * sizeof(uint64_t), 8);
    gv_buffer_printf(format, "\nprint fmt: \"%s\"%s\n", print.size ? (char *)print.data : "",
                     values.size ? (char *)values.data : "");
}

static void write_format(const struct gv_breakpoint *breakpoint, const char *name,
                         struct gv_buffer *format)
{
    gv_buffer_printf(format, "name: ");
    for (const char *at = strchr(name, ':') + 1; *at && format->size < 128; at++)
        gv_buffer_printf(format, "%c", isalnum((unsigned char)*at) ? *at : '_');
    gv_buffer_printf(format, "\nID: %u\nformat:\n", breakpoint->type_id);
    add_field(format, "unsigned short", "common_type", 0, 2);
    add_field(format, "unsigned char", GV_FLAGS_FIELD, 2, 1);
    add_field(format, "unsigned char", "common_preempt_count", 3, 1);
    add_field(format, "int", "common_pid", 4, -4);
    gv_buffer_printf(format, "\n");
    write_fields(breakpoint, format);
}

static bool describe(Gv__EventType *type, const struct gv_breakpoint *breakpoint, uint32_t number,
                     struct gv_arena *arena)
{
    const struct gv_target *target = breakpoint->target;
    uint32_t registers[GV_MAX_OPERANDS];
    Gv__Probe probe = GV__PROBE__INIT;
    probe.place = breakpoint->site.place;
    probe.number = number;
    probe.address = target->address;
    probe.registers = registers;
    for (size_t i = GV_FIRST_VALUE; probe.place && i < breakpoint->operands.count; i++)
        registers[probe.n_registers++] = breakpoint->operands.items[i].reg;
    probe.unreadable = probe.place ? 0 : UINT32_MAX;
    GV_EACH (site, &target->breakpoints)
        for (size_t i = 0; i < site->operands.count; i++)
            probe.unreadable &=
                ~((uint32_t)(site->operands.items[i].kind != GV_OPERAND_UNKNOWN) << i);
    if (target->program) {
        probe.path = gv_binary_of(target->program->path);
        probe.build_id = (ProtobufCBinaryData){target->program->id.size, target->program->id.bytes};
        probe.inode = target->program->inode;
    }
    return gv_message_set_text(&probe.function, target->name, arena) &&
           (type->probe = gv_message_copy(&probe.base, arena));
}

/* Adds the type of the events from `first` on, which are those of one place of one target. */
static int add_type(struct gv_planner *planner, size_t first, uint32_t number,
                    struct gv_error *error)
{
    static const char *const suffixes[] = {"",         "",         "__return", "__tail_return",
                                           "__caller", "__repeat", "__leave"};
    struct gv_plan *plan = planner->plan;
    const struct gv_breakpoint *breakpoint = plan->events.items[first].breakpoint;
    struct gv_target *target = breakpoint->target;
    Gv__Probe__Place place = breakpoint->site.place;
    char name[GV_FUNCTION_NAME_SIZE + 32];
    snprintf(name, sizeof(name), "%s:%s%s",
             !place            ? "usdt"
             : target->program ? "probe"
                               : "kprobe",
             target->name, suffixes[place]);
    uint16_t id = (uint16_t)(FIRST_TYPE_ID + plan->attrs->n_events);
    for (size_t i = first; i < plan->events.count; i++)
        plan->events.items[i].breakpoint->type_id = id;
    target->types[target->gap.n_events++] = (uint32_t)plan->attrs->n_events;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer format = {0};
    write_format(breakpoint, name, &format);
    Gv__EventType *type =
        gv_planner_type(planner, first, name, GV__EVENT_TYPE__KIND__TRACEPOINT, error);
    if (!type || format.failed || !describe(type, breakpoint, number, &plan->arena) ||
        !gv_message_set_text(&type->format, (char *)format.data, &plan->arena))
        return gv_fail_memory(error);
    /* The samples are the daemon's own making, so readers get the attr of a tracepoint. */
    struct perf_event_attr attr = gv_abilities_attr(&plan->abilities, PERF_TYPE_TRACEPOINT, id);
    attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_RAW;
    memcpy(type->attr.data, &attr, sizeof(attr));
    type->parts = gv_perf_parts(&attr);
    type->stack_pointer = 0;
    type->counting = GV__EVENT_TYPE__COUNTING__HITS;
    return 0;
}

/* Tries each breakpoint of a target. The events are added later, in another order. */
static int try_target(struct gv_planner *planner, struct gv_target *target, struct gv_error *error)
{
    size_t kept = 0, events = planner->plan->events.count;
    GV_EACH (breakpoint, &target->breakpoints) {
        Gv__Probe__Place place = breakpoint->site.place;
        int result = try_breakpoint(planner, breakpoint, error);
        planner->plan->events.count = events;
        /* Without one of the others, some calls are only unfinished. */
        if (result < 0 && (place <= GV__PROBE__PLACE__RETURN || place == GV__PROBE__PLACE__REPEAT))
            return -1;
    }
    GV_EACH (breakpoint, &target->breakpoints)
        if (breakpoint->opens)
            target->breakpoints.items[kept++] = *breakpoint;
    target->breakpoints.count = kept;
    return 0;
}

static bool has_others(const struct gv_targets *targets, const struct gv_target *failed)
{
    GV_EACH (target, &targets->list)
        if (*target != failed && (*target)->spec == failed->spec && (*target)->breakpoints.count)
            return true;
    return false;
}

static int try_targets(struct gv_planner *planner, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    size_t notes = plan->targets->left_out.count;
    GV_EACH (note, &plan->targets->left_out)
        if (gv_plan_note(plan, note, error) < 0)
            return -1;
    GV_EACH (item, &plan->targets->list) {
        struct gv_target *target = *item;
        struct gv_error note = {0};
        if (try_target(planner, target, &note) < 0) {
            *error = note;
            if (!has_others(plan->targets, target))
                return gv_context(error, "--probe %s", target->spec->text);
            target->breakpoints.count = 0;
            gv_context(&note, "--probe %s leaves out", target->spec->text);
        } else if (target->inlined) {
            gv_fail(&note, "%s was also inlined, and those calls are not seen", target->name);
            gv_cure(&note, "give it __attribute__((noinline)) to time them all");
        } else {
            continue;
        }
        if (notes++ < GV_MAX_FAILURES_NOTED && gv_plan_note(plan, &note, error) < 0)
            return -1;
    }
    return 0;
}

static int add_place(struct gv_planner *planner, uint32_t number, Gv__Probe__Place place,
                     struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    struct gv_target *target = plan->targets->list.items[number];
    size_t first = plan->events.count;
    GV_EACH (breakpoint, &target->breakpoints) {
        struct gv_planned planned;
        if (breakpoint->site.place == place &&
            (plan_breakpoint(planner, breakpoint, &planned, error) < 0 ||
             gv_planner_add(planner, planned, error) < 0))
            return -1;
    }
    return plan->events.count > first ? add_type(planner, first, number, error) : 0;
}

/* A thread of the scope tells of each switch to it, before it can hit a probe. */
static int follow_members(struct gv_planner *planner, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    GV_SCOPED(gv_tids_clear) struct gv_tids processes = {0};
    struct gv_planned planned = {
        .attr = gv_abilities_attr(&plan->abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY),
        .name = "the scope's switches",
        .use = GV_USE_SIDE_BAND,
        .reach = GV_REACH_TASKS,
        .mappings_only = true,
    };
    planned.attr.context_switch = 1;
    planned.attr.sample_type |= PERF_SAMPLE_TID;
    plan->targets->by_process = true;
    if (!gv_scope_processes(&plan->scope, &processes))
        return gv_fail_memory(error);
    GV_EACH (pid, &processes.list)
        if (!gv_map_put(&plan->targets->members, (uint64_t)*pid, plan))
            return gv_fail_memory(error);
    return gv_planner_add(planner, planned, error);
}

int gv_planner_add_probes(struct gv_planner *planner, const struct gv_options *options,
                          struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    bool any = false;
    GV_EACH (spec, &options->spans.probes)
        any |= gv_probe_patches_code(spec);
    if (!any)
        return 0;
    if (!plan->abilities.whole_board) {
        *error = plan->abilities.limit;
        return gv_context(error, "--probe");
    }
    plan->targets =
        gv_targets_new(options, planner->system.machine, plan->attrs->kernel_word_size, error);
    if (!plan->targets || try_targets(planner, error) < 0)
        return -1;
    for (size_t i = 0; i < GV_LENGTH(order); i++)
        for (uint32_t number = 0; number < plan->targets->list.count; number++)
            if (add_place(planner, number, order[i], error) < 0)
                return -1;
    return plan->scope.roots.list.count ? follow_members(planner, error) : 0;
}
