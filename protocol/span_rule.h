/* What span_rules.c makes and span_edges.c applies. */
#pragma once

#include "protocol/span_edges.h"
#include "protocol/syscalls.h"
#include "protocol/tracepoint.h"

/* How the samples of one event type become edges. */
struct gv_span_rule {
    struct gv_span_rule *next; /* of the same type */
    enum gv_rule_kind kind;
    enum gv_edge_kind edge;
    uint64_t seed; /* of `match`; the rules of one kind of span share it */
    const char *name;
    const char *marker; /* the glob of a pair's marker, or NULL */
    const Gv__Probe *probe;
    const struct tep_format_field *fields[GV_MAX_PAIR_FIELDS]; /* NULL for a marker's id */
    size_t field_count;
    const struct tep_format_field *unread; /* of a static probe, or NULL */
    uint32_t needed;                       /* its bits for `fields` */
};

struct gv_span_rules {
    const Gv__Attrs *attrs;
    struct gv_span_rule **by_type;
    struct tep_handle *formats;
    struct gv_syscall_names all_syscalls;
    struct gv_syscall_names syscalls; /* those that were asked for */
    bool unnamed_syscalls;            /* all were, so those without a name count too */
    struct gv_arena arena;
};
