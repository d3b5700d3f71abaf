/* What a perf.data says of its machine and its events, in its sections or in perf's own records. */
#pragma once

#include "common/cpuset.h"
#include "common/map.h"
#include "protocol/message.h"
#include "tools/perf_data/stream.h"

/* No section, nor a pipe's tracing data, may be larger. */
#define GV_PERF_MAX_SECTION (64 * GV_MIB)
#define GV_PERF_NO_TYPE (-1)

struct gv_perf_event {
    struct perf_event_attr attr;
    const char *name;   /* or NULL */
    const char *format; /* of a tracepoint, or NULL */
    bool rides; /* it is only counted, and its count comes with the samples of its group's leader */
    int type;   /* its place in the capture's attrs, once those are numbered */
};

/* Whether its samples carry the count and the id of each event of its group. */
static inline bool gv_perf_reads_group(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_READ && attr->read_format & PERF_FORMAT_GROUP &&
           attr->read_format & PERF_FORMAT_ID;
}

/* One descriptor that perf opened. */
struct gv_perf_id {
    struct gv_perf_event *event;
    uint32_t cpu;       /* or GV_NO_CPU */
    uint64_t throttled; /* since when, or 0 */
    uint64_t count;     /* the last, of an event that rides */
};

enum gv_perf_scope {
    GV_PERF_SCOPE_UNKNOWN,
    GV_PERF_SCOPE_CPUS,
    GV_PERF_SCOPE_TASKS,
};

/* Start with gv_perf_header_init. */
struct gv_perf_header {
    GV_VECTOR(struct gv_perf_event *) events;
    struct gv_map ids;
    struct gv_map build_ids; /* gv_bytes, by the hash of a path */
    Gv__Summary summary;
    const char *cpu_model;
    uint32_t kernel_word_size; /* or 0 */
    enum gv_perf_scope scope;
    struct gv_cpuset watched; /* empty if that is not told */
    bool watched_by_index;
    bool by_cgroup;
    bool has_groups;
    bool has_riders;
    bool has_auxtrace;
    bool unfinished; /* the sections after the data are missing, or say that it was cut short */
    uint64_t file_size;
    struct gv_arena arena;
    size_t id_count;  /* as listed, so that one that is repeated counts each time */
    size_t described; /* bytes that the summary and the events' texts take, once each is copied */
};

void gv_perf_header_init(struct gv_perf_header *header);
void gv_perf_header_clear(struct gv_perf_header *header);

/*
 * Reads the opening, and in the file form every section, and leaves `stream` at the first record.
 * The file form in a pipe is first copied to a temporary file, which `*spool` then holds.
 */
int gv_perf_header_read(struct gv_perf_header *header, struct gv_perf_stream *stream, int *spool,
                        struct gv_error *error);

/* Takes one of perf's own records. One that makes no sense is left out. */
int gv_perf_header_record(struct gv_perf_header *header, struct gv_perf_record *record,
                          struct gv_error *error);
int gv_perf_header_feature(struct gv_perf_header *header, uint64_t feature, struct gv_cursor body,
                           struct gv_error *error);

void gv_perf_header_add_build_id(struct gv_perf_header *header, struct gv_perf_record *record);
/* None if the path has none. */
struct gv_bytes gv_perf_header_build_id(const struct gv_perf_header *header, const char *path);

/* Gives each event its `type`. Returns that of switch records, or GV_PERF_NO_TYPE. */
int gv_perf_header_number(struct gv_perf_header *header);
/* The event of the switches, if they leave it open who ran when; else NULL. */
const struct gv_perf_event *gv_perf_header_partial_switches(const struct gv_perf_header *header);
/* The events as a capture has them, with notes on what they cannot show; or NULL. */
Gv__Attrs *gv_perf_header_attrs(struct gv_perf_header *header, int switch_type,
                                struct gv_error *error);
