#include "tools/model/model.h"

#include "protocol/message.h"
#include "protocol/side_band.h"

/* A made-up capture could otherwise ask for an account of every event on every CPU. */
#define MAX_ACCOUNTS ((size_t)1 << 22)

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
    GV_RELEASE(&model->epochs);
    GV_RELEASE(&model->clocks);
    GV_RELEASE(&model->names);
    GV_RELEASE(&model->firings);
    if (model->formats)
        tep_free(GV_TAKE(model->formats));
    gv_tasks_clear(&model->tasks);
    gv_arena_clear(&model->arena);
}

static struct gv_cpu *find_cpu(struct gv_model *model, uint32_t number, struct gv_error *error)
{
    if (number == GV_NO_CPU)
        return &model->board;
    if (number > GV_HIGHEST_CPU || number * model->types.count > MAX_ACCOUNTS) {
        gv_fail(error, "CPU %u is over the limit", number);
        return NULL;
    }
    if (!GV_EXTEND(&model->cpus, (size_t)number + 1)) {
        gv_fail_memory(error);
        return NULL;
    }
    model->cpus.items[number].exists = true;
    return &model->cpus.items[number];
}

static struct gv_account *find_accounts(struct gv_model *model, uint32_t number,
                                        struct gv_error *error)
{
    struct gv_cpu *cpu = find_cpu(model, number, error);
    if (cpu && !GV_EXTEND(&cpu->accounts, model->types.count)) {
        gv_fail_memory(error);
        return NULL;
    }
    return cpu ? cpu->accounts.items : NULL;
}

int gv_model_take_cpu(struct gv_model *model, const Gv__Cpu *message, uint64_t time,
                      struct gv_error *error)
{
    struct gv_cpu *cpu = find_cpu(model, message->cpu, error);
    if (!cpu)
        return -1;
    /* The state tells again what a reader may know. */
    if (cpu->descriptions.count && GV_LAST(&cpu->descriptions).time >= time)
        return 0;
    struct gv_cpu_description description = {time, gv_message_copy(&message->base, &model->arena)};
    return description.cpu && GV_PUSH(&cpu->descriptions, description) ? 0 : gv_fail_memory(error);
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

int gv_model_open(struct gv_model *model, const Gv__Summary *summary, const Gv__Attrs *attrs,
                  struct gv_error *error)
{
    model->formats = gv_formats_new(attrs->kernel_word_size);
    if (!model->formats || !GV_EXTEND(&model->types, attrs->n_events) ||
        (summary->clocks && !GV_PUSH(&model->clocks, *summary->clocks)))
        return gv_fail_memory(error);
    for (size_t i = 0; i < attrs->n_events; i++) {
        struct gv_event_type *type = &model->types.items[i];
        if (gv_event_type_init(type, (uint32_t)i, attrs->events[i], model->formats, &model->arena,
                               error) < 0)
            return -1;
        if (type->message->kind == GV__EVENT_TYPE__KIND__COUNTERS)
            type->counters = attrs;
    }
    choose_sampler(model, attrs);
    for (size_t i = 0; i < summary->n_cpus; i++)
        if (gv_model_take_cpu(model, summary->cpus[i], summary->start_time, error) < 0)
            return -1;
    model->start_time = model->end_time = summary->start_time;
    model->summary = summary;
    model->attrs = attrs;
    return 0;
}

int gv_model_take_side_band(struct gv_model *model, const Gv__SideBand *message,
                            struct gv_error *error)
{
    GV_SCOPED(gv_side_records_clear) struct gv_side_records records = {0};
    if (!gv_side_records_add(&records, message))
        return gv_fail_memory(error);
    gv_side_records_sort(&records);
    GV_EACH (record, &records.list) {
        if (record->task)
            gv_tasks_take_record(&model->tasks, record->task);
        else
            gv_tasks_take_mapping(&model->tasks, record->mapping);
    }
    model->tasks_partial |= message->partial;
    return model->tasks.failed ? gv_fail_memory(error) : 0;
}

int gv_model_take_names(struct gv_model *model, const Gv__Names *message, struct gv_error *error)
{
    const Gv__Names *copy = gv_message_copy(&message->base, &model->arena);
    return copy && GV_PUSH(&model->names, copy) ? 0 : gv_fail_memory(error);
}

int gv_model_take_gap(struct gv_model *model, const Gv__Gap *message, struct gv_error *error)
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
    const char *detail = *message->detail ? gv_arena_string(&model->arena, message->detail) : "";
    if (!gap || !detail)
        return gv_fail_memory(error);
    *gap = (struct gv_gap){GV_MAX(message->cpu, -1), message->reason, from, to, detail};
    gap->event_count = message->n_events;
    if (gap->event_count &&
        !(gap->events = gv_arena_copy(&model->arena, message->events,
                                      message->n_events * sizeof(*gap->events))))
        return gv_fail_memory(error);
    if (!GV_PUSH(&model->gaps, gap) || (to == GV_STILL_OPEN && !GV_PUSH(&model->open_gaps, gap)))
        return gv_fail_memory(error);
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

int gv_model_take_ledger(struct gv_model *model, const Gv__Ledger *ledger, bool after_skip,
                         struct gv_error *error)
{
    for (size_t i = 0; i < ledger->n_accounts; i++) {
        const Gv__Account *line = ledger->accounts[i];
        if (line->event >= model->types.count)
            return gv_fail(error, "a ledger names event %u, which the capture lacks", line->event);
        struct gv_account *account = find_accounts(model, line->cpu, error);
        if (!account)
            return -1;
        account += line->event;
        account->counted = line->counted;
        account->lost = line->lost;
        if (after_skip && line->written > account->delivered)
            account->dropped = line->written - account->delivered;
    }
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

int gv_model_take_epoch(struct gv_model *model, const Gv__Epoch *message, uint64_t offset,
                        struct gv_error *error)
{
    struct gv_epoch epoch = {message->time, offset, message->n_running};
    epoch.running = gv_arena_alloc(&model->arena, message->n_running * sizeof(*epoch.running));
    if (!epoch.running || !GV_PUSH(&model->epochs, epoch))
        return gv_fail_memory(error);
    for (size_t i = 0; i < message->n_running; i++)
        epoch.running[i] = (struct gv_running){message->running[i]->cpu, message->running[i]->tid};
    for (size_t i = 0; i < message->n_open_gaps; i++)
        if (gv_model_take_gap(model, message->open_gaps[i], error) < 0)
            return -1;
    return 0;
}

int gv_model_count(struct gv_model *model, const struct gv_sample *samples, size_t count,
                   struct gv_error *error)
{
    struct gv_account *accounts = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!accounts || samples[i].cpu != samples[i - 1].cpu)
            accounts = find_accounts(model, samples[i].cpu, error);
        if (!accounts)
            return -1;
        accounts[samples[i].event].delivered++;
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

bool gv_model_has_switches(const struct gv_model *model)
{
    GV_EACH (type, &model->types)
        if (type->role == GV_ROLE_SWITCH || type->role == GV_ROLE_SWITCH_RECORD)
            return true;
    return false;
}
