#include "tools/import/importer.h"

#include <inttypes.h>

int gv_import_take(struct gv_import *import, const struct gv_import_message *message,
                   struct gv_error *error)
{
    if (message->message &&
        gv_model_take(import->model, message->type, message->message, error) < 0)
        return -1;
    if (import->on_message)
        import->on_message(import->context, message);
    return 0;
}

void gv_import_note_damage(struct gv_model *model, uint64_t offset, struct gv_error *error)
{
    gv_context(error, "at byte %" PRIu64, offset);
    if (!*model->first_damage.cause)
        model->first_damage = *error;
}

void gv_import_damage_gap(struct gv_model *model, uint64_t from, uint64_t to)
{
    Gv__Gap gap = GV__GAP__INIT;
    gap.cpu = -1;
    gap.reason = GV__GAP__REASON__DAMAGED;
    gap.from = GV_MAX(from, model->start_time);
    gap.to = to;
    model->skipped = true;
    /* Only a CPU's number can make that fail. */
    gv_model_take(model, GV_FRAME_GAP, &gap.base, &(struct gv_error){0});
}
