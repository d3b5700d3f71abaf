/* The capture options that make spans without markers: --probe and --pair. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/vector.h"

enum {
    GV_MAX_PROBES = 128,
    GV_MAX_PAIRS = 32,
    GV_MAX_PAIR_FIELDS = 4,
    GV_MAX_PROBED_FUNCTIONS = 256,
    GV_DEFAULT_PROBE_RATE = 50000, /* hits a second */
    GV_PROBE_BURST_SECONDS = 6,    /* a probe may have this many seconds' hits at once */
};

#define GV_MARKER_PREFIX "marker:"
/* The last field of a static probe's record: a bit for each argument that could not be read. */
#define GV_UNREAD_FIELD "unread"

enum gv_probe_kind {
    GV_PROBE_FUNCTION,
    GV_PROBE_USDT,
    GV_PROBE_KERNEL,
    GV_PROBE_SYSCALL,
    GV_PROBE_BLOCK,
    GV_PROBE_IRQ,
};

struct gv_probe_spec {
    enum gv_probe_kind kind;
    const char *text; /* as it was typed */
    const char *path; /* of a function's or a static probe's file; else NULL */
    const char *name; /* a glob: of functions, of system calls, or PROVIDER:NAME; else NULL */
};

enum {
    GV_PAIR_BEGIN,
    GV_PAIR_END,
};

struct gv_pair_spec {
    const char *text; /* as it was typed */
    const char *name;
    const char *events[2];
    const char *fields[2][GV_MAX_PAIR_FIELDS]; /* of each event, which must be equal */
    size_t field_count;                        /* 0 pairs by thread */
};

/* All zeroes asks for none. */
struct gv_span_options {
    GV_VECTOR(struct gv_probe_spec) probes;
    GV_VECTOR(struct gv_pair_spec) pairs;
    struct gv_arena arena;
};

void gv_span_options_clear(struct gv_span_options *options);
/* Adds those of `from`. Only memory can fail it. */
void gv_span_options_copy(struct gv_span_options *options, const struct gv_span_options *from);

static inline bool gv_span_options_any(const struct gv_span_options *options)
{
    return options->probes.count || options->pairs.count;
}

/* Whether it puts breakpoints into code, where the others use the kernel's own tracepoints. */
static inline bool gv_probe_patches_code(const struct gv_probe_spec *probe)
{
    return probe->kind <= GV_PROBE_KERNEL;
}

/* Setters for an option table. `field` is a gv_span_options. */
int gv_set_probe(void *field, const char *value, struct gv_error *error);
int gv_set_pair(void *field, const char *value, struct gv_error *error);

/* Whether a pair's event is to be recorded as a tracepoint, and is no marker or probe. */
bool gv_pair_event_is_tracepoint(const struct gv_span_options *options, const char *event);
/* Whether a pair's event is `type`: by its whole name, or by what follows any colon in that. */
bool gv_pair_event_matches(const char *event, const char *type);

enum {
    GV_FUNCTION_NAME_SIZE = 512,
};

/*
 * Writes the name that a symbol's calls go by: without a version or the suffix of a compiler's
 * clone, and with plain C++ and Rust paths spelled out. Returns false for a piece of a function,
 * such as its cold part, whose start is no call of it.
 */
bool gv_function_name(const char *symbol, char name[GV_FUNCTION_NAME_SIZE]);
