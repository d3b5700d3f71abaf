#include "daemon/probes/sites.h"

#include "common/cursor.h"
#include "daemon/probes/code.h"

#define LONGEST_FUNCTION (4 * GV_MIB)
#define LONGEST_UNKNOWN (16 * GV_KIB) /* of code whose end no table tells */
#define PIECE (64 * GV_KIB)
#define MOST_SEARCHED (512 * GV_MIB)

enum {
    MOST_PARTS = 12,
    MOST_CALLERS = 32,
    MOST_SITES = 256,
};

struct search {
    struct gv_program *program;
    gv_site_list *sites;
    bool failed;
    uint64_t entry;

    /* The function, and the code that it jumps to. A part has no end until it has been read. */
    struct gv_range parts[MOST_PARTS];
    size_t part_count;
    bool leaves;

    /* The function and those that end in a jump to it; and where their callers go on. */
    uint64_t callees[MOST_PARTS];
    size_t callee_count;
    uint64_t returns[MOST_CALLERS];
    size_t return_count;
};

static void add_site(struct search *search, struct gv_site site)
{
    GV_EACH (known, search->sites)
        if (known->address == site.address && known->place == site.place)
            return;
    search->failed |= search->sites->count == MOST_SITES || !GV_PUSH(search->sites, site);
}

/* Notes the code that a jump leads to. Returns false if its returns cannot be probed. */
static bool follow(struct search *search, uint64_t target)
{
    for (size_t i = 0; i < search->part_count; i++)
        if (search->parts[i].start == target ||
            (search->parts[i].start < target && target < search->parts[i].end))
            return true;
    if (search->part_count == MOST_PARTS || !gv_is_instruction(search->program, target))
        return false;
    const struct gv_known_function *known = gv_program_function_at(search->program, target);
    search->parts[search->part_count++] =
        known ? (struct gv_range){known->start, known->start + known->size}
              : (struct gv_range){target};
    return true;
}

/* Code whose size is not known ends where nothing leads past a jump or a return. */
static uint64_t find_end(const struct gv_code *code, uint64_t start, uint64_t limit)
{
    uint64_t at = start;
    for (uint64_t reach = start; at < limit;) {
        struct gv_instruction instruction = gv_code_decode(code, at);
        if (instruction.flow == GV_FLOW_INVALID)
            break;
        at += instruction.size;
        if (instruction.flow == GV_FLOW_JUMP && instruction.conditional &&
            instruction.target < limit)
            reach = GV_MAX(reach, instruction.target);
        if (instruction.flow >= GV_FLOW_JUMP && !instruction.conditional && reach < at)
            break;
    }
    return at;
}

/* Adds the site that an instruction needs, if any. */
static void take_instruction(struct search *search, size_t part, uint64_t address,
                             struct gv_instruction instruction, bool after_add)
{
    const struct gv_range *own = &search->parts[part];
    struct gv_site site = {.address = address, .popped = instruction.popped};
    bool jumps = instruction.flow == GV_FLOW_JUMP;
    if (instruction.flow < GV_FLOW_JUMP ||
        (instruction.flow == GV_FLOW_INDIRECT_JUMP && after_add) ||
        (jumps && instruction.target != search->entry && own->start <= instruction.target &&
         instruction.target < own->end))
        return;
    /* x86 code was decoded in step from a sure start. On ARM this word may be a constant. */
    if (search->program->machine != EM_X86_64 && !gv_is_instruction(search->program, address))
        return;
    if (instruction.flow == GV_FLOW_RETURN)
        site.place = part ? GV__PROBE__PLACE__TAIL_RETURN : GV__PROBE__PLACE__RETURN;
    else if (jumps && instruction.target == search->entry)
        site.place = GV__PROBE__PLACE__REPEAT;
    else if (jumps && follow(search, instruction.target))
        return;
    else
        site.place = GV__PROBE__PLACE__LEAVE;
    search->leaves |= site.place == GV__PROBE__PLACE__LEAVE;
    /* A probe on a conditional jump of x86 or arm64 is hit whether it is taken or not. */
    if (site.place != GV__PROBE__PLACE__LEAVE || !instruction.conditional ||
        search->program->machine == EM_ARM)
        add_site(search, site);
}

/* Returns false if the part is not made of instructions. Its sites up to there are kept. */
static bool read_part(struct search *search, size_t part)
{
    GV_SCOPED(gv_code_clear) struct gv_code code = {.program = search->program};
    struct gv_range *range = &search->parts[part];
    uint64_t limit = range->end
                         ?: GV_MIN(gv_program_unknown_at(search->program, range->start).end,
                                   range->start + LONGEST_UNKNOWN);
    if (limit - range->start > LONGEST_FUNCTION ||
        !gv_code_read(&code, range->start, range->start, limit))
        return false;
    range->end = range->end ?: find_end(&code, range->start, limit);
    struct gv_instruction instruction = {0};
    for (uint64_t at = range->start; at < range->end && !search->failed; at += instruction.size) {
        bool after_add = instruction.adds;
        instruction = gv_code_decode(&code, at);
        if (instruction.flow == GV_FLOW_INVALID && search->program->machine == EM_X86_64)
            return false;
        take_instruction(search, part, at, instruction, after_add);
    }
    return true;
}

static bool has(const uint64_t *addresses, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++)
        if (addresses[i] == address)
            return true;
    return false;
}

/* Most bytes of x86 code begin no call or jump. */
static bool may_branch(const struct gv_code *code, uint64_t address)
{
    uint8_t byte = code->bytes.data[address - code->start];
    return code->program->machine != EM_X86_64 || byte == 0xe8 || byte == 0xe9 || byte == 0xeb ||
           byte == 0x0f || byte >> 4 == 7;
}

