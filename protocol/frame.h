/* The stream's preamble and the frames that follow it. docs/format.md has the layout. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

enum {
    GV_FORMAT_VERSION = 1,
    GV_MAGIC_SIZE = 8,
    GV_PREAMBLE_SIZE = 12,
    GV_FRAME_HEADER_SIZE = 24,
};

/* The limit on a payload, both as it is sent and decompressed. */
#define GV_MAX_PAYLOAD (16 * GV_MIB)

enum gv_frame_type {
    GV_FRAME_SUMMARY = 1,
    GV_FRAME_ATTRS = 2,
    GV_FRAME_EPOCH = 3,
    GV_FRAME_SAMPLES = 4,
    GV_FRAME_SIDE_BAND = 5,
    GV_FRAME_GAP = 6,
    GV_FRAME_HOTPLUG = 7,
    GV_FRAME_LEDGER = 8,
    GV_FRAME_CLOCKS = 9,
    GV_FRAME_END = 10,
    GV_FRAME_FIRING = 11,
    GV_FRAME_NAMES = 21,

    GV_FRAME_FIRST_CONTROL = 128,
    GV_FRAME_REQUEST = 128,
    GV_FRAME_REPLY = 129,
    GV_FRAME_HEARTBEAT = 130,
    GV_FRAME_LINK_NEWS = 131, /* within the client, and never on a link */
};

enum {
    GV_FRAME_COMPRESSED = 1,
};

struct gv_frame {
    uint8_t type;
    uint8_t flags;
    uint64_t sequence; /* 0 for control frames and the state */
    struct gv_bytes payload;
    struct gv_bytes whole; /* with its header */
};

void gv_preamble_write(struct gv_buffer *out);
/* Whether `bytes` agree with the magic number, as far as they go. */
bool gv_preamble_may_start(struct gv_bytes bytes);
/* The version in a whole preamble. */
uint32_t gv_preamble_version(const uint8_t *preamble);

/* Leaves room for a header, and returns where. Append the payload, then call gv_frame_end. */
size_t gv_frame_begin(struct gv_buffer *out);
int gv_frame_end(struct gv_buffer *out, size_t begin, uint8_t type, uint8_t flags,
                 uint64_t sequence, struct gv_error *error);

enum gv_frame_result {
    GV_FRAME_GOOD,
    GV_FRAME_SHORT,   /* more bytes are needed */
    GV_FRAME_DAMAGED, /* or its payload is over the limit */
};

/* Reads the frame at the start of `bytes`. */
enum gv_frame_result gv_frame_parse(struct gv_bytes bytes, size_t payload_limit,
                                    struct gv_frame *frame);
/* Whether `bytes` begin with a good header. If so, `frame` has all but the payload's data. */
bool gv_frame_peek(struct gv_bytes bytes, struct gv_frame *frame);
/* Takes the next of the frames that this process made or has checked. False at their end. */
bool gv_frame_take(struct gv_bytes *frames, struct gv_frame *frame);
