/*
 * Unwinding 32-bit ARM without tables. gcc gives C code no .ARM.exidx entries unless it is asked
 * to, so most of a stripped library has none; and those there are hold only at calls, where a
 * sample falls anywhere. So we follow the code forward, along any path that returns, and note
 * what it does to the stack on the way. Every path out of a function undoes the same frame.
 *
 * A call leaves the link register unknown. That is also what stops a path that runs past a call
 * to abort() into the next function: it has nowhere to return to.
 *
 * Where no path returns, as in a thread's endless loop or behind a computed jump, we look back for
 * the function's prologue and run that. Either rule is believed only if it leads to a call.
 */
#include "common/cursor.h"
#include "common/memory.h"
#include "tools/symbols/arm_decode.h"
#include "tools/symbols/rule.h"

enum {
    MOST_INSTRUCTIONS = 4096,
    MOST_BRANCHES = 128,
    MOST_SLOTS = 12,
    LONGEST_PROLOGUE = 48,
    LONGEST_FUNCTION = 32768,
    /* The stack pointer, the link register, and the frame pointers of Thumb and ARM. */
    TRACKED = 1 << GV_ARM_SP | 1 << GV_ARM_LR | 1 << 7 | 1 << 11,
};

/* A value in terms of the registers and the stack at the start of the search. */
struct value {
    uint8_t kind;
    uint8_t base;
    uint32_t offset;
};

struct path {
    uint32_t address;
    unsigned conditional; /* instructions left in an IT block */
    bool exit_selected;
    bool link_restored;
    struct value registers[16];
    unsigned slot_count;
    struct slot {
        struct value place;
        struct value content;
    } slots[MOST_SLOTS]; /* what the path itself has stored */
};

struct search {
    const struct gv_elf *file;
    bool thumb;
    struct gv_rule_draft *draft;
    uint32_t seen[2 * MOST_INSTRUCTIONS];
    size_t seen_count;
    struct path waiting[MOST_BRANCHES];
    size_t waiting_count;
};

enum outcome {
    GOES_ON,
    ENDS,
    RETURNS,
};

static bool first_visit(struct search *search, uint32_t address)
{
    size_t at = address / 2 % GV_LENGTH(search->seen);
    while (search->seen[at] && search->seen[at] != address)
        at = (at + 1) % GV_LENGTH(search->seen);
    if (search->seen[at] || search->seen_count == MOST_INSTRUCTIONS)
        return false;
    search->seen[at] = address;
    search->seen_count++;
    return true;
}

static struct value plus(struct value value, int32_t amount)
{
    if (value.kind != GV_STEP_VALUE)
        return amount ? (struct value){0} : value;
    value.offset += (uint32_t)amount;
    return value;
}

static struct slot *find_slot(struct path *path, struct value place)
{
    for (struct slot *slot = path->slots; slot < path->slots + path->slot_count; slot++)
        if (slot->place.base == place.base && slot->place.offset == place.offset)
            return slot;
    return NULL;
}

static void store(struct path *path, struct value place, struct value content)
{
    struct slot *slot = find_slot(path, place);
    if (!slot && path->slot_count < MOST_SLOTS)
        slot = &path->slots[path->slot_count++];
    if (slot && place.kind == GV_STEP_VALUE)
        *slot = (struct slot){place, content};
}

static struct value load(struct path *path, struct value place)
{
    if (place.kind != GV_STEP_VALUE)
        return (struct value){0};
    const struct slot *slot = find_slot(path, place);
    return slot ? slot->content : (struct value){GV_STEP_LOAD, place.base, place.offset};
}

static void transfer(struct path *path, const struct gv_arm_instruction *instruction)
{
    struct value place = plus(path->registers[GV_ARM_SP], instruction->amount);
    for (unsigned i = 0; i < 16; i++) {
        if (!(instruction->registers >> i & 1))
            continue;
        if (instruction->action == GV_ARM_STORE && (TRACKED >> i & 1))
            store(path, place, path->registers[i]);
        else if (instruction->action == GV_ARM_LOAD && ((TRACKED >> i & 1) || i == GV_ARM_PC))
            path->registers[i] = load(path, place);
        place = plus(place, 4);
    }
    path->registers[GV_ARM_SP] = plus(path->registers[GV_ARM_SP], instruction->writeback);
}

static struct gv_step step_for(struct value value)
{
    return (struct gv_step){value.kind, .base = value.base, .offset = (int32_t)value.offset};
}