typedef void branch_taker(struct search *search, uint64_t address, struct gv_instruction branch);

/* Gives `take` each call or jump of the whole file that leads to one of `targets`. */
static void find_branches(struct search *search, const uint64_t *targets, size_t count,
                          branch_taker *take)
{
    struct gv_program *program = search->program;
    GV_SCOPED(gv_code_clear) struct gv_code code = {.program = program};
    uint64_t step = program->machine == EM_X86_64 ? 1 : 4;
    GV_EACH (range, &program->code) {
        for (uint64_t from = range->start; from < range->end; from += PIECE) {
            program->searched += GV_MIN(range->end - from, PIECE);
            if (!gv_code_read(&code, from, from, from + PIECE + 16))
                return;
            for (uint64_t at = from; at < GV_MIN(from + PIECE, range->end); at += step) {
                if (!may_branch(&code, at))
                    continue;
                struct gv_instruction branch = gv_code_decode(&code, at);
                if ((branch.flow == GV_FLOW_CALL || branch.flow == GV_FLOW_JUMP) &&
                    has(targets, count, branch.target) && gv_is_instruction(program, at))
                    take(search, at, branch);
            }
        }
    }
}

static bool is_probeable(const struct gv_program *program, uint64_t address)
{
    GV_SCOPED(gv_code_clear) struct gv_code code = {.program = program};
    return gv_is_instruction(program, address) &&
           gv_code_read(&code, address, address, address + 16) &&
           !gv_code_decode(&code, address).awkward;
}

static void take_caller(struct search *search, uint64_t address, struct gv_instruction branch)
{
    const struct gv_known_function *holder = gv_program_function_at(search->program, address);
    uint64_t next = address + branch.size;
    /* After a call that never returns comes other code. */
    bool goes_on = !holder || next < holder->start + holder->size;
    if (branch.flow == GV_FLOW_CALL && goes_on && search->return_count < MOST_CALLERS &&
        is_probeable(search->program, next))
        search->returns[search->return_count++] = next;
    if (branch.flow == GV_FLOW_JUMP && holder && search->callee_count < MOST_PARTS &&
        !has(search->callees, search->callee_count, holder->start))
        search->callees[search->callee_count++] = holder->start;
}

/* A handler of an exception, or the code after a setjmp, may jump to where the call would have
 * returned to. A probe on that jump shows first that the call is gone. */
static void take_jump_to_return(struct search *search, uint64_t address,
                                struct gv_instruction branch)
{
    if (branch.flow == GV_FLOW_JUMP)
        add_site(search, (struct gv_site){.address = address, .place = GV__PROBE__PLACE__CALLER});
}

static void add_callers(struct search *search)
{
    search->callees[search->callee_count++] = search->entry;
    for (size_t done = 0, count; done < search->callee_count; done = count) {
        count = search->callee_count;
        find_branches(search, search->callees + done, count - done, take_caller);
    }
    for (size_t i = 0; i < search->return_count; i++)
        add_site(search, (struct gv_site){.address = search->returns[i],
                                          .place = GV__PROBE__PLACE__CALLER});
    if (search->return_count)
        find_branches(search, search->returns, search->return_count, take_jump_to_return);
}

/* The entry's probe passes over awkward instructions, which leave the stack alone. */
static void add_entry(struct search *search)
{
    GV_SCOPED(gv_code_clear) struct gv_code code = {.program = search->program};
    uint64_t at = search->entry;
    gv_code_read(&code, at, at, search->parts[0].end);
    for (struct gv_instruction first; (first = gv_code_decode(&code, at)).awkward &&
                                      first.flow == GV_FLOW_NEXT &&
                                      at + first.size < search->parts[0].end;)
        at += first.size;
    add_site(search, (struct gv_site){.address = at, .place = GV__PROBE__PLACE__ENTRY});
}

static int check_start(const struct gv_program *program, uint64_t address, struct gv_error *error)
{
    const struct gv_known_function *known = gv_program_function_at(program, address);
    bool in_code = gv_program_code_at(program, address).end;
    if (in_code && (!known || known->start == address) && gv_is_instruction(program, address))
        return 0;
    if (in_code && program->machine == EM_ARM && (!known || known->thumb)) {
        gv_fail(error, "it %s Thumb code, which the kernel cannot probe and might corrupt",
                known || address % 4 ? "is" : "may be");
        return gv_cure(error, "build the program with -marm, or use markers");
    }
    gv_fail(error, "no function begins at that address of the board's file");
    return gv_cure(error, "make sure that the host's files are of the same build");
}

int gv_sites_find(struct gv_program *program, uint64_t address, uint64_t size, gv_site_list *sites,
                  struct gv_error *error)
{
    gv_program_find_functions(program);
    if (check_start(program, address, error) < 0)
        return -1;
    const struct gv_known_function *known = gv_program_function_at(program, address);
    uint64_t room = gv_program_unknown_at(program, address).end - address;
    size = known ? known->size : GV_MIN(size, room);
    struct search search = {.program = program,
                            .sites = sites,
                            .entry = address,
                            .parts = {{address, size ? address + size : 0}},
                            .part_count = 1};
    if (!read_part(&search, 0)) {
        gv_fail(error, "it holds data or instructions that gaviald does not know");
        return gv_cure(error, "probe a function that calls it");
    }
    for (size_t part = 1; part < search.part_count; part++) {
        size_t before = sites->count;
        if (!read_part(&search, part))
            sites->count = before;
    }
    add_entry(&search);
    if (search.leaves && program->searched < MOST_SEARCHED)
        add_callers(&search);
    return search.failed ? gv_fail(error, "it needs more than %d breakpoints", MOST_SITES) : 0;
}
