#include "tools/model/model.h"

#include "common/memory.h"
#include "protocol/message.h"
#include "protocol/reading.h"
#include "protocol/side_band.h"
#include "tools/model/firings.h"

/* A made-up capture could otherwise ask for an account of every event, or a total of every counter,
 * on every CPU. */
#define MAX_ACCOUNTS ((size_t)1 << 22)
/* As many as one reading can hold. */
#define MAX_COUNTERS (GV_MAX_PART_WORDS / GV_COUNTER_WORDS)

static void clear_cpu(struct gv_cpu *cpu)
{
    GV_RELEASE(&cpu->descriptions);
    GV_RELEASE(&cpu->accounts);
}

void gv_model_clear(struct gv_model *model)
{
    GV_EACH (cpu, &model->cpus)
        clear_cpu(cpu);
    clear_cpu(&model->board);
    GV_RELEASE(&model->cpus);
    GV_RELEASE(&model->types);
    GV_RELEASE(&model->gaps);
    GV_RELEASE(&model->open_gaps);
    GV_RELEASE(&model->earlier_spans);
    GV_RELEASE(&model->epochs);
    GV_RELEASE(&model->clocks);
    GV_RELEASE(&model->names);
    GV_RELEASE(&model->firings);
    gv_span_rules_free(GV_TAKE(model->span_rules));
    if (model->formats)
        tep_free(GV_TAKE(model->formats));
    gv_tasks_clear(&model->tasks);
    gv_arena_clear(&model->arena);
}

uint32_t gv_model_highest_cpu(const struct gv_model *model)
{
    size_t per_cpu = model->types.count + (model->attrs ? model->attrs->n_counters : 0);
    return (uint32_t)GV_MIN(GV_HIGHEST_CPU, MAX_ACCOUNTS / GV_MAX(per_cpu, 1));
}

int gv_model_check_cpu(const struct gv_model *model, uint32_t cpu, struct gv_error *error)
{
    if (cpu != GV_NO_CPU && cpu > gv_model_highest_cpu(model))
        return gv_fail(error, "CPU %u is over the limit", cpu);
    return 0;
}

static struct gv_cpu *add_cpu(struct gv_model *model, uint32_t number)
{
    if (number == GV_NO_CPU)
        return &model->board;
    GV_EXTEND(&model->cpus, (size_t)number + 1);
    model->cpus.items[number].exists = true;
    return &model->cpus.items[number];
}

static struct gv_cpu *find_cpu(struct gv_model *model, uint32_t number, struct gv_error *error)
{
    return gv_model_check_cpu(model, number, error) < 0 ? NULL : add_cpu(model, number);
}

struct gv_account *gv_model_account(struct gv_model *model, uint32_t cpu, uint32_t type)
{
    struct gv_cpu *owner = add_cpu(model, cpu);
    GV_EXTEND(&owner->accounts, model->types.count);
    return &owner->accounts.items[type];
}

static int take_cpu(struct gv_model *model, const Gv__Cpu *message, uint64_t time,
                    struct gv_error *error)
{
    struct gv_cpu *cpu = find_cpu(model, message->cpu, error);
    if (!cpu)
        return -1;
    /* The state tells again what a reader may know. */
    if (!cpu->descriptions.count || GV_LAST(&cpu->descriptions).time < time)
        GV_PUSH(&cpu->descriptions,
                (struct gv_cpu_description){time, gv_message_copy(&message->base, &model->arena)});
    return 0;
}

/* Without the timer, the first event that samples code stands in for it. */
static void choose_sampler(struct gv_model *model, const Gv__Attrs *attrs)
{
    bool sees_all = !attrs->command_only && !attrs->user_only && !attrs->n_pids && !*attrs->cgroup;
    struct gv_event_type *stand_in = NULL;
    bool has_timer = false;
    GV_EACH (type, &model->types) {
        type->drives_sampling = type->role == GV_ROLE_TIMER;
        has_timer |= type->drives_sampling;
        if (type->role == GV_ROLE_TIMER && sees_all)
            model->timer_period = type->message->period;
        if (!stand_in && type->message->kind == GV__EVENT_TYPE__KIND__SAMPLED)
            stand_in = type;
    }
    if (stand_in && !has_timer)
        stand_in->drives_sampling = true;
}

