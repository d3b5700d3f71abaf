/* Gives events their stacks, by name: it tells the symbols library what the model knows. */
#pragma once

#include "common/args.h"
#include "tools/model/event.h"
#include "tools/symbols/symbols.h"

/* All zeroes, or filled by its options, until it is bound. It must then stay where it is. */
struct gv_naming {
    struct gv_places places;
    struct gv_symbols *symbols;

    const struct gv_model *model;
    GV_VECTOR(struct gv_naming_process) processes; /* by index: what has been passed on */
    GV_VECTOR(uint64_t) register_masks;            /* by event type */
    size_t names_seen;
    GV_VECTOR(uint64_t) words;
};

void gv_naming_clear(struct gv_naming *naming);
/* --sysroot, --debug-dir, --vmlinux and --trust-paths. */
struct gv_option_group gv_naming_group(struct gv_naming *naming);

/* Gives a naming that is not bound the same places to look in. Their strings stay borrowed. */
void gv_naming_borrow(struct gv_naming *naming, const struct gv_places *places);

/* The model must have its opening, and outlive the naming. See gv_places_check too. */
int gv_naming_bind(struct gv_naming *naming, const struct gv_model *model, struct gv_error *error);

/* Whether such events have an address or a stack. */
static inline bool gv_event_type_has_addresses(const struct gv_event_type *type)
{
    return type->message->parts & (GV_PART_IP | GV_PART_STACK | GV_PART_USER_STACK);
}

static inline bool gv_event_type_has_stacks(const struct gv_event_type *type)
{
    return type->message->parts & (GV_PART_STACK | GV_PART_USER_STACK);
}

/*
 * For an event that has addresses, taken in any order. The stack lasts as long as the naming; the
 * chain, which is the same before it is named, until the next call.
 */
const struct gv_stack *gv_naming_stack(struct gv_naming *naming, const struct gv_event *event);
struct gv_chain gv_naming_chain(struct gv_naming *naming, const struct gv_event *event);

/* The name of the variable at an address of a task's process, or NULL. */
const char *gv_naming_variable(struct gv_naming *naming, const struct gv_task *task, uint64_t time,
                               uint64_t address);

/* Names can follow their samples, so call this before showing stacks. */
void gv_naming_settle(struct gv_naming *naming);

struct gv_file_identity gv_mapping_identity(const struct gv_mapping *mapping);
