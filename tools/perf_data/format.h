/* The numbers and layouts that perf adds to the kernel's, in a perf.data. */
#pragma once

#include "protocol/perf_record.h"

/* The version in a perf.data that gavial exported from a capture that was cut short. */
#define GV_PERF_CUT_SHORT "gavial, from a capture that was cut short"
#define GV_PERF_MAGIC "PERFILE2"
#define GV_PERF_TRACING_MAGIC "\x17\x08\x44tracing"
/* The kernel's mapping is called this, and then the symbol whose address is its offset. */
#define GV_PERF_KERNEL "[kernel.kallsyms]"

struct gv_perf_section {
    uint64_t offset;
    uint64_t size;
};

/* The pipe form has only the first two fields; all else then comes as records. */
struct gv_perf_file_header {
    char magic[8];
    uint64_t size;
    uint64_t attr_size; /* with the section of its ids */
    struct gv_perf_section attrs;
    struct gv_perf_section data;
    struct gv_perf_section unused;
    uint64_t features[4]; /* a section for each bit follows the data */
};

enum {
    GV_PERF_PIPE_HEADER_SIZE = 16,
    GV_PERF_BUILD_ID_ROOM = 20,
    GV_PERF_MISC_BUILD_ID_SIZE = 1 << 15,
    GV_PERF_MISC_LOST_BY_FILTER = 1 << 15,
};

enum gv_perf_record_type {
    GV_PERF_RECORD_FIRST_OWN = 64,
    GV_PERF_RECORD_ATTR = 64,
    GV_PERF_RECORD_TRACING_DATA = 66, /* its data follows the record */
    GV_PERF_RECORD_BUILD_ID = 67,
    GV_PERF_RECORD_FINISHED_ROUND = 68,
    GV_PERF_RECORD_ID_INDEX = 69,
    GV_PERF_RECORD_AUXTRACE = 71, /* likewise */
    GV_PERF_RECORD_THREAD_MAP = 73,
    GV_PERF_RECORD_CPU_MAP = 74,
    GV_PERF_RECORD_FEATURE = 80,
    GV_PERF_RECORD_COMPRESSED = 81,
    GV_PERF_RECORD_COMPRESSED2 = 83,
    GV_PERF_RECORD_FIRST_SIMPLEPERF = 32768, /* its private types; a long one comes in pieces */
};

enum gv_perf_feature {
    GV_PERF_FEATURE_TRACING_DATA = 1,
    GV_PERF_FEATURE_BUILD_ID = 2,
    GV_PERF_FEATURE_HOSTNAME = 3,
    GV_PERF_FEATURE_OS_RELEASE = 4,
    GV_PERF_FEATURE_VERSION = 5,
    GV_PERF_FEATURE_ARCH = 6,
    GV_PERF_FEATURE_CPU_COUNT = 7,
    GV_PERF_FEATURE_CPU_MODEL = 8,
    GV_PERF_FEATURE_MEMORY = 10,
    GV_PERF_FEATURE_COMMAND_LINE = 11,
    GV_PERF_FEATURE_EVENT_NAMES = 12,
    GV_PERF_FEATURE_TOPOLOGY = 13,
    GV_PERF_FEATURE_PMUS = 16,
    GV_PERF_FEATURE_GROUPS = 17,
    GV_PERF_FEATURE_AUXTRACE = 18,
    GV_PERF_FEATURE_STAT = 19,
    GV_PERF_FEATURE_CACHES = 20,
    GV_PERF_FEATURE_DIRECTORY = 24,
    GV_PERF_FEATURE_CLOCKS = 29,
    GV_PERF_FEATURE_COUNT = 256,
};