static void name_syscalls(struct gv_model *model, const char *machine)
{
    struct gv_syscall_names *names = NULL;
    GV_EACH (type, &model->types) {
        if (!type->is_raw_syscall)
            continue;
        if (!names)
            gv_syscall_names_init(names = gv_arena_alloc(&model->arena, sizeof(*names)), machine);
        type->syscall_names = names;
    }
}

int gv_model_open(struct gv_model *model, const Gv__Summary *summary, const Gv__Attrs *attrs,
                  struct gv_error *error)
{
    if (attrs->n_counters > MAX_COUNTERS)
        return gv_fail(error, "it lists more than %zu counters", MAX_COUNTERS);
    model->formats = gv_must_exist(gv_formats_new(attrs->kernel_word_size));
    GV_EXTEND(&model->types, attrs->n_events);
    if (summary->clocks)
        GV_PUSH(&model->clocks, *summary->clocks);
    for (size_t i = 0; i < attrs->n_events; i++) {
        struct gv_event_type *type = &model->types.items[i];
        if (gv_event_type_init(type, (uint32_t)i, attrs->events[i], model->formats, &model->arena,
                               error) < 0)
            return -1;
        if (type->message->kind == GV__EVENT_TYPE__KIND__COUNTERS)
            type->counters = attrs;
        type->kernel_word_size = attrs->kernel_word_size == 4 ? 4 : 8;
    }
    gv_event_types_assign_roles(model->types.items, model->types.count);
    name_syscalls(model, summary->machine);
    choose_sampler(model, attrs);
    for (size_t i = 0; i < summary->n_cpus; i++)
        if (take_cpu(model, summary->cpus[i], summary->start_time, error) < 0)
            return -1;
    model->start_time = model->end_time = summary->start_time;
    model->summary = summary;
    model->attrs = attrs;
    gv_model_open_spans(model);
    return 0;
}

static void take_side_band(struct gv_model *model, const Gv__SideBand *message)
{
    GV_SCOPED(gv_side_records_clear) struct gv_side_records records = {0};
    gv_side_records_add(&records, message);
    gv_side_records_sort(&records);
    GV_EACH (record, &records.list) {
        if (record->task)
            gv_tasks_take_record(&model->tasks, record->task);
        else
            gv_tasks_take_mapping(&model->tasks, record->mapping);
    }
    model->tasks_partial |= message->partial;
}

static int take_gap(struct gv_model *model, const Gv__Gap *message, struct gv_error *error)
{
    /* A gap can be much older than the snapshot that it reaches into. */
    bool cut = model->summary && model->summary->window;
    uint64_t from = GV_MAX(message->from, cut ? model->start_time : 0);
    uint64_t to = message->to ? GV_MAX(message->to, from) : GV_STILL_OPEN;
    if (message->cpu >= 0 && !find_cpu(model, (uint32_t)message->cpu, error))
        return -1;
    GV_EACH (item, &model->open_gaps) {
        struct gv_gap *gap = *item;
        if (gap->cpu != message->cpu || gap->reason != message->reason || gap->from != from)
            continue;
        gap->to = to;
        if (to != GV_STILL_OPEN)
            *item = model->open_gaps.items[--model->open_gaps.count];
        return 0;
    }
    struct gv_gap *gap = gv_arena_alloc(&model->arena, sizeof(*gap));
    *gap = (struct gv_gap){
        .cpu = GV_MAX(message->cpu, -1),
        .reason = message->reason,
        .from = from,
        .to = to,
        .detail = gv_arena_string(&model->arena, message->detail),
        .events =
            gv_arena_copy(&model->arena, message->events, message->n_events * sizeof(*gap->events)),
        .event_count = message->n_events,
        .index = (uint32_t)model->gaps.count,
        .hides_markers = message->hides_markers,
    };
    GV_PUSH(&model->gaps, gap);
    if (to == GV_STILL_OPEN)
        GV_PUSH(&model->open_gaps, gap);
    return 0;
}

