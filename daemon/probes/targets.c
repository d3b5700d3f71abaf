#include "daemon/probes/targets.h"

#include <xxhash.h>

#include "common/cursor.h"
#include "daemon/probes/candidates.h"
#include "daemon/probes/code.h"
#include "protocol/near_names.h"
#include "protocol/syscalls.h"

#define MOST_LEFT_OUT 8
#define MOST_BREAKPOINTS 1024

/* The search for one probe. */
struct finder {
    struct gv_targets *targets;
    const struct gv_probe_spec *spec;
    struct gv_program *program;
    struct gv_near_names near;
    size_t matched;
    size_t usable;
    bool fatal;
    struct gv_error error; /* the fatal one, or else why the first match cannot be probed */
};

void gv_targets_free(struct gv_targets *targets)
{
    if (!targets)
        return;
    GV_EACH (target, &targets->list)
        GV_RELEASE(&(*target)->breakpoints);
    GV_EACH (program, &targets->programs)
        gv_program_free(*program);
    GV_RELEASE(&targets->list);
    GV_RELEASE(&targets->programs);
    GV_RELEASE(&targets->left_out);
    gv_map_clear(&targets->members);
    gv_arena_clear(&targets->arena);
    free(targets);
}

static int give_up(struct finder *finder, const struct gv_error *error)
{
    finder->fatal = true;
    finder->error = *error;
    return -1;
}

/* A static probe is known by its name, and a function by its address. NULL if it is new. */
static struct gv_target *find_target(const struct finder *finder, const char *name,
                                     uint64_t address)
{
    GV_EACH (item, &finder->targets->list) {
        struct gv_target *target = *item;
        if (target->program == finder->program && target->spec->kind == finder->spec->kind &&
            (address ? target->address == address : !strcmp(target->name, name)))
            return target;
    }
    return NULL;
}

static struct gv_target *add_target(struct finder *finder, const char *name, uint64_t address,
                                    struct gv_error *error)
{
    struct gv_targets *targets = finder->targets;
    struct gv_target made = {.spec = finder->spec,
                             .name = gv_arena_string(&targets->arena, name),
                             .program = finder->program,
                             .address = address,
                             .gap = GV__GAP__INIT};
    struct gv_target *target = gv_arena_copy(&targets->arena, &made, sizeof(made));
    if (targets->list.count == GV_MAX_PROBED_FUNCTIONS) {
        gv_fail_usage(error, "that is more than %d functions", GV_MAX_PROBED_FUNCTIONS);
        gv_cure(error, "use a narrower glob");
    } else if (!target || !made.name || !GV_PUSH(&targets->list, target)) {
        gv_fail_memory(error);
    } else {
        return target;
    }
    give_up(finder, error);
    return NULL;
}

static int add_breakpoint(struct finder *finder, struct gv_breakpoint breakpoint,
                          struct gv_error *error)
{
    size_t total = 0;
    GV_EACH (target, &finder->targets->list)
        total += (*target)->breakpoints.count;
    if (total == MOST_BREAKPOINTS) {
        gv_fail_usage(error, "that takes more than %d breakpoints", MOST_BREAKPOINTS);
        gv_cure(error, "use a narrower glob");
    } else if (!GV_PUSH(&breakpoint.target->breakpoints, breakpoint)) {
        gv_fail_memory(error);
    } else {
        return 0;
    }
    return give_up(finder, error);
}

/* Go's own functions have a dot in their names. Those written in assembly follow other rules. */
static int find_convention(const struct gv_program *program, const char *name,
                           enum gv_convention *convention, struct gv_error *error)
{
    enum {
        FLAGS_AT = 15,
        SINCE_1_18 = 2,
    };
    GV_SCOPED(gv_buffer_clear) struct gv_buffer head = {0};
    const Elf64_Shdr *info = gv_program_section(program, ".go.buildinfo");
    if (!info || !strchr(name, '.') || strstr(name, ".abi0"))
        return 0;
    *convention = GV_CONVENTION_GO;
    if (gv_program_read(program, info->sh_offset, FLAGS_AT + 1, &head) &&
        head.data[FLAGS_AT] & SINCE_1_18)
        return 0;
    gv_fail(error, "its goroutines cannot be told apart");
    return gv_cure(error, "build it with Go 1.18 or later");
}

