#include "daemon/triggers/moves.h"

#include "common/cursor.h"
#include "daemon/system/board.h"
#include "protocol/name_match.h"
#include "protocol/sched_events.h"
#include "protocol/tracepoint.h"

#define MAX_MOVES 262144
#define CACHE_SIZE 1024

struct task_fields {
    const struct tep_format_field *tid;
    const struct tep_format_field *comm;
};

struct source {
    int type;
    size_t size; /* of a raw record that has these fields */
    struct task_fields subject;
    struct task_fields outgoing;         /* of a switch */
    const struct tep_format_field *more; /* its prev_state, or a wakeup's common_flags */
    const struct tep_format_field *running;
};

enum {
    SWITCH,
    WAKING,
    WAKEUP_NEW,
    SOURCES,
};

/* Spares matching globs for each event. */
struct verdict {
    int32_t tid;
    bool ever_watched; /* of any thread that has had this place */
    char comm[GV_COMM_SIZE];
    uint64_t triggers;
};

struct gv_moves {
    struct gv_threads *threads;
    struct tep_handle *formats;
    struct source sources[SOURCES];
    struct gv_state_bits states;
    Gv__StateEncoding encoding;
    bool ids_agree; /* those of side-band records with those of raw fields */
    GV_VECTOR(struct gv_move) queue;
    uint32_t order;
    bool flooded;
    struct verdict cache[CACHE_SIZE];
};

/* Moves of no thread are few, and one that was missed could leave the threads blind for ever. */
static void push(struct gv_moves *moves, struct gv_move move)
{
    move.order = moves->order++;
    bool room = moves->queue.count < MAX_MOVES || move.kind >= GV_MOVE_GONE;
    moves->flooded |= !room || !GV_PUSH(&moves->queue, move);
}

static uint64_t match(const struct gv_triggers *triggers, int32_t tid, const char *comm)
{
    char name[GV_COMM_SIZE + 1] = "";
    memcpy(name, comm, GV_COMM_SIZE);
    uint64_t set = 0;
    for (size_t i = 0; i < triggers->list.count; i++) {
        const struct gv_trigger *trigger = &triggers->list.items[i];
        if (gv_trigger_is_on_threads(trigger) &&
            (trigger->tid ? trigger->tid == tid : gv_thread_name_matches(trigger->subject, name)))
            set |= (uint64_t)1 << i;
    }
    return set;
}

static uint32_t number_of(const struct tep_format_field *field, struct gv_bytes raw)
{
    return field->size >= 4 ? gv_load_u32(raw.data + field->offset) : raw.data[field->offset];
}

/* Fills in the thread, and returns whether it is watched. */
static bool identify(struct gv_moves *moves, struct task_fields fields, struct gv_bytes raw,
                     struct gv_move *move)
{
    move->tid = (int32_t)number_of(fields.tid, raw);
    if (move->tid <= 0)
        return false;
    memcpy(move->comm, raw.data + fields.comm->offset, GV_COMM_SIZE);
    struct verdict *verdict = &moves->cache[move->tid % CACHE_SIZE];
    if (verdict->tid != move->tid || memcmp(verdict->comm, move->comm, GV_COMM_SIZE) != 0) {
        verdict->tid = move->tid;
        memcpy(verdict->comm, move->comm, GV_COMM_SIZE);
        verdict->triggers = match(moves->threads->triggers, move->tid, move->comm);
        verdict->ever_watched |= verdict->triggers != 0;
        if (!verdict->triggers && verdict->ever_watched)
            push(moves, (struct gv_move){move->time, .tid = move->tid, .kind = GV_MOVE_GONE});
    }
    move->triggers = verdict->triggers;
    return move->triggers;
}

void gv_moves_sample(struct gv_moves *moves, int type, const struct gv_sample *sample)
{
    const struct source *source = moves->sources;
    const struct source *end = source + SOURCES;
    while (source < end && source->type != type)
        source++;
    if (source == end || sample->raw.size < source->size)
        return;
    struct gv_move move = {sample->time, .kind = GV_MOVE_BORN};
    if (source == &moves->sources[SWITCH]) {
        struct gv_move out = {sample->time, .kind = GV_MOVE_OUT};
        if (identify(moves, source->outgoing, sample->raw, &out)) {
            uint32_t flags = gv_state_flags(moves->encoding, number_of(source->more, sample->raw),
                                            gv_comm_may_idle(out.comm));
            out.state = gv_task_state_of(&moves->states, flags);
            push(moves, out);
        }
        move.kind = GV_MOVE_IN;
    } else if (source == &moves->sources[WAKING]) {
        move.kind = GV_MOVE_WOKEN;
        move.waker = (int32_t)number_of(source->running, sample->raw);
        move.by_interrupt =
            gv_context_of_flags(number_of(source->more, sample->raw)) != GV_CONTEXT_THREAD;
    }
    if (identify(moves, source->subject, sample->raw, &move))
        push(moves, move);
}

/* A thread's cycle ends at its exit, and when it takes another name. */
void gv_moves_task(struct gv_moves *moves, const Gv__TaskRecord *record)
{
    if (record->kind != GV__TASK_RECORD__KIND__FORK && moves->ids_agree && record->tid > 0 &&
        moves->cache[record->tid % CACHE_SIZE].ever_watched)
        push(moves, (struct gv_move){record->time, .tid = record->tid, .kind = GV_MOVE_GONE});
}

