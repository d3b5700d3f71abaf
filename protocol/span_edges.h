/*
 * Turns samples into the edges of spans: markers, calls, system calls, block requests, interrupt
 * handlers and pairs of events. The board's triggers and the host's analyses both go through here
 * and through pairing.h, so they agree.
 */
#pragma once

#include "protocol/capture.pb-c.h"
#include "protocol/probes.h"
#include "protocol/sample.h"
#include "protocol/signals.h"

/* How the raw record of a function's probe begins. Its arguments or its result follow, 8 bytes
 * each. */
struct gv_call_record {
    uint8_t common[8];  /* as of any tracepoint */
    uint64_t frame;     /* what the stack pointer was when the call began */
    uint64_t caller;    /* its return address, or 0 */
    uint64_t goroutine; /* 0 outside Go */
};

enum gv_edge_kind {
    GV_EDGE_BEGIN,
    GV_EDGE_END,
    GV_EDGE_POSSIBLE_END, /* it is nothing if no such span is open */
    GV_EDGE_REPEAT,       /* the next begin is the open span's own again */
    GV_EDGE_LEAVE,        /* the open call goes where its return cannot be seen */
};

/* Which of several open spans an end closes. */
enum gv_edge_order {
    GV_ORDER_INNERMOST,
    GV_ORDER_OLDEST,
    GV_ORDER_ONLY, /* there is but one, since a begin takes the place of the last */
};

struct gv_edge {
    uint64_t time;
    uint64_t match;  /* the edges of one span share this hash */
    uint64_t owner;  /* the thread or goroutine on which spans nest; 0 if any may end this one */
    uint64_t frame;  /* as in gv_call_record, or 0 */
    uint64_t caller; /* likewise */
    uint8_t kind;
    uint8_t order;
    bool fixed_frame; /* its stack never moves, so a frame above it shows that it is gone */
    bool of_marker;
    const char *name; /* not escaped; valid only while the edge is being handled */
};

enum gv_rule_kind {
    GV_RULE_MARKER,
    GV_RULE_CALL,
    GV_RULE_SYSCALL,
    GV_RULE_BLOCK,
    GV_RULE_IRQ,
    GV_RULE_SOFTIRQ,
    GV_RULE_PAIR,
};

/* A tracepoint that --probe syscall:NAME, block or irq needs. */
struct gv_probe_tracepoint {
    enum gv_probe_kind probe;
    const char *name;
    enum gv_rule_kind rule;
    enum gv_edge_kind edge;
    const char *fields[GV_MAX_PAIR_FIELDS];
};

/* A row without a name ends it. */
extern const struct gv_probe_tracepoint gv_probe_tracepoints[];

struct gv_span_rules;

/* It starts with the rules for markers and calls, and borrows the attrs. NULL when out of memory.
 */
struct gv_span_rules *gv_span_rules_new(const Gv__Attrs *attrs, const char *machine);
void gv_span_rules_free(struct gv_span_rules *rules);
GV_DEFINE_AUTO(struct gv_span_rules, gv_span_rules_free)

/* These fail if the capture lacks the events or the fields. A rule that it has is not added twice.
 */
int gv_span_rules_add_probe(struct gv_span_rules *rules, const struct gv_probe_spec *probe,
                            struct gv_error *error);
int gv_span_rules_add_pair(struct gv_span_rules *rules, const struct gv_pair_spec *pair,
                           struct gv_error *error);
/* Adds every pair, and every probe that uses tracepoints. */
int gv_span_rules_add(struct gv_span_rules *rules, const struct gv_span_options *options,
                      struct gv_error *error);

/* Whether the samples of an event type can be edges. */
bool gv_span_rules_use(const struct gv_span_rules *rules, uint32_t type);

typedef void gv_edge_taker(void *context, const struct gv_edge *edge);
/* Gives `take` each edge that a sample is, the ends first. */
void gv_span_rules_apply(const struct gv_span_rules *rules, const struct gv_sample *sample,
                         gv_edge_taker *take, void *context);

/* The edge of a marker, less its time. Returns false if that kind of marker is none. */
bool gv_marker_edge(const struct gv_marker_record *record, int32_t pid, int32_t tid,
                    const char *text, struct gv_edge *edge);
