#include "tools/analysis/annotation.h"

#include <string.h>

#include "common/memory.h"
#include "common/text.h"
#include "protocol/name_match.h"

struct candidate {
    const struct gv_function *function;
    uint64_t samples;
};

void gv_annotation_clear(struct gv_annotation *annotation)
{
    GV_RELEASE(&annotation->instructions);
    GV_RELEASE(&annotation->lines);
    gv_map_clear(&annotation->by_offset);
    gv_arena_clear(&annotation->arena);
}

/* It may also lack the suffix of a compiler's clone. */
static bool fits(const char *wanted, const struct gv_function *function)
{
    size_t length = strlen(wanted);
    return gv_text_matches(wanted, function->name) ||
           (!strncmp(wanted, function->name, length) && strchr("(.", function->name[length]));
}

static int fail_unknown(const struct gv_profile *profile, const char *name, struct gv_error *error)
{
    struct gv_nearest nearest = {.wanted = name};
    gv_fail_usage(error, "no sample is in a function called %s", name);
    GV_EACH (entry, &profile->entries) {
        struct gv_location *location = entry->stack->frames->location;
        gv_nearest_offer(&nearest, location->function->name);
        gv_symbols_sources(profile->naming->symbols, location);
        for (size_t i = 0; i + 1 < location->source_count; i++)
            if (fits(name, location->sources[i].function))
                return gv_cure(error, "it was inlined into %s; annotate that",
                               location->function->name);
    }
    return nearest.best ? gv_cure(error, "did you mean %s?", nearest.best)
                        : gv_cure(error, "gavial top lists those that have samples of their own");
}

static void choose(struct gv_annotation *annotation, const struct gv_profile *profile,
                   const char *name)
{
    GV_VECTOR(struct candidate) by_id = {0};
    GV_EACH (entry, &profile->entries) {
        const struct gv_function *function = entry->stack->frames->location->function;
        GV_EXTEND(&by_id, (size_t)function->id + 1);
        by_id.items[function->id].function = function;
        by_id.items[function->id].samples += entry->amount.samples;
    }
    bool is_exact = false;
    GV_EACH (one, &by_id)
        is_exact |= one->function && !strcmp(one->function->name, name);
    GV_EACH (one, &by_id) {
        if (!one->function || !one->function->known ||
            !(is_exact ? !strcmp(one->function->name, name) : fits(name, one->function)))
            continue;
        annotation->others += annotation->function != NULL;
        if (one->samples > annotation->samples) {
            annotation->function = one->function;
            annotation->samples = one->samples;
        }
    }
    GV_RELEASE(&by_id);
}

uint64_t gv_annotation_samples(const struct gv_annotation *annotation,
                               const struct gv_listed_instruction *instruction)
{
    const uint64_t *samples = gv_map_get(&annotation->by_offset, instruction->location.offset);
    return samples ? *samples : 0;
}

static int by_place(const void *left, const void *right)
{
    const struct gv_annotated_line *a = left, *b = right;
    return strcmp(a->file, b->file) ?: GV_COMPARE(a->line, b->line);
}

uint64_t gv_annotation_line_samples(const struct gv_annotation *annotation,
                                    const struct gv_source_line *source)
{
    struct gv_annotated_line key = {.file = source->file, .line = source->line};
    const struct gv_annotated_line *found =
        source->file && annotation->lines.count
            ? bsearch(&key, annotation->lines.items, annotation->lines.count, sizeof(key), by_place)
            : NULL;
    return found ? found->samples : 0;
}

static void sum_lines(struct gv_annotation *annotation)
{
    GV_EACH (instruction, &annotation->instructions) {
        const struct gv_source_line *source = instruction->location.sources;
        if (source->file)
            GV_PUSH(&annotation->lines,
                    (struct gv_annotated_line){source->file, source->line,
                                               gv_annotation_samples(annotation, instruction)});
    }
    GV_SORT(&annotation->lines, by_place);
    size_t kept = 0;
    GV_EACH (line, &annotation->lines) {
        if (kept && !by_place(line, &annotation->lines.items[kept - 1]))
            annotation->lines.items[kept - 1].samples += line->samples;
        else
            annotation->lines.items[kept++] = *line;
    }
    annotation->lines.count = kept;
}

static int by_offset(const void *left, const void *right)
{
    const struct gv_location *const *a = left, *const *b = right;
    return GV_COMPARE((*a)->offset, (*b)->offset);
}

int gv_annotation_make(struct gv_annotation *annotation, const struct gv_profile *profile,
                       const char *name, struct gv_error *error)
{
    GV_VECTOR(const struct gv_location *) hit = {0};
    choose(annotation, profile, name);
    if (!annotation->function)
        return fail_unknown(profile, name, error);
    GV_EACH (entry, &profile->entries) {
        const struct gv_location *location = entry->stack->frames->location;
        if (location->function != annotation->function)
            continue;
        uint64_t *samples = gv_map_get(&annotation->by_offset, location->offset);
        if (!samples) {
            samples = gv_arena_zeroed(&annotation->arena, sizeof(*samples));
            gv_map_put(&annotation->by_offset, location->offset, samples);
            GV_PUSH(&hit, location);
        }
        *samples += entry->amount.samples;
    }
    /* Static functions of one file can share a name. */
    GV_SORT(&hit, by_offset);
    int result = 0;
    GV_EACH (location, &hit)
        if (result == 0 &&
            (!annotation->instructions.count ||
             (*location)->offset > GV_LAST(&annotation->instructions).location.offset))
            result = gv_disassemble(profile->naming->symbols, *location, &annotation->by_offset,
                                    &annotation->instructions, error);
    GV_RELEASE(&hit);
    sum_lines(annotation);
    return result;
}