static bool hides_moves(const struct gv_moves *moves, const Gv__Gap *gap)
{
    for (size_t i = 0; i < gap->n_events; i++)
        for (size_t source = 0; source < SOURCES; source++)
            if ((int)gap->events[i] == moves->sources[source].type)
                return true;
    return !gap->n_events;
}

void gv_moves_gap(struct gv_moves *moves, const Gv__Gap *gap)
{
    if (!hides_moves(moves, gap))
        return;
    uint64_t time = gap->to ?: gap->from;
    switch (gap->reason) {
    case GV__GAP__REASON__LOST: /* it is told once, when it is over */
        push(moves, (struct gv_move){gap->from, .kind = GV_MOVE_BLIND});
        push(moves, (struct gv_move){time, .kind = GV_MOVE_SIGHT});
        break;
    case GV__GAP__REASON__THROTTLED:
    case GV__GAP__REASON__PAUSED:
    case GV__GAP__REASON__FAILED:
        push(moves, (struct gv_move){time, .kind = gap->to ? GV_MOVE_SIGHT : GV_MOVE_BLIND});
        break;
    default:
        push(moves, (struct gv_move){time, .kind = GV_MOVE_FORGET});
    }
}

static int by_time(const void *left, const void *right)
{
    const struct gv_move *a = left, *b = right;
    return GV_COMPARE(a->time, b->time) ?: GV_COMPARE((int32_t)(a->order - b->order), 0);
}

void gv_moves_release(struct gv_moves *moves, uint64_t time)
{
    GV_SORT(&moves->queue, by_time);
    if (moves->flooded)
        gv_threads_take(moves->threads, &(struct gv_move){.kind = GV_MOVE_FORGET});
    size_t kept = 0;
    GV_EACH (move, &moves->queue) {
        if (moves->flooded && move->kind < GV_MOVE_GONE)
            continue;
        /* A ring that was drained earlier may have had something before it since. */
        if (move->time > time)
            moves->queue.items[kept++] = *move;
        else
            gv_threads_take(moves->threads, move);
    }
    moves->queue.count = kept;
    moves->flooded = false;
    gv_threads_review(moves->threads, time);
}

static struct task_fields fields_of(struct tep_event *event, const char *tid, const char *comm)
{
    return (struct task_fields){tep_find_field(event, tid), tep_find_field(event, comm)};
}

static bool fits(struct source *source, const struct tep_format_field *field, int size)
{
    if (!field || field->offset < 0 || field->size < size)
        return false;
    source->size = GV_MAX(source->size, (size_t)field->offset + (size_t)field->size);
    return true;
}

static int find_source(struct gv_moves *moves, const Gv__Attrs *attrs, size_t which,
                       struct gv_error *error)
{
    static const char *const names[] = {GV_SWITCH_NAME, GV_WAKING_NAME, GV_WAKEUP_NEW_NAME};
    struct source *source = &moves->sources[which];
    while (strcmp(attrs->events[source->type]->name, names[which]) != 0)
        source->type++;
    const char *format = attrs->events[source->type]->format;
    struct tep_event *event = gv_formats_add(moves->formats, names[which], format, error);
    if (!event)
        return -1;
    source->subject = source->outgoing =
        fields_of(event, GV_TARGET_TID_FIELD, GV_TARGET_COMM_FIELD);
    source->more = tep_find_any_field(event, which == SWITCH ? "prev_state" : GV_FLAGS_FIELD);
    source->running = tep_find_common_field(event, "common_pid");
    if (which == SWITCH) {
        source->subject = fields_of(event, "next_pid", "next_comm");
        source->outgoing = fields_of(event, "prev_pid", "prev_comm");
        moves->states = gv_state_bits_of(format);
        moves->encoding = gv_state_encoding_of(attrs->events[source->type]);
    }
    if (fits(source, source->subject.tid, 4) && fits(source, source->subject.comm, GV_COMM_SIZE) &&
        fits(source, source->outgoing.tid, 4) &&
        fits(source, source->outgoing.comm, GV_COMM_SIZE) && fits(source, source->more, 1) &&
        fits(source, source->running, 4))
        return 0;
    return gv_fail(error, "the format of %s lacks a task's id, name or state", names[which]);
}

struct gv_moves *gv_moves_new(const struct gv_plan *plan, struct gv_threads *threads,
                              struct gv_error *error)
{
    struct gv_moves *moves = calloc(1, sizeof(*moves));
    if (moves) {
        moves->threads = threads;
        moves->ids_agree = !gv_board_in_pid_namespace();
        moves->formats = gv_formats_new(plan->attrs->kernel_word_size);
    }
    int result = moves && moves->formats ? 0 : gv_fail_memory(error);
    for (size_t which = 0; result == 0 && which < SOURCES; which++)
        result = find_source(moves, plan->attrs, which, error);
    if (result == 0)
        return moves;
    gv_moves_free(moves);
    return NULL;
}

void gv_moves_free(struct gv_moves *moves)
{
    if (!moves)
        return;
    if (moves->formats)
        tep_free(moves->formats);
    GV_RELEASE(&moves->queue);
    free(moves);
}
