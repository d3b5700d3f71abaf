/* One event as it was recorded: what the encoder takes and the decoder gives back. */
#pragma once

#include "common/macros.h"

/* Which parts the samples of an event type have. Every sample has a time and a CPU. */
enum gv_part {
    GV_PART_IDS = 1 << 0,
    GV_PART_MISC = 1 << 1,
    GV_PART_STACK = 1 << 2,
    GV_PART_IP = 1 << 3,
    GV_PART_PERIOD = 1 << 4,
    GV_PART_VALUES = 1 << 5,
    GV_PART_REGISTERS = 1 << 6,
    GV_PART_USER_STACK = 1 << 7,
    GV_PART_RAW = 1 << 8,

    GV_PARTS_KNOWN = (1 << 9) - 1,
    GV_PARTS_EXTRA = GV_PART_STACK | GV_PART_VALUES | GV_PART_REGISTERS | GV_PART_USER_STACK,
};

/* The CPU of an event that belongs to the board as a whole. */
#define GV_NO_CPU UINT32_MAX

enum {
    GV_COMM_SIZE = 16,
    GV_MAX_EVENT_TYPES = 4096,
    /* No part is longer than a perf record can be. */
    GV_MAX_PART_SIZE = 65535,
    GV_MAX_PART_WORDS = GV_MAX_PART_SIZE / 8,
};

/* 64-bit words that may be unaligned; read them with gv_word. */
struct gv_words {
    const void *data;
    size_t count;
};

static inline uint64_t gv_word(struct gv_words words, size_t index)
{
    uint64_t word;
    __builtin_memcpy(&word, (const uint8_t *)words.data + index * sizeof(word), sizeof(word));
    return word;
}

/* Entries of a call chain from here up are not addresses: they say whose addresses follow. */
#define GV_FIRST_STACK_MARKER ((uint64_t)-4095)

/* The parts that few samples have. */
struct gv_sample_extra {
    struct gv_words stack;      /* perf's call chain, innermost first, with its markers */
    struct gv_words values;     /* as read(2) gives them for the event's read_format */
    struct gv_words registers;  /* the ABI, then the user registers in the attr's mask */
    struct gv_bytes user_stack; /* from the stack pointer up */
};

struct gv_sample {
    uint64_t time;
    uint64_t ip;
    uint64_t period;
    int32_t pid;
    int32_t tid;
    uint32_t cpu;
    uint16_t event; /* its type's place in the attrs */
    uint16_t misc;  /* of the perf record's header */
    struct gv_bytes raw;
    const struct gv_sample_extra *extra; /* set if it has any of GV_PARTS_EXTRA */
};
