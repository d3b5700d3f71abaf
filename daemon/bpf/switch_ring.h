/*
 * One CPU's ring of switches, which a BPF program fills and the daemon drains. It costs a switch
 * less than half of what a perf sample does.
 *
 * The program runs with interrupts off on the ring's own CPU, so there is one writer. The indexes
 * only grow, and wrap at 32 bits. Two orders must hold, and tests/models checks both:
 *
 * - The reader sees a slot whole. The program fills it and then publishes `head` with an atomic
 *   exchange, which is a full barrier; the reader loads `head` with acquire order.
 * - The program does not overwrite a slot that is being read. The reader stores `tail` with release
 *   order. The program stores to a slot only after a branch on the `tail` that it loaded, and no
 *   CPU lets a store be seen before a load that decides whether it happens.
 */
#pragma once

#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GV_SWITCH_RECORD_SIZE = 68, /* of a 64-bit kernel, with the padding that perf gives it */
};

struct gv_switch_slot {
    uint64_t time;
    uint8_t raw[GV_SWITCH_RECORD_SIZE];
    uint32_t lost; /* what the ring's `lost` was then */
};

struct gv_switch_ring {
    alignas(64) uint32_t head;
    uint32_t lost; /* switches that found it full */
    alignas(64) uint32_t tail;
    alignas(64) struct gv_switch_slot slots[];
};
