/* Which of a capture's events make spans: by the options that it was recorded with, and by more. */
#include "common/memory.h"
#include "protocol/message.h"
#include "protocol/name_match.h"
#include "protocol/options.h"
#include "tools/model/model.h"

void gv_model_open_spans(struct gv_model *model)
{
    GV_SCOPED(gv_span_options_clear) struct gv_span_options own = {0};
    struct gv_error ignored; /* a part that was exported may lack the events */
    model->span_rules = gv_must_exist(gv_span_rules_new(model->attrs, model->summary->machine));
    gv_span_options_of(&own, model->summary->options, model->summary->n_options);
    GV_EACH (probe, &own.probes)
        gv_span_rules_add_probe(model->span_rules, probe, &ignored);
    GV_EACH (pair, &own.pairs)
        gv_span_rules_add_pair(model->span_rules, pair, &ignored);
    model->has_probes = gv_span_options_any(&own);
    GV_EACH (type, &model->types)
        model->has_probes |= type->message->probe != NULL;
}

static bool was_probed(const struct gv_model *model, const struct gv_probe_spec *spec)
{
    GV_EACH (type, &model->types)
        if (type->message->probe &&
            (spec->kind == GV_PROBE_USDT
                 ? gv_pair_event_matches(spec->name, type->name)
                 : gv_text_matches(spec->name, type->message->probe->function)))
            return true;
    return false;
}

static void add_option(struct gv_model *model, Gv__Summary *summary, char *name, const char *value)
{
    Gv__Option *option = GV_MESSAGE_ADD(summary, options, &gv__option__descriptor, &model->arena);
    option->name = name;
    gv_message_set_text(&option->value, value, &model->arena);
}

int gv_model_add_spans(struct gv_model *model, const struct gv_span_options *spans,
                       struct gv_error *error)
{
    if (!gv_span_options_any(spans))
        return 0;
    GV_EACH (probe, &spans->probes) {
        if (gv_probe_patches_code(probe) && !was_probed(model, probe)) {
            gv_fail_usage(error, "--probe %s is for a board, and this is a file", probe->text);
            return gv_cure(error, "record with that option");
        }
    }
    if (gv_span_rules_add(model->span_rules, spans, error) < 0)
        return -1;
    Gv__Summary *summary = gv_arena_copy(&model->arena, model->summary, sizeof(*summary));
    summary->n_options = 0;
    summary->options = NULL;
    for (size_t i = 0; i < model->summary->n_options; i++)
        add_option(model, summary, model->summary->options[i]->name,
                   model->summary->options[i]->value);
    GV_EACH (probe, &spans->probes)
        add_option(model, summary, "probe", probe->text);
    GV_EACH (pair, &spans->pairs)
        add_option(model, summary, "pair", pair->text);
    model->summary = summary;
    model->has_probes = true;
    return 0;
}