static enum outcome leave(struct search *search, const struct path *path, unsigned through)
{
    const struct value *registers = path->registers;
    if (!registers[through].kind || registers[GV_ARM_SP].kind != GV_STEP_VALUE)
        return ENDS;
    struct gv_rule_draft *draft = search->draft;
    draft->rule.cfa = step_for(registers[GV_ARM_SP]);
    draft->rule.return_register = GV_ARM_PC;
    draft->rule.guess = true;
    gv_rule_add(draft, GV_ARM_PC, step_for(registers[through]));
    gv_rule_add(draft, 7, step_for(registers[7]));
    gv_rule_add(draft, 11, step_for(registers[11]));
    return RETURNS;
}

/* A jump through a register is a switch, unless the frame is gone or this is a linker's stub. */
static enum outcome jump(struct search *search, const struct path *path, unsigned source)
{
    bool leaves = source == GV_ARM_LR || source == 12 || source == GV_ARM_PC || path->link_restored;
    return leaves ? leave(search, path, GV_ARM_LR) : ENDS;
}

static void set_aside(struct search *search, const struct path *path, uint32_t address)
{
    if (search->waiting_count == MOST_BRANCHES)
        return;
    struct path *waiting = &search->waiting[search->waiting_count++];
    *waiting = *path;
    waiting->address = address;
    waiting->conditional = 0;
}

/* Conditional instructions other than branches are taken to run: that path is as good as any. */
static enum outcome run(struct search *search, struct path *path, struct gv_arm_instruction next)
{
    uint32_t address = path->address;
    bool conditional = next.conditional || path->conditional;
    path->conditional -= path->conditional > 0;
    path->address += next.size;
    switch (next.action) {
    case GV_ARM_NOTHING:
        break;
    case GV_ARM_DEAD_END:
        return conditional ? GOES_ON : ENDS;
    case GV_ARM_ADD:
        if (TRACKED >> next.target & 1)
            path->registers[next.target] = plus(path->registers[next.source], next.amount);
        break;
    case GV_ARM_CLOBBER:
        path->registers[next.target] = (struct value){0};
        break;
    case GV_ARM_STORE:
    case GV_ARM_LOAD:
        transfer(path, &next);
        if (next.action == GV_ARM_LOAD && (next.registers >> GV_ARM_PC & 1))
            return leave(search, path, GV_ARM_PC);
        if (next.action == GV_ARM_LOAD && (next.registers >> GV_ARM_LR & 1))
            path->link_restored |= next.writeback > 0;
        break;
    case GV_ARM_BRANCH:
        if (conditional)
            set_aside(search, path, address + (uint32_t)next.amount);
        else
            path->address = address + (uint32_t)next.amount;
        break;
    case GV_ARM_JUMP: {
        enum outcome outcome = jump(search, path, next.source);
        return conditional && outcome != RETURNS ? GOES_ON : outcome;
    }
    case GV_ARM_CALL:
        path->registers[GV_ARM_LR] = (struct value){0};
        path->link_restored = false;
        break;
    case GV_ARM_IF_THEN:
        path->conditional = (unsigned)next.amount;
        break;
    case GV_ARM_SELECT_EXIT:
        path->exit_selected = true;
        return GOES_ON;
    case GV_ARM_SYSTEM_CALL:
        /* clone() ends a thread with exit when the thread's function returns. */
        search->draft->rule.outermost = path->exit_selected;
        return path->exit_selected ? RETURNS : GOES_ON;
    }
    path->exit_selected = false;
    return GOES_ON;
}

static struct gv_arm_instruction decode(const struct search *search, uint32_t address)
{
    return gv_arm_decode(gv_elf_bytes_at(search->file, address), search->thumb);
}

static struct search *begin(const struct gv_elf *file, uint32_t address, bool link_known,
                            struct gv_rule_draft *draft)
{
    struct search *search = GV_NEW(struct search);
    search->file = file;
    search->thumb = address & 1;
    search->draft = draft;
    struct path path = {0};
    for (uint8_t i = 0; i < 16; i++)
        if ((TRACKED >> i & 1) && (i != GV_ARM_LR || link_known))
            path.registers[i] = (struct value){GV_STEP_VALUE, i};
    set_aside(search, &path, address & ~1U);
    return search;
}

