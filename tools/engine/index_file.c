/*
 * An index as bytes: a series of lists, each a 64-bit count and then its structures; and the
 * records. Only the build that wrote them reads them, but they come from a disk, so every number
 * that is used as an index is checked.
 */
#include "tools/engine/index.h"

#include "tools/engine/lists.h"

struct saved_account {
    uint32_t cpu;
    uint32_t type;
    uint64_t delivered;
    uint64_t dropped;
};

/* What the model learns from samples. */
struct learnt {
    GV_VECTOR(struct gv_inference) inferences;
    GV_VECTOR(uint64_t) last_switches; /* by task */
    GV_VECTOR(struct saved_account) accounts;
    GV_VECTOR(uint32_t) encodings; /* of prev_state, by type */
};

static void learnt_clear(struct learnt *learnt)
{
    GV_RELEASE(&learnt->inferences);
    GV_RELEASE(&learnt->last_switches);
    GV_RELEASE(&learnt->accounts);
    GV_RELEASE(&learnt->encodings);
}

static void save_accounts(struct learnt *learnt, const struct gv_cpu *cpu, uint32_t number)
{
    for (uint32_t type = 0; type < cpu->accounts.count; type++) {
        const struct gv_account *account = &cpu->accounts.items[type];
        if (account->delivered || account->dropped)
            GV_PUSH(&learnt->accounts,
                    (struct saved_account){number, type, account->delivered, account->dropped});
    }
}

void gv_index_write(const struct gv_index *index, const struct gv_model *model,
                    struct gv_buffer *out)
{
    GV_SCOPED(learnt_clear) struct learnt learnt = {0};
    GV_EACH (task, &model->tasks.all)
        GV_PUSH(&learnt.last_switches, (*task)->last_switch);
    for (uint32_t cpu = 0; cpu < model->cpus.count; cpu++)
        save_accounts(&learnt, &model->cpus.items[cpu], cpu);
    save_accounts(&learnt, &model->board, GV_NO_CPU);
    GV_EACH (type, &model->types)
        GV_PUSH(&learnt.encodings, type->sched.encoding);
    GV_PUT_LIST(out, &model->tasks.inferences);
    GV_PUT_LIST(out, &learnt.last_switches);
    GV_PUT_LIST(out, &learnt.accounts);
    GV_PUT_LIST(out, &learnt.encodings);
    GV_PUT_LIST(out, &index->checkpoints);
    GV_PUT_LIST(out, &index->epochs);
    GV_PUT_LIST(out, &index->lanes);
    gv_buffer_append(out, index->records.data, index->records.size);
}

/* How large the model's tables are once it has learnt. */
struct bounds {
    size_t tasks;
    size_t cpus;
};

static bool learnt_fits(const struct learnt *learnt, const struct gv_model *model,
                        struct bounds *bounds)
{
    *bounds = (struct bounds){model->tasks.all.count, model->cpus.count};
    GV_EACH (inference, &learnt->inferences) {
        bool adds_task =
            inference->kind == GV_INFERRED_TASK || inference->kind == GV_INFERRED_REUSE;
        if ((unsigned)inference->kind >= GV_INFERENCE_KINDS ||
            (!adds_task && inference->task >= bounds->tasks) ||
            (inference->kind == GV_INFERRED_INNER && (uint32_t)inference->id >= bounds->tasks))
            return false;
        bounds->tasks += adds_task;
    }
    GV_EACH (account, &learnt->accounts) {
        if (account->type >= model->types.count ||
            gv_model_check_cpu(model, account->cpu, &(struct gv_error){0}) < 0)
            return false;
        bounds->cpus = GV_MAX(bounds->cpus, (size_t)(uint32_t)(account->cpu + 1));
    }
    if (learnt->last_switches.count != bounds->tasks ||
        learnt->encodings.count != model->types.count)
        return false;
    /* Only an encoding that the capture does not state is learnt. */
    GV_EACH (type, &model->types) {
        uint32_t encoding = learnt->encodings.items[type->index];
        if (type->sched.encoding ? encoding != type->sched.encoding
                                 : encoding > GV__STATE_ENCODING__STATE_SHIFTED)
            return false;
    }
    return true;
}

static bool checkpoints_fit(const struct gv_index *index, const struct gv_model *model,
                            struct bounds bounds)
{
    if (!index->checkpoints.count || index->checkpoints.items->latest ||
        index->checkpoints.items->epoch || index->epochs.count != model->epochs.count)
        return false;
    struct gv_checkpoint next = {
        .latest = UINT64_MAX, .first_lane = index->lanes.count, .threads = index->records.size};
    for (size_t i = index->checkpoints.count; i--; next = index->checkpoints.items[i]) {
        const struct gv_checkpoint *place = &index->checkpoints.items[i];
        if ((i && place->epoch >= index->epochs.count) || place->latest > next.latest ||
            place->first_lane > next.first_lane ||
            next.first_lane - place->first_lane > bounds.cpus + 1 ||
            place->threads > place->crossings || place->crossings > next.threads ||
            (place->first_lane < next.first_lane && index->lanes.items[place->first_lane].since))
            return false;
    }
    return true;
}

static bool lanes_fit(const struct gv_index *index, struct bounds bounds)
{
    GV_EACH (lane, &index->lanes)
        if (lane->running > bounds.tasks || lane->task > bounds.tasks)
            return false;
    return true;
}

static void teach(struct gv_model *model, const struct learnt *learnt)
{
    GV_EACH (inference, &learnt->inferences)
        gv_tasks_infer(&model->tasks, inference);
    for (size_t i = 0; i < learnt->last_switches.count; i++)
        model->tasks.all.items[i]->last_switch = learnt->last_switches.items[i];
    GV_EACH (saved, &learnt->accounts) {
        struct gv_account *account = gv_model_account(model, saved->cpu, saved->type);
        account->delivered = saved->delivered;
        account->dropped = saved->dropped;
    }
    for (size_t i = 0; i < learnt->encodings.count; i++)
        model->types.items[i].sched.encoding = learnt->encodings.items[i];
}

bool gv_index_read(struct gv_index *index, struct gv_model *model, struct gv_bytes bytes)
{
    GV_SCOPED(learnt_clear) struct learnt learnt = {0};
    struct gv_cursor cursor = gv_cursor_over(bytes.data, bytes.size);
    GV_TAKE_LIST(&cursor, &learnt.inferences);
    GV_TAKE_LIST(&cursor, &learnt.last_switches);
    GV_TAKE_LIST(&cursor, &learnt.accounts);
    GV_TAKE_LIST(&cursor, &learnt.encodings);
    GV_TAKE_LIST(&cursor, &index->checkpoints);
    GV_TAKE_LIST(&cursor, &index->epochs);
    GV_TAKE_LIST(&cursor, &index->lanes);
    gv_buffer_append(&index->records, cursor.at, gv_cursor_left(&cursor));
    struct bounds bounds;
    if (cursor.failed || !learnt_fits(&learnt, model, &bounds) ||
        !checkpoints_fit(index, model, bounds) || !lanes_fit(index, bounds)) {
        gv_index_clear(index);
        return false;
    }
    teach(model, &learnt);
    return index->complete = true;
}
