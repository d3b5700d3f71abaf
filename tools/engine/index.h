/*
 * What lets a query begin and end in the middle of a file, and still give what a full read gives.
 * The first query of a file reads all of it, and makes the index on its way. These always hold:
 *
 * - A checkpoint is a place in the ordered events. It holds the state of the resolver, the CPUs and
 * the threads there, and the epoch from which the later events can be decoded. The first is the
 * start.
 * - An interval is told when it ends, and only then is it known what it was. So the index keeps
 * each that crosses a checkpoint, for the queries that stop there.
 * - Checkpoints are as far apart as it takes to keep the index small beside the capture.
 *
 * A task or a gap is its index plus one, or 0 for none. The structures are written as they are. The
 * threads and the crossings, which are nearly all of it, stay packed until a query needs them.
 */
#pragma once

#include "tools/engine/states.h"
#include "tools/import/importer.h"

struct gv_checkpoint {
    uint64_t epoch;          /* no sample of an earlier one comes after it */
    uint64_t last_epoch;     /* no sample of a later one comes before it */
    uint64_t events;         /* that come before it */
    uint64_t latest;         /* the time of the latest of those */
    uint64_t earliest_after; /* of the events up to the next checkpoint that are out of order */
    uint64_t first_lane;     /* its lanes run to the next checkpoint's */
    /* Places in `records`: its threads, and then up to the next checkpoint's threads, the crossings
     * that were told in between. */
    uint64_t threads;
    uint64_t crossings;
    uint64_t earliest_crossing; /* the time at which the first of those began */
    /* For each role but that of switches: a checkpoint after which each CPU's last such event lies.
     */
    uint64_t look_back[GV_ROLES];
};

/* How reading stood as an epoch began. */
struct gv_epoch_start {
    uint64_t events; /* in the earlier epochs */
    struct gv_rounds rounds;
};

/* A CPU; or in the first lane of a checkpoint, the events that have none. */
struct gv_saved_lane {
    uint64_t since;   /* 0 if the slicer did not have it */
    uint32_t running; /* by the resolver */
    uint32_t task;    /* by the slicer */
    uint64_t switched_in;
};

/* All zeroes is no index. */
struct gv_index {
    bool complete; /* every sample is counted in the model, and no checkpoint will be added */
    GV_VECTOR(struct gv_checkpoint) checkpoints;
    GV_VECTOR(struct gv_epoch_start) epochs;
    GV_VECTOR(struct gv_saved_lane) lanes;
    struct gv_buffer records;

    /* While it is being made: by lane and role, how many checkpoints there were at the last event.
     */
    GV_VECTOR(uint64_t) last_seen;
};

void gv_index_clear(struct gv_index *index);

/* Making it. This adds the first checkpoint, and subscribes to what crosses the others. */
void gv_index_begin(struct gv_index *index, struct gv_subscribers *subscribers);
/* Give it each event but switches. */
void gv_index_note_event(struct gv_index *index, const struct gv_event *event);
/* Give it the time of each event that is earlier than one before it. */
void gv_index_note_late_event(struct gv_index *index, uint64_t time);
/* Adds a checkpoint if one is due. `place` has its first four fields. Returns whether it did. */
bool gv_index_offer(struct gv_index *index, struct gv_checkpoint place,
                    const struct gv_resolver *resolver, const struct gv_states *states);
/* Leaves only the first checkpoint. */
void gv_index_drop_checkpoints(struct gv_index *index);

/*
 * The last checkpoint before `from`. It is an earlier one if that is needed to give each CPU's last
 * event of the roles in `look_back`, which has a bit for each.
 */
size_t gv_index_start(const struct gv_index *index, uint64_t from, uint32_t look_back);
/* The first checkpoint after which no event is earlier than `to`; or 0 if there is none. */
size_t gv_index_stop(const struct gv_index *index, uint64_t to);
/* Puts a new resolver, and new states unless that is NULL, at a checkpoint. Their gaps are not
 * added. */
void gv_index_restore(const struct gv_index *index, size_t checkpoint, struct gv_resolver *resolver,
                      struct gv_states *states);
/* Gives `to` the intervals that began before `before`, and were told after a checkpoint. */
void gv_index_tell_crossings(const struct gv_index *index, size_t checkpoint, uint64_t before,
                             const struct gv_model *model, struct gv_subscribers *to);

/* For one who keeps intervals while the index is being made: its present state. */
static inline size_t gv_index_mark(const struct gv_index *index)
{
    return index->records.size;
}

/* Whether an interval that began before `before` has crossed a checkpoint since the mark. If not,
 * this moves the mark up. */
bool gv_index_has_crossing(const struct gv_index *index, size_t *mark, uint64_t before);

/* Appends a complete index, with all that the model has learnt from samples since it was scanned.
 */
void gv_index_write(const struct gv_index *index, const struct gv_model *model,
                    struct gv_buffer *out);
/* Fills an empty index, and a model that has only been scanned. Changes neither if the bytes do not
 * fit. */
bool gv_index_read(struct gv_index *index, struct gv_model *model, struct gv_bytes bytes);