bool gv_gap_hides(const struct gv_gap *gap, const struct gv_event_type *type)
{
    for (size_t i = 0; i < gap->event_count; i++)
        if (gap->events[i] == type->index)
            return true;
    return !gap->event_count;
}

bool gv_gap_hides_switches(const struct gv_gap *gap, const struct gv_model *model)
{
    GV_EACH (type, &model->types)
        if ((type->role == GV_ROLE_SWITCH || type->role == GV_ROLE_SWITCH_RECORD) &&
            gv_gap_hides(gap, type))
            return true;
    return !gap->event_count;
}

void gv_model_close_gaps(struct gv_model *model, uint64_t time)
{
    GV_EACH (gap, &model->open_gaps)
        (*gap)->to = GV_MAX(time, (*gap)->from);
    model->open_gaps.count = 0;
}

static int take_ledger(struct gv_model *model, const Gv__Ledger *ledger, struct gv_error *error)
{
    for (size_t i = 0; i < ledger->n_accounts; i++) {
        const Gv__Account *line = ledger->accounts[i];
        if (line->event >= model->types.count)
            return gv_fail(error, "a ledger names event %u, which the capture lacks", line->event);
        if (gv_model_check_cpu(model, line->cpu, error) < 0)
            return -1;
        struct gv_account *account = gv_model_account(model, line->cpu, line->event);
        account->counted = line->counted;
        account->lost = line->lost;
        account->written = line->written;
    }
    model->ledger_due = model->skipped ? model->epochs.count + 1 : 0;
    for (size_t i = 0; i < ledger->n_ring_losses; i++) {
        struct gv_cpu *cpu = find_cpu(model, ledger->ring_losses[i]->cpu, error);
        if (!cpu)
            return -1;
        cpu->ring_lost = ledger->ring_losses[i]->records;
    }
    model->settled = ledger->settled;
    model->lost_derived = ledger->lost_derived;
    if (ledger->cost) {
        model->cost = *ledger->cost;
        model->cost.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&gv__cost__descriptor);
    }
    return 0;
}

static void count_drops_on(struct gv_cpu *cpu)
{
    GV_EACH (account, &cpu->accounts)
        if (account->written > account->delivered)
            account->dropped = account->written - account->delivered;
}

void gv_model_count_drops(struct gv_model *model, size_t epochs)
{
    if (!model->ledger_due || epochs < model->ledger_due - 1)
        return;
    model->ledger_due = 0;
    GV_EACH (cpu, &model->cpus)
        count_drops_on(cpu);
    count_drops_on(&model->board);
}

uint64_t gv_model_event_count(const struct gv_model *model)
{
    uint64_t count = 0;
    GV_EACH (account, &model->board.accounts)
        count += account->delivered;
    GV_EACH (cpu, &model->cpus)
        GV_EACH (account, &cpu->accounts)
            count += account->delivered;
    return count;
}