static int add_function(struct finder *finder, const char *name, uint64_t address, uint64_t size,
                        struct gv_error *error)
{
    struct gv_program *program = finder->program;
    enum gv_convention convention = program ? GV_CONVENTION_C : GV_CONVENTION_KERNEL;
    gv_site_list sites = {0};
    int result = 0;
    if (find_target(finder, name, address))
        return 0;
    if (program)
        result = find_convention(program, name, &convention, error)
                     ?: gv_sites_find(program, address, size, &sites, error);
    else if (!GV_PUSH(&sites, (struct gv_site){address, GV__PROBE__PLACE__ENTRY}) ||
             !GV_PUSH(&sites, (struct gv_site){address, GV__PROBE__PLACE__RETURN}))
        result = gv_fail_memory(error);
    struct gv_target *target = result < 0 ? NULL : add_target(finder, name, address, error);
    result = target ? 0 : -1;
    for (size_t i = 0; result == 0 && i < sites.count; i++)
        result = add_breakpoint(
            finder,
            (struct gv_breakpoint){.target = target,
                                   .site = sites.items[i],
                                   .operands = gv_operands_of_call(finder->targets->machine,
                                                                   convention, &sites.items[i])},
            error);
    GV_RELEASE(&sites);
    return result;
}

static int add_static_probe(struct finder *finder, const struct gv_static_probe *probe,
                            struct gv_error *error)
{
    const struct gv_program *program = finder->program;
    GV_SCOPED(gv_code_clear) struct gv_code code = {.program = program};
    gv_code_read(&code, probe->address, probe->address, probe->address + 4);
    if (!gv_code_decode(&code, probe->address).is_nop ||
        (program->machine != EM_X86_64 && probe->address % 4)) {
        if (program->machine != EM_ARM)
            return gv_fail(error, "its note leads to no probe");
        gv_fail(error, "it is in Thumb code, which the kernel cannot probe and might corrupt");
        return gv_cure(error, "build the program with -marm");
    }
    struct gv_target *target =
        find_target(finder, probe->name, 0) ?: add_target(finder, probe->name, 0, error);
    if (!target)
        return -1;
    GV_EACH (known, &target->breakpoints)
        if (known->site.address == probe->address)
            return 0;
    return add_breakpoint(
        finder,
        (struct gv_breakpoint){
            .target = target,
            .site = {.address = probe->address},
            .semaphore = probe->semaphore ? gv_program_offset(program, probe->semaphore) : 0,
            .operands = gv_operands_parse(program->machine, probe->operands)},
        error);
}

/* Takes the outcome for one match. */
static void count_match(struct finder *finder, const char *name, int result, struct gv_error *error)
{
    finder->matched++;
    finder->usable += result == 0;
    if (result == 0 || finder->fatal)
        return;
    gv_context(error, "%s", name);
    if (finder->matched - finder->usable == 1)
        finder->error = *error;
    gv_context(error, "--probe %s leaves out", finder->spec->text);
    if (finder->targets->left_out.count < MOST_LEFT_OUT)
        GV_PUSH(&finder->targets->left_out, *error);
}

static void take_candidate(void *context, const struct gv_candidate *candidate)
{
    struct finder *finder = context;
    const struct gv_program_symbol *symbol = candidate->function;
    struct gv_error error;
    int result;
    if (!candidate->matches || finder->fatal) {
        gv_near_names_offer(&finder->near, candidate->name);
        return;
    }
    if (!symbol)
        result = add_static_probe(finder, candidate->static_probe, &error);
    else if (symbol->chooses)
        result = gv_fail_ifunc(&error);
    else
        result = add_function(finder, candidate->name, symbol->address, symbol->size, &error);
    count_match(finder, candidate->name, result, &error);
}

static bool is_same_build(const struct gv_program *program, const Gv__FoundFunction *found)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer code = {0};
    if (program->id.size)
        return found->build_id.len == program->id.size &&
               !memcmp(found->build_id.data, program->id.bytes, program->id.size);
    uint64_t start = program->machine == EM_ARM ? found->address / 2 * 2 : found->address;
    return gv_program_read(program, gv_program_offset(program, start), found->size, &code) &&
           XXH3_64bits(code.data, code.size) == found->code_hash;
}

