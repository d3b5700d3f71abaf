#include "tools/model/firings.h"

#include "protocol/message.h"
#include "tools/model/event.h"

#define MAX_FIRINGS 65536

void gv_model_take_firing(struct gv_model *model, const Gv__Firing *message)
{
    if (model->firings.count < MAX_FIRINGS)
        GV_PUSH(&model->firings, gv_message_copy(&message->base, &model->arena));
}

const Gv__Firing *gv_model_cause(const struct gv_model *model)
{
    return model->summary->window ? model->summary->window->cause : NULL;
}

struct gv_task *gv_firing_task(struct gv_model *model, const Gv__Firing *firing)
{
    if (firing->tid <= 0)
        return NULL;
    if (firing->kind == GV__FIRING__KIND__MARKER || firing->marker_owner_case)
        return gv_tasks_find(&model->tasks, firing->tid, firing->time, false);
    return gv_model_raw_task(model, firing->tid, firing->time);
}