static void take_earlier_span(struct gv_model *model, const Gv__OpenSpan *span)
{
    if (span->tid <= 0)
        return;
    /* Whoever began a shared span may have gone long before, and be in no record. */
    if (span->shared && !gv_tasks_latest(&model->tasks, span->tid, false)) {
        Gv__TaskRecord record = GV__TASK_RECORD__INIT;
        record.time = span->time;
        record.pid = span->pid;
        record.tid = span->tid;
        record.kind = GV__TASK_RECORD__KIND__FOUND;
        gv_tasks_take_record(&model->tasks, &record);
        record.kind = GV__TASK_RECORD__KIND__EXIT;
        gv_tasks_take_record(&model->tasks, &record);
    }
    const struct gv_task *task = gv_tasks_latest(&model->tasks, span->tid, false);
    if (task && (span->shared ||
                 (task->birth <= span->time && (!task->exit || task->exit > model->start_time))))
        GV_PUSH(&model->earlier_spans,
                (struct gv_earlier_span){.message = gv_message_copy(&span->base, &model->arena),
                                         .task = task});
}

static int take_epoch(struct gv_model *model, const Gv__Epoch *message, struct gv_error *error)
{
    if (message->ledger && take_ledger(model, message->ledger, error) < 0)
        return -1;
    for (size_t i = 0; i < message->n_open_gaps; i++)
        if (take_gap(model, message->open_gaps[i], error) < 0)
            return -1;
    for (size_t i = 0; !model->epochs.count && i < message->n_open_spans; i++)
        take_earlier_span(model, message->open_spans[i]);
    struct gv_epoch epoch = {.time = message->time, .running_count = message->n_running};
    epoch.running = gv_arena_alloc(&model->arena, message->n_running * sizeof(*epoch.running));
    for (size_t i = 0; i < message->n_running; i++)
        epoch.running[i] = (struct gv_running){message->running[i]->cpu, message->running[i]->tid};
    GV_PUSH(&model->epochs, epoch);
    return 0;
}

int gv_model_take(struct gv_model *model, uint8_t type, const ProtobufCMessage *message,
                  struct gv_error *error)
{
    const void *any = message;
    const Gv__Hotplug *hotplug = any;
    switch (type) {
    case GV_FRAME_EPOCH:
        return take_epoch(model, any, error);
    case GV_FRAME_GAP:
        return take_gap(model, any, error);
    case GV_FRAME_HOTPLUG:
        return hotplug->cpu ? take_cpu(model, hotplug->cpu, hotplug->time, error) : 0;
    case GV_FRAME_LEDGER:
        return take_ledger(model, any, error);
    case GV_FRAME_SIDE_BAND:
        take_side_band(model, any);
        break;
    case GV_FRAME_CLOCKS:
        GV_PUSH(&model->clocks, *(const Gv__Clocks *)gv_message_copy(message, &model->arena));
        break;
    case GV_FRAME_NAMES:
        GV_PUSH(&model->names, gv_message_copy(message, &model->arena));
        break;
    case GV_FRAME_FIRING:
        gv_model_take_firing(model, any);
        break;
    case GV_FRAME_END:
        model->end = gv_message_copy(message, &model->arena);
        model->end_time = GV_MAX(model->end_time, model->end->time);
        break;
    default:
        break;
    }
    return 0;
}

const Gv__Cpu *gv_model_cpu_at(const struct gv_model *model, uint32_t cpu, uint64_t time)
{
    const Gv__Cpu *best = NULL;
    if (cpu >= model->cpus.count)
        return NULL;
    GV_EACH (description, &model->cpus.items[cpu].descriptions) {
        if (best && best->online && description->time > time)
            break;
        if (!best || description->cpu->online)
            best = description->cpu;
    }
    return best;
}

const struct gv_event_type *gv_model_type(const struct gv_model *model, const char *name)
{
    GV_EACH (type, &model->types)
        if (!strcmp(type->name, name))
            return type;
    return NULL;
}

const struct gv_event_type *gv_model_role(const struct gv_model *model, enum gv_role role)
{
    GV_EACH (type, &model->types)
        if (type->role == role)
            return type;
    return NULL;
}

bool gv_model_has_switches(const struct gv_model *model)
{
    return gv_model_role(model, GV_ROLE_SWITCH) || gv_model_role(model, GV_ROLE_SWITCH_RECORD);
}
