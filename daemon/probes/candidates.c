#include "daemon/probes/candidates.h"

#include <inttypes.h>

#include "common/file.h"
#include "protocol/name_match.h"

struct walk {
    const char *glob;
    void (*take)(void *context, const struct gv_candidate *candidate);
    void *context;
};

static void take_function(void *context, const struct gv_program_symbol *symbol)
{
    const struct walk *walk = context;
    char name[GV_FUNCTION_NAME_SIZE];
    if (gv_function_name(symbol->name, name))
        walk->take(walk->context,
                   &(struct gv_candidate){.name = name,
                                          .matches = gv_text_matches(walk->glob, name) ||
                                                     !strcmp(walk->glob, symbol->name),
                                          .function = symbol});
}

static void take_static_probe(void *context, const struct gv_static_probe *probe)
{
    const struct walk *walk = context;
    bool matches = gv_text_matches(walk->glob, probe->name) ||
                   gv_text_matches(walk->glob, strchr(probe->name, ':') + 1);
    walk->take(walk->context, &(struct gv_candidate){
                                  .name = probe->name, .matches = matches, .static_probe = probe});
}

static void walk_kernel(struct walk *walk)
{
    GV_AUTO(fclose) FILE *symbols = fopen("/proc/kallsyms", "re");
    char line[1024], name[GV_FUNCTION_NAME_SIZE], type;
    for (uint64_t address; symbols && fgets(line, sizeof(line), symbols);)
        /* Some kernels name the padding before each function. */
        if (sscanf(line, "%" SCNx64 " %c %511s", &address, &type, name) == 3 &&
            strchr("tTW", type) && strncmp(name, "__pfx_", 6) != 0 &&
            strncmp(name, "__cfi_", 6) != 0)
            take_function(walk, &(struct gv_program_symbol){.name = name, .address = address});
}

void gv_candidates(const struct gv_probe_spec *spec, const struct gv_program *program,
                   void (*take)(void *context, const struct gv_candidate *candidate), void *context)
{
    struct walk walk = {.glob = spec->name, .take = take, .context = context};
    if (!program)
        walk_kernel(&walk);
    else if (spec->kind == GV_PROBE_USDT)
        gv_program_static_probes(program, take_static_probe, &walk);
    else
        gv_program_symbols(program, true, take_function, &walk);
}
