/* Why a module has no names, in words for the user. */
#include <inttypes.h>

#include "tools/symbols/symbols.h"

static int explain_mismatch(const struct gv_module *module, struct gv_error *problem)
{
    gv_fail(problem, "%s does not match %s of the capture (build id %s), and was not used",
            module->found.mismatch, module->file.path,
            gv_build_id_format(&module->file.build_id).text);
    return gv_cure(problem, "name the build that ran on the board, with %s",
                   module->kind == GV_MODULE_KERNEL ? "--vmlinux" : "--debug-dir or --sysroot");
}

static int explain_kernel(const struct gv_module *module, struct gv_error *problem)
{
    gv_fail(problem, "some addresses in the kernel have no name");
    return gv_cure(problem, "let the recorder read /proc/kallsyms (CAP_SYSLOG, and "
                            "kernel.kptr_restrict below 2), or pass --vmlinux");
}

static int explain_jit(const struct gv_module *module, struct gv_error *problem)
{
    gv_fail(problem, "process %" PRIu32 " ran generated code that has no name", module->pid);
    return gv_cure(problem, "have its runtime write /tmp/perf-PID.map (node --perf-basic-prof, "
                            "java -XX:+DumpPerfMapAtExit, python -X perf)");
}

static int explain_file(const struct gv_module *module, struct gv_error *problem)
{
    const struct gv_found *found = &module->found;
    const char *path = module->file.path;
    if (!found->code && !found->debug && !module->file.build_id.size) {
        gv_fail(problem, "the capture has no build id for %s, so no file can be matched", path);
        return gv_cure(problem, "link it with -Wl,--build-id, or vouch for the files in "
                                "--sysroot and --debug-dir with --trust-paths");
    }
    if (!found->code) {
        gv_fail(problem, "%s (build id %s) was not found", path,
                gv_build_id_format(&module->file.build_id).text);
        return gv_cure(problem, "pass --sysroot or --debug-dir, or set DEBUGINFOD_URLS");
    }
    if (!found->debug && module->unnamed.count) {
        gv_fail(problem, "%s is stripped, so some of its addresses have no name", path);
        return gv_cure(problem, "pass the folder of its unstripped twin or debug file with "
                                "--debug-dir, or set DEBUGINFOD_URLS");
    }
    if (!module->stopped_unwinder)
        return 0;
    gv_fail(problem, "some stacks end in %s, which does not say how to unwind it", path);
    return gv_cure(problem, "build it with -fasynchronous-unwind-tables, or with -g and pass the "
                            "unstripped file with --debug-dir");
}

bool gv_module_problem(const struct gv_module *module, struct gv_error *problem)
{
    const struct gv_found *found = &module->found;
    bool hindered = module->unnamed.count || module->stopped_unwinder;
    if (found->mismatch &&
        ((found->mismatch_given && !found->debug) || (hindered && !found->code && !found->debug)))
        return explain_mismatch(module, problem);
    if (found->unverified && (found->debug || found->code)) {
        gv_fail(problem, "%s was taken for %s by its path alone; its names may be wrong",
                (found->debug ? found->debug : found->code)->path, module->file.path);
        return gv_cure(problem, "link it with -Wl,--build-id");
    }
    if (module->kind == GV_MODULE_FILE)
        return hindered && explain_file(module, problem);
    if (!module->unnamed.count || module->kind == GV_MODULE_NONE)
        return false;
    return module->kind == GV_MODULE_JIT ? explain_jit(module, problem)
                                         : explain_kernel(module, problem);
}
