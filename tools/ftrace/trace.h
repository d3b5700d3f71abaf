/* What ftrace's two formats have in common: each is a description, and a series of records. */
#pragma once

#include "common/cpuset.h"
#include "common/vector.h"
#include "protocol/message.h"
#include "protocol/tracepoint.h"
#include "tools/ftrace/input.h"

enum {
    GV_FTRACE_MAX_INSTANCES = 256,
    GV_FTRACE_MAX_TYPES = 4000,
    GV_FTRACE_MAX_RECORD = 65000,
};

enum gv_ftrace_kind {
    GV_FTRACE_PRINT,  /* by trace_marker or trace_printk; `data` is its text */
    GV_FTRACE_CALL,   /* `data` is the function's name */
    GV_FTRACE_RETURN, /* likewise, or empty if the trace does not repeat it */
    GV_FTRACE_TRACEPOINT,
    /* These two have no time. They stand for all between the records of their buffer around them.
     */
    GV_FTRACE_LOSS,
    GV_FTRACE_DAMAGE, /* `damage` says what is wrong at `offset` */
};

/* Its bytes are valid until the next record is read. */
struct gv_ftrace_record {
    enum gv_ftrace_kind kind;
    uint64_t time;
    uint32_t instance;
    uint32_t cpu; /* at most GV_HIGHEST_CPU */
    int32_t tid;
    int32_t pid;          /* or 0 */
    struct gv_bytes comm; /* the last name that the kernel saved for `tid`; may be empty */
    uint32_t type;        /* of a tracepoint */
    struct gv_bytes data; /* of a tracepoint, its raw record */
    uint64_t lost;        /* how many events; 0 if that is not told */
    const char *damage;
    uint64_t offset;
};

struct gv_ftrace_type {
    struct tep_event *format; /* NULL for markers */
    const char *instance;
    uint64_t count;
};

struct gv_ftrace {
    struct gv_ftrace_input input;
    Gv__Summary summary;
    Gv__Attrs attrs;
    GV_VECTOR(struct gv_ftrace_type) types; /* beside the attrs' events */
    uint32_t cpu_count;                     /* or 0 */
    uint64_t overwritten;                   /* events that were lost, on no CPU in particular */
    bool cut;                               /* the file ends early */
    struct tep_handle *formats;
    struct gv_arena arena;
};

struct gv_ftrace_format {
    /* Describes the trace. Returns the format's own state, or NULL. */
    void *(*open)(struct gv_ftrace *trace, struct gv_error *error);
    /* Goes to the first record. */
    int (*rewind)(void *state, struct gv_error *error);
    /* Returns 1, or 0 at the end, or -1. Records come nearly in time order, and the same each time.
     * A type is added before its first record. */
    int (*next)(void *state, struct gv_ftrace_record *record, struct gv_error *error);
    /* If set, gives what `comm` would be for a thread, or NULL; records then leave that empty. */
    const char *(*saved_name)(void *state, int32_t tid);
    void (*free)(void *state);
};

extern const struct gv_ftrace_format gv_ftrace_dat, gv_ftrace_text;

/* Whether the first bytes of a file, which is not gzipped, are of that format. */
bool gv_ftrace_is_dat(struct gv_bytes start);
bool gv_ftrace_is_text(struct gv_bytes start);

void gv_ftrace_init(struct gv_ftrace *trace);
void gv_ftrace_clear(struct gv_ftrace *trace);

/* Each returns the new type's index. `format` is a tracepoint's format file. */
int gv_ftrace_add_tracepoint(struct gv_ftrace *trace, const char *name, const char *format,
                             const char *instance, struct gv_error *error);
int gv_ftrace_add_marker(struct gv_ftrace *trace, const char *name);
/* Of the instances that have one tracepoint, that with the most events keeps its plain name. The
 * others become NAME@INSTANCE, so that no analysis takes a switch twice. */
void gv_ftrace_name_copies(struct gv_ftrace *trace);

/* Says what the trace cannot show. */
void gv_ftrace_note(struct gv_ftrace *trace, const char *cure, const char *format, ...)
    GV_PRINTF(3, 4);
void gv_ftrace_note_ticks(struct gv_ftrace *trace);

/* A number in a raw record; 0 if `field` is NULL or outside it. */
static inline uint64_t gv_ftrace_number(const struct tep_format_field *field, struct gv_bytes raw)
{
    return field ? gv_field_number(gv_field_bytes(field, raw), false) : 0;
}

/* Likewise a text, up to its NUL. */
static inline struct gv_bytes gv_ftrace_string(const struct tep_format_field *field,
                                               struct gv_bytes raw)
{
    struct gv_bytes bytes = field ? gv_field_bytes(field, raw) : (struct gv_bytes){0};
    bytes.size = bytes.size ? strnlen((const char *)bytes.data, bytes.size) : 0;
    return bytes;
}

static inline struct gv_bytes gv_ftrace_bytes(const char *text)
{
    return (struct gv_bytes){(const uint8_t *)text, strlen(text)};
}
