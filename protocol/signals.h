/* The raw records of polled values, markers and throttles. Their samples have no CPU. */
#pragma once

#include "common/macros.h"

/* The value is `digits` times ten to the `exponent`, in its sensor's unit. */
struct gv_value_record {
    int64_t digits;
    int32_t exponent;
    int32_t failure; /* an errno if the read failed, and then there is no value; else 0 */
};

/* All but GV_MARKER_LOST are also the kinds of gavial_mark.h. */
enum gv_marker_kind {
    GV_MARKER_INSTANT = 1,
    GV_MARKER_BEGIN,
    GV_MARKER_END,
    GV_MARKER_VALUE,
    GV_MARKER_SHARED_BEGIN, /* of a span that any thread may end */
    GV_MARKER_SHARED_END,
    GV_MARKER_LOST, /* stands for `value` markers of its process; 0 if nobody knows how many */
    GV_MARKER_ID_INSTANT, /* these three have an id in place of a value */
    GV_MARKER_ID_BEGIN,
    GV_MARKER_ID_END,
};

/* Its text follows, up to the end of the raw record. */
struct gv_marker_record {
    uint32_t kind;
    int32_t thread; /* as its own PID namespace numbers it */
    uint64_t late;  /* it was made this long before its sample's time */
    union {
        double value;
        uint64_t id;
    };
};

/* The 32-bit ids of the threads in the cgroup and below it follow, and then its path. */
struct gv_throttle_record {
    uint64_t since;        /* the poll before */
    uint64_t throttled_ns; /* that ended since then, summed over its CPUs */
    uint32_t quota_us;
    uint32_t period_us;
    uint32_t thread_count;
    uint32_t path_size;
};

_Static_assert(sizeof(struct gv_throttle_record) == 32, "the format fixes this");
_Static_assert(sizeof(struct gv_value_record) == 16, "the format fixes this");
_Static_assert(sizeof(struct gv_marker_record) == 24, "the format fixes this");
