/*
 * Turns samples into named stacks. Tell it what the capture knows, in any order, and ask for
 * stacks at any time. Everything it returns lasts until it is freed, and is made only once: the
 * same chain in the same address space gives the same stack, at the cost of one look-up.
 */
#pragma once

#include "tools/symbols/module.h"

/* Why the outermost callers of a stack are missing. */
enum gv_cut {
    GV_CUT_NONE,
    GV_CUT_DEPTH,    /* more frames than the kernel's limit, or ours */
    GV_CUT_STACK,    /* the stack bytes ran out */
    GV_CUT_NO_FILE,  /* the host lacks a binary */
    GV_CUT_NO_RULE,  /* a binary does not say how to unwind it */
    GV_CUT_UNMAPPED, /* a return address leads nowhere */
    GV_CUT_COUNT,
};

/* A few words, such as "the stack bytes ran out". */
const char *gv_cut_text(enum gv_cut cut);

/*
 * A call chain in perf's form, innermost first. A PERF_CONTEXT_ marker is followed by an exact
 * address, and that by return addresses. An unwound chain may end in GV_CONTEXT_CUT less a gv_cut.
 */
struct gv_chain {
    const uint64_t *entries;
    size_t count;
};
#define GV_CONTEXT_CUT ((uint64_t)-4000)

/* What a sample says of its stack. Whatever was not recorded is zero. */
struct gv_stack_input {
    uint64_t time;
    uint32_t pid;
    bool in_kernel;
    uint64_t ip;
    struct gv_chain chain;
    uint64_t abi; /* PERF_SAMPLE_REGS_ABI_ */
    uint64_t register_mask;
    const uint64_t *registers; /* one for each bit of the mask */
    struct gv_bytes stack;     /* from the stack pointer up */
};

struct gv_stack_frame {
    uint64_t address; /* in a caller, one less than the return address: within the call */
    struct gv_location *location;
};

struct gv_stack {
    uint32_t id; /* dense, from 0 */
    enum gv_cut cut;
    size_t depth;                        /* at least 1 */
    const struct gv_stack_frame *frames; /* innermost first */
};

/* `machine` is as uname has it. The places are borrowed. */
struct gv_symbols *gv_symbols_new(const struct gv_places *places, const char *machine);
void gv_symbols_free(struct gv_symbols *symbols);
GV_DEFINE_AUTO(struct gv_symbols, gv_symbols_free)

struct gv_symbols_mapping {
    uint64_t time;
    uint32_t pid;
    uint64_t start;
    uint64_t length;
    uint64_t offset;
    struct gv_file_identity file;
};

void gv_symbols_map(struct gv_symbols *symbols, const struct gv_symbols_mapping *mapping);
void gv_symbols_fork(struct gv_symbols *symbols, uint64_t time, uint32_t pid, uint32_t parent);
void gv_symbols_exec(struct gv_symbols *symbols, uint64_t time, uint32_t pid);

/*
 * `text` is the address that _text had, or 0. With it, a vmlinux gives lines and inlined calls; and
 * where the capture has no symbols, perf's cache or this machine's own kernel may give them.
 */
void gv_symbols_set_kernel(struct gv_symbols *symbols, const struct gv_build_id *id,
                           const char *release, uint64_t text);
/* How many frames the kernel records at most, if not its default of 127. */
void gv_symbols_set_depth_limit(struct gv_symbols *symbols, size_t frames);
/* `module` may be NULL or empty. */
void gv_symbols_add_kernel_symbol(struct gv_symbols *symbols, uint64_t start, uint64_t size,
                                  const char *name, const char *module);
/* Whole lines of a process's perf-PID.map, in the file's order. */
void gv_symbols_add_jit_map(struct gv_symbols *symbols, uint32_t pid, struct gv_bytes text);
/* For a capture of this machine that carries no such lines: they are read from /tmp. */
void gv_symbols_use_own_jit_maps(struct gv_symbols *symbols);
/* The content of a file that the capture carries, such as the vDSO. */
void gv_symbols_add_image(struct gv_symbols *symbols, const struct gv_file_identity *file,
                          struct gv_bytes image);

/* Names that the capture carries. No file is opened for an offset that has them. */
struct gv_carried_source {
    const char *function; /* demangled */
    const char *file;     /* may be NULL or empty */
    uint32_t line;
};
/* `sources` are as gv_symbols_sources gives them. `file` is NULL for the kernel. */
void gv_symbols_add_names(struct gv_symbols *symbols, const struct gv_file_identity *file,
                          uint64_t offset, const struct gv_carried_source *sources, size_t count);
/* Gives the names that have come to the stacks made before. gv_symbols_stack does this too. */
void gv_symbols_settle(struct gv_symbols *symbols);

/* The sample's whole chain, with its user part unwound. It lasts until the next call. */
struct gv_chain gv_symbols_chain(struct gv_symbols *symbols, const struct gv_stack_input *sample);
const struct gv_stack *gv_symbols_stack(struct gv_symbols *symbols,
                                        const struct gv_stack_input *sample);

/*
 * Fills the location's `sources`, innermost first: the functions that were inlined there, and
 * last the real one. This reads DWARF, which is slow, so it is left until it is wanted.
 */
void gv_symbols_sources(struct gv_symbols *symbols, struct gv_location *location);

/* The name of the variable at `address`, in the binary whose code is mapped at `code`; or NULL. */
const char *gv_symbols_variable(struct gv_symbols *symbols, uint32_t pid, uint64_t time,
                                uint64_t code, uint64_t address);

/* Roughly how much memory it holds, in bytes, not counting what libdw and libelf hold. */
size_t gv_symbols_footprint(const struct gv_symbols *symbols);
/*
 * Once its footprint is over `bytes`, it takes no more mappings and looks for no more names. Its
 * answers are then incomplete, so whoever sets a limit must give up when it is passed.
 */
void gv_symbols_set_limit(struct gv_symbols *symbols, size_t bytes);

/* Returns each module in turn by its id, then NULL. */
const struct gv_module *gv_symbols_module(const struct gv_symbols *symbols, size_t id);
/* If something kept the module's names or callers from us, says what, and what would cure it. */
bool gv_module_problem(const struct gv_module *module, struct gv_error *problem);
