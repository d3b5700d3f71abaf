/*
 * All that is known of a capture but its events: tables that grow as it is read. Their size
 * follows the number of tasks, gaps and epochs, never that of events. Whatever they point to stays
 * where it is until the model is freed.
 */
#pragma once

#include "common/cpuset.h"
#include "protocol/names.pb-c.h"
#include "protocol/span_edges.h"
#include "tools/model/tasks.h"
#include "tools/model/types.h"

#define GV_STILL_OPEN UINT64_MAX

struct gv_gap {
    int32_t cpu; /* -1 for all */
    Gv__Gap__Reason reason;
    uint64_t from;
    uint64_t to; /* GV_STILL_OPEN until it closes, or the capture ends */
    const char *detail;
    const uint32_t *events; /* the types that it hides */
    size_t event_count;     /* 0 for all */
    uint32_t index;         /* in gv_model.gaps */
    bool hides_markers;     /* whatever its reason; see gv_gap_hides_markers */
};

/* One event on one CPU. In a settled ledger, counted = delivered + lost + dropped. */
struct gv_account {
    uint64_t counted;
    uint64_t delivered;
    uint64_t lost;
    uint64_t dropped;
    uint64_t written; /* into frames, by the last ledger */
};

struct gv_cpu_description {
    uint64_t time;
    const Gv__Cpu *cpu;
};

struct gv_cpu {
    bool exists;
    GV_VECTOR(struct gv_cpu_description) descriptions; /* by time; there may be none */
    GV_VECTOR(struct gv_account) accounts;             /* by event type, as far as there are any */
    uint64_t ring_lost;                                /* records of any kind */
};

struct gv_epoch {
    uint64_t time;   /* reading from here gives every event after this */
    uint64_t offset; /* of its first frame, in the stream */
    size_t running_count;
    struct gv_running {
        uint32_t cpu;
        int32_t tid;
    } * running;
    uint64_t end;    /* the offset after its last frame of samples that is of use */
    bool after_skip; /* frames before it are missing or of no use */
};

/* A span that was under way as the first epoch began. */
struct gv_earlier_span {
    const Gv__OpenSpan *message;
    const struct gv_task *task; /* who began it */
};

struct gv_model {
    const Gv__Summary *summary;
    const Gv__Attrs *attrs; /* NULL until the opening has been read; so are the types */
    GV_VECTOR(struct gv_event_type) types;
    struct tep_handle *formats;
    struct gv_span_rules *span_rules;
    bool has_probes;       /* or pairs: some spans are made of other events than markers */
    uint64_t timer_period; /* of a timer that samples every busy CPU, or 0 */

    struct gv_tasks tasks;
    bool tasks_partial;              /* the board hit a limit, and left some out */
    GV_VECTOR(struct gv_cpu) cpus;   /* by number */
    struct gv_cpu board;             /* the accounts of events that have no CPU */
    GV_VECTOR(struct gv_gap *) gaps; /* in order of arrival */
    GV_VECTOR(struct gv_gap *) open_gaps;
    GV_VECTOR(struct gv_epoch) epochs;
    GV_VECTOR(struct gv_earlier_span) earlier_spans; /* oldest first */
    GV_VECTOR(Gv__Clocks) clocks;                    /* at the start, and after each jump */
    GV_VECTOR(const Gv__Names *) names; /* in order of arrival; naming.h makes use of them */
    GV_VECTOR(const Gv__Firing *) firings;

    uint64_t start_time;
    uint64_t end_time; /* as far as it has been read */
    bool settled;      /* `counted` is known */
    bool lost_derived;
    bool skipped; /* some frames did not reach this reader, or were of no use */
    /* One more than the number of epochs whose samples precede the last ledger; 0 once `dropped`
     * has been worked out from that ledger. */
    size_t ledger_due;
    struct gv_error first_damage; /* its cause is empty if nothing was damaged */
    Gv__Cost cost;
    const Gv__End *end; /* only a complete capture has one */
    uint64_t size;      /* in bytes */
    bool finished;      /* there is no more to read, with or without an end */
    /* Where a second capture begins in the same file or pipe, or 0. That one is not read. */
    uint64_t next_capture;
    struct gv_arena arena;
};

/* All zeroes is an empty model. */
void gv_model_clear(struct gv_model *model);

/* Both messages must live as long as the model, as they do in its arena. */
int gv_model_open(struct gv_model *model, const Gv__Summary *summary, const Gv__Attrs *attrs,
                  struct gv_error *error);

/* The part of gv_model_open that makes `span_rules`. */
void gv_model_open_spans(struct gv_model *model);
/* Adds to the probes and pairs that the capture was recorded with. They go into its summary too. */
int gv_model_add_spans(struct gv_model *model, const struct gv_span_options *spans,
                       struct gv_error *error);

/*
 * Takes in a message that follows the opening, by the type of its frame, and copies what it keeps.
 * Fails if the message is over a limit, or names what the capture lacks.
 */
int gv_model_take(struct gv_model *model, uint8_t type, const ProtobufCMessage *message,
                  struct gv_error *error);

/* The highest number that a CPU of this capture may have. Any thread may ask. */
uint32_t gv_model_highest_cpu(const struct gv_model *model);
/* Fails if a CPU's number is higher. */
int gv_model_check_cpu(const struct gv_model *model, uint32_t cpu, struct gv_error *error);
/* The account of a type on a CPU that has passed that check, or on GV_NO_CPU. */
struct gv_account *gv_model_account(struct gv_model *model, uint32_t cpu, uint32_t type);
/* Works out `dropped`, if the last ledger is due now that the samples of `epochs` epochs are
 * counted. */
void gv_model_count_drops(struct gv_model *model, size_t epochs);
/* How many events have been delivered. */
uint64_t gv_model_event_count(const struct gv_model *model);
/* Closes every open gap. */
void gv_model_close_gaps(struct gv_model *model, uint64_t time);

/* Whether a gap hides the events of a type, and whether it hides who ran. */
bool gv_gap_hides(const struct gv_gap *gap, const struct gv_event_type *type);
bool gv_gap_hides_switches(const struct gv_gap *gap, const struct gv_model *model);

/* What a CPU was at `time`, when it was last online if it was not; or NULL. */
const Gv__Cpu *gv_model_cpu_at(const struct gv_model *model, uint32_t cpu, uint64_t time);
/* The process of the command that was recorded, or NULL. */
static inline const struct gv_process *gv_model_command(const struct gv_model *model)
{
    int32_t pid = model->summary->command_pid;
    return pid > 0 ? gv_tasks_process_at(&model->tasks, pid, model->start_time) : NULL;
}

/* The type with this name, or NULL. */
const struct gv_event_type *gv_model_type(const struct gv_model *model, const char *name);
/* The first type with this role, or NULL. */
const struct gv_event_type *gv_model_role(const struct gv_model *model, enum gv_role role);
/* Whether switches were recorded, in either way. */
bool gv_model_has_switches(const struct gv_model *model);