bool gv_rule_from_arm_return(const struct gv_elf *file, uint32_t address, bool interrupted,
                             struct gv_rule_draft *draft)
{
    GV_AUTO(free) struct search *search = begin(file, address, interrupted, draft);
    while (search->waiting_count > 0) {
        struct path path = search->waiting[--search->waiting_count];
        enum outcome outcome = GOES_ON;
        while (outcome == GOES_ON && first_visit(search, path.address))
            outcome = run(search, &path, decode(search, path.address));
        if (outcome == RETURNS)
            return true;
    }
    return false;
}

static bool grows_stack(struct gv_arm_instruction next)
{
    return next.action == GV_ARM_STORE ? next.writeback < 0
                                       : next.action == GV_ARM_ADD && next.target == GV_ARM_SP &&
                                             next.source == GV_ARM_SP && next.amount < 0;
}

uint32_t gv_arm_prologue_before(const struct gv_elf *file, uint32_t address)
{
    bool thumb = address & 1;
    uint32_t step = thumb ? 2 : 4, start = address & ~1U;
    for (uint32_t back = step; back < LONGEST_FUNCTION && back < start; back += step) {
        uint32_t at = start - back;
        struct gv_arm_instruction push = gv_arm_decode(gv_elf_bytes_at(file, at), thumb);
        if (!grows_stack(push) || !(push.registers >> GV_ARM_LR & 1))
            continue;
        /* Variable arguments, and registers saved in pairs, come before the link register. */
        for (uint32_t size = step, i = 0; size <= 4 && i < 8; i++) {
            push = gv_arm_decode(gv_elf_bytes_at(file, at - size), thumb);
            bool belongs = push.size == size && grows_stack(push);
            at -= belongs ? size : 0;
            size = belongs ? step : size + step;
        }
        return at | thumb;
    }
    return 0;
}

bool gv_rule_from_arm_prologue(const struct gv_elf *file, uint32_t prologue, uint32_t address,
                               struct gv_rule_draft *draft)
{
    GV_AUTO(free) struct search *search = begin(file, prologue, true, draft);
    struct path path = search->waiting[0];
    for (int i = 0; i < LONGEST_PROLOGUE && path.address < (address & ~1U); i++) {
        struct gv_arm_instruction next = decode(search, path.address);
        struct path after = path;
        if (next.action == GV_ARM_CALL || run(search, &after, next) != GOES_ON ||
            after.registers[GV_ARM_SP].kind != GV_STEP_VALUE ||
            (int32_t)(after.registers[GV_ARM_SP].offset - path.registers[GV_ARM_SP].offset) > 0)
            break;
        path = after;
    }

    /* Turn it round: the stack pointer at the entry is the CFA. */
    draft->rule = (struct gv_rule){
        .cfa = {GV_STEP_VALUE, .base = GV_ARM_SP,
                .offset = (int32_t)-path.registers[GV_ARM_SP].offset},
        .return_register = GV_ARM_LR,
        .guess = true,
    };
    unsigned saved = 1 << GV_ARM_SP;
    for (const struct slot *slot = path.slots; slot < path.slots + path.slot_count; slot++) {
        struct value content = slot->content;
        if (content.kind != GV_STEP_VALUE || content.offset || (saved >> content.base & 1))
            continue;
        saved |= 1U << content.base;
        gv_rule_add(draft, content.base,
                    step_for((struct value){GV_STEP_LOAD, GV_CFA, slot->place.offset}));
    }
    return saved >> GV_ARM_LR & 1;
}

bool gv_arm_follows_call(const struct gv_elf *file, uint32_t address)
{
    bool thumb = address & 1;
    for (uint32_t size = 4; size >= (thumb ? 2 : 4); size -= 2) {
        struct gv_arm_instruction before =
            gv_arm_decode(gv_elf_bytes_at(file, (address & ~1U) - size), thumb);
        if (before.action == GV_ARM_CALL && before.size == size)
            return true;
    }
    return false;
}

/* Nearly every ARM instruction has the condition "always", or is NEON, which has none. */
bool gv_arm_looks_like_thumb(const struct gv_elf *file, uint32_t address)
{
    int arm_words = 0;
    for (uint32_t at = address - 32; at != address + 32; at += 4) {
        struct gv_bytes code = gv_elf_bytes_at(file, at);
        arm_words += code.size >= 4 && code.data[3] >= 0xe0 && code.data[3] <= 0xf5 &&
                     code.data[3] != 0xf0 && code.data[3] != 0xf1;
    }
    return address % 4 != 0 || arm_words < 8;
}