static void take_found(struct finder *finder, const Gv__FoundFunction *found)
{
    struct gv_error error;
    if (!is_same_build(finder->program, found)) {
        gv_fail(&error, "the board's %s differs from the host's", finder->program->path);
        gv_cure(&error, "give --sysroot or --debug-dir the files of the build that the board has");
        give_up(finder, &error);
        return;
    }
    int result = add_function(finder, found->name, found->address, found->size, &error);
    struct gv_target *target =
        result == 0 ? find_target(finder, found->name, found->address) : NULL;
    if (target)
        target->inlined = found->inlined;
    count_match(finder, found->name, result, &error);
}

static int check_machine(const struct gv_targets *targets, const struct gv_program *program,
                         struct gv_error *error)
{
    if (targets->machine && (!program || (program->machine == targets->machine &&
                                          program->wide == (program->machine != EM_ARM))))
        return 0;
    if (program && program->machine == EM_ARM && targets->machine == EM_AARCH64) {
        gv_fail(error, "an arm64 kernel cannot probe a 32-bit program");
        return gv_cure(error, "use markers, or --probe syscall:NAME; or build it for 64 bits");
    }
    gv_fail(error, "gaviald probes only x86-64, arm64 and ARM code, on a kernel of the same kind");
    return gv_cure(error, "use markers, or --probe syscall:NAME");
}

static int open_program(struct finder *finder, struct gv_error *error)
{
    struct gv_targets *targets = finder->targets;
    GV_AUTO(gv_program_free)
    struct gv_program *program = gv_program_open(finder->spec->path, error);
    if (!program)
        return -1;
    GV_EACH (known, &targets->programs)
        if ((*known)->inode == program->inode && !strcmp((*known)->path, program->path))
            finder->program = *known;
    if (!finder->program && !GV_PUSH(&targets->programs, program))
        return gv_fail_memory(error);
    finder->program = finder->program ?: GV_TAKE(program);
    return 0;
}

static int find(struct gv_targets *targets, const struct gv_options *options, size_t index,
                struct gv_error *error)
{
    const struct gv_probe_spec *spec = &options->spans.probes.items[index];
    struct finder finder = {.targets = targets, .spec = spec, .near = {.wanted = spec->name}};
    if ((spec->path && open_program(&finder, error) < 0) ||
        check_machine(targets, finder.program, error) < 0)
        return -1;
    for (size_t i = 0;
         finder.program && spec->kind == GV_PROBE_FUNCTION && i < options->given.n_functions; i++)
        if (options->given.functions[i]->probe == index && !finder.fatal)
            take_found(&finder, options->given.functions[i]);
    if (!finder.matched && !finder.fatal)
        gv_candidates(spec, finder.program, take_candidate, &finder);
    *error = finder.error;
    if (finder.fatal || finder.matched)
        return finder.usable && !finder.fatal ? 0 : -1;
    return gv_fail_no_match(spec, &finder.near,
                            !spec->path || spec->kind == GV_PROBE_USDT ||
                                gv_program_section(finder.program, ".symtab"),
                            error);
}

struct gv_targets *gv_targets_new(const struct gv_options *options, const char *machine,
                                  uint32_t kernel_word_size, struct gv_error *error)
{
    GV_AUTO(gv_targets_free) struct gv_targets *targets = calloc(1, sizeof(*targets));
    if (!targets) {
        gv_fail_memory(error);
        return NULL;
    }
    enum gv_abi abi = gv_abi_of(machine, kernel_word_size);
    targets->machine = abi == GV_ABI_X86_64                  ? EM_X86_64
                       : abi == GV_ABI_ARM                   ? EM_ARM
                       : gv_abi_of(machine, 4) == GV_ABI_ARM ? EM_AARCH64
                                                             : 0;
    targets->rate = options->probe_rate;
    GV_EACH (spec, &options->spans.probes) {
        if (gv_probe_patches_code(spec) &&
            find(targets, options, (size_t)(spec - options->spans.probes.items), error) < 0) {
            gv_context(error, "--probe %s", spec->text);
            return NULL;
        }
    }
    return GV_TAKE(targets);
}
