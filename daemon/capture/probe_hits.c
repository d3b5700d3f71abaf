#include "daemon/capture/probe_hits.h"

/* Whether a call that leaves by a jump will come back to a place that is probed. */
static bool returns_to_probe(const struct gv_breakpoint *leaving, const uint64_t *values)
{
    uint64_t caller = values[GV_OPERAND_CALLER] - (values[GV_FIRST_VALUE] - leaving->site.address);
    GV_EACH (other, &leaving->target->breakpoints)
        if (other->site.place == GV__PROBE__PLACE__CALLER && other->site.address == caller)
            return true;
    return false;
}

bool gv_probe_hit(const struct gv_watch *watch, const struct gv_planned *planned,
                  struct gv_sample *sample, struct gv_cursor *rest, struct gv_hit_record *room)
{
    const struct gv_breakpoint *breakpoint = planned->breakpoint;
    const struct gv_targets *targets = watch->plan->targets;
    breakpoint->target->hits++;
    if (targets->by_process && !gv_map_get(&targets->members, (uint64_t)sample->pid))
        return false;

    struct gv_sample_extra read = {.registers = {rest->at, gv_cursor_left(rest) / 8}};
    read = sample->extra ? *sample->extra : read;
    uint64_t *values = room->words + 1;
    size_t count = breakpoint->operands.count;
    uint32_t unread =
        gv_operands_read(&breakpoint->operands, read.registers, read.user_stack, values);
    if (breakpoint->site.place == GV__PROBE__PLACE__STATIC)
        values[count++] = unread;
    if (breakpoint->site.place == GV__PROBE__PLACE__LEAVE && returns_to_probe(breakpoint, values))
        values[GV_OPERAND_FRAME] = 0;
    uint64_t common = sample->raw.size >= sizeof(common) ? gv_load_u64(sample->raw.data)
                                                         : (uint64_t)(uint32_t)sample->tid << 32;
    room->words[0] = (common & ~(uint64_t)UINT16_MAX) | breakpoint->type_id;
    values[count] = 0;
    /* Like perf's own, it comes to a multiple of 8 with the 4 bytes of its size. */
    sample->raw = (struct gv_bytes){(const uint8_t *)room->words, (1 + count) * 8 + 4};
    sample->extra = NULL;
    return true;
}

void gv_probe_scope_switch(struct gv_targets *targets, int32_t pid)
{
    if (targets && pid > 0 && !gv_map_get(&targets->members, (uint64_t)pid))
        gv_map_put(&targets->members, (uint64_t)pid, targets);
}

/* A stranger may be given the id that a member once had. */
void gv_probe_scope_fork(struct gv_targets *targets, const Gv__TaskRecord *fork)
{
    if (targets && fork->pid == fork->tid &&
        !gv_map_get(&targets->members, (uint64_t)fork->parent_pid))
        gv_map_remove(&targets->members, (uint64_t)fork->pid);
}
