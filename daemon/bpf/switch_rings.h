/* A capture's BPF program for switches, and the rings that it fills. Both go with the daemon. */
#pragma once

#include "common/error.h"
#include "daemon/bpf/switch_program.h"
#include "daemon/bpf/switch_ring.h"

struct gv_switch_rings {
    struct gv_switch_maps maps;
    int link; /* of a raw tracepoint's program; else -1 */
    /* An event of the classic tracepoint. If `link` is set, it only costs each switch a call, and
     * the loop may take it to be closed. */
    int event;
    uint32_t cpus;
    uint32_t slots; /* in each ring; a power of two */
    uint8_t *memory;
};

/*
 * Loads and attaches the program, or says why that cannot be done safely. `event` is an open perf
 * event of the tracepoint, which the result takes over. It blocks.
 */
struct gv_switch_rings *gv_switch_rings_new(struct tep_event *format, int event, uint32_t cpus,
                                            uint32_t slots, struct gv_error *error);
void gv_switch_rings_free(struct gv_switch_rings *rings);
GV_DEFINE_AUTO(struct gv_switch_rings, gv_switch_rings_free)

/* Gives a CPU the events of gv_switch_maps, and returns its ring; or NULL. */
struct gv_switch_ring *gv_switch_rings_connect(const struct gv_switch_rings *rings, uint32_t cpu,
                                               int gate, int bell, struct gv_error *error);
