#include "daemon/signals/markers.h"

#include <signal.h>

#include "common/clock.h"
#include "daemon/signals/door.h"
#include "daemon/signals/mark_ring.h"
#include "daemon/signals/open_spans.h"
#include "daemon/triggers/judge.h"
#include "protocol/gavial_mark.h"
#include "protocol/message.h"
#include "protocol/signals.h"

/* Rings are address space more than memory: only the slots that were used have pages. */
#define MAX_RINGS 1024
#define MAX_MAPPED ((sizeof(void *) > 4 ? 1024 : 256) * GV_MIB)
/* Anyone may make markers, and must not keep the loop from the kernel's rings. */
#define MAX_IN_ROUND 131072
#define QUIET_WATCH (100 * GV_MILLISECOND)
#define BUSY_WATCH (10 * GV_MILLISECOND)

_Static_assert((int)GAVIAL_MARK_ID_END == (int)GV_MARKER_ID_END, "the kinds must agree");

struct gv_markers {
    uint16_t type;
    uint16_t loss_type;
    struct gv_door *door;
    GV_VECTOR(struct gv_mark_ring) rings;
    size_t mapped;
    bool overrun;
    /* A flight recorder looks between rounds only while a program is busy, and keeps `spans`. */
    bool flight;
    struct gv_open_spans spans;

    struct gv_outlet *outlet; /* NULL until it has begun */
    uint64_t start_time;
    uint64_t end_time;
    uint64_t now;
    uint64_t drained_at; /* all markers and rings that came before this have been taken */
    uint64_t swept_at;
    uint64_t busy_at;
    struct event *watch; /* looks between rounds for a ring that is filling */
    struct event *wake;
};

/* `ring` is the one that gave the marker, or NULL for the record of a loss. */
static void write_marker(struct gv_markers *markers, const struct gv_mark_ring *ring, int32_t pid,
                         int32_t tid, uint64_t time, struct gv_marker_record record,
                         struct gv_bytes text)
{
    uint8_t raw[sizeof(record) + GAVIAL_MARK_TEXT];
    uint64_t placed = GV_MAX(time, markers->outlet->floor);
    record.late = placed - time;
    memcpy(raw, &record, sizeof(record));
    memcpy(raw + sizeof(record), text.data, text.size);
    const struct gv_sample sample = {
        .time = placed,
        .pid = pid,
        .tid = tid,
        .event = ring ? markers->type : markers->loss_type,
        .raw = {raw, sizeof(record) + text.size},
    };
    struct gv_judge *judge = markers->outlet->journal->judge;
    if (judge)
        gv_judge_marker(judge, &sample, ring ? ring->uid : 0);
    if (markers->flight)
        gv_open_spans_take(&markers->spans, &sample);
    gv_outlet_write(markers->outlet, sample);
}

/* A `pid` of 0 is nobody in particular, and a `count` of 0 an unknown number. */
static void write_loss(struct gv_markers *markers, pid_t pid, uint64_t count, uint64_t time)
{
    markers->outlet->tallies[markers->type].lost += count;
    write_marker(markers, NULL, pid, pid ?: -1, time,
                 (struct gv_marker_record){GV_MARKER_LOST, .value = (double)count},
                 (struct gv_bytes){(const uint8_t *)"", 0});
}

static void tell_loss(struct gv_markers *markers, struct gv_mark_ring *ring, uint64_t time)
{
    if (ring->lost)
        write_loss(markers, ring->pid, ring->lost, time);
    ring->lost = 0;
}

static void take(void *context, struct gv_mark_ring *ring, const struct gavial_mark_slot *slot)
{
    struct gv_markers *markers = context;
    /* One from the future would wait at the host for ever. */
    if (slot->time > markers->now)
        markers->now = gv_now();
    uint64_t time = GV_MIN(slot->time, markers->now);
    if (time < markers->start_time || (markers->end_time && time > markers->end_time))
        return;
    tell_loss(markers, ring, time);
    bool known = slot->kind >= GV_MARKER_INSTANT && slot->kind <= GV_MARKER_ID_END &&
                 slot->kind != GV_MARKER_LOST;
    int32_t tid = ring->foreign || slot->tid <= 0 ? ring->pid : slot->tid;
    write_marker(
        markers, ring, ring->pid, tid ?: -1, time,
        (struct gv_marker_record){known ? slot->kind : GV_MARKER_INSTANT, slot->tid,
                                  .value = slot->value},
        (struct gv_bytes){(const uint8_t *)slot->text, GV_MIN(slot->length, GAVIAL_MARK_TEXT)});
}

static void close_ring(struct gv_markers *markers, struct gv_mark_ring *ring)
{
    markers->mapped -= gavial_mark_size(ring->slots);
    gv_mark_ring_close(ring);
}

/* With `sweep`, lets go of the rings of processes that have ended. */
static void read_rings(struct gv_markers *markers, bool sweep)
{
    size_t kept = 0, waiting = 0;
    GV_EACH (ring, &markers->rings) {
        uint32_t own = gv_mark_ring_waiting(ring);
        waiting += GV_MIN(own, ring->slots);
    }
    uint32_t most = MAX_IN_ROUND / (waiting > MAX_IN_ROUND ? (uint32_t)markers->rings.count : 1);
    markers->now = gv_now();
    GV_EACH (ring, &markers->rings) {
        bool last = markers->end_time ||
                    (sweep && ring->pid > 0 && kill(ring->pid, 0) < 0 && errno == ESRCH);
        if (gv_mark_ring_waiting(ring) > ring->slots / 8)
            markers->busy_at = markers->now;
        if (gv_mark_ring_find_clock(ring, markers->drained_at, markers->end_time) || last)
            gv_mark_ring_read(ring, most, last, take, markers);
        tell_loss(markers, ring, markers->end_time ?: markers->now);
        if (last)
            close_ring(markers, ring);
        else
            markers->rings.items[kept++] = *ring;
    }
    markers->rings.count = kept;
    if (sweep)
        markers->swept_at = markers->now;
}

static void arm_watch(struct gv_markers *markers)
{
    bool busy = markers->busy_at && markers->now - markers->busy_at < GV_SECOND;
    /* A little longer than a usual round, which then always comes first. */
    struct timeval delay = gv_timeval(busy ? BUSY_WATCH : QUIET_WATCH + BUSY_WATCH);
    if (markers->rings.count && markers->watch && (busy || !markers->flight))
        event_add(markers->watch, &delay);
}

static void on_watch(evutil_socket_t fd, short what, void *context)
{
    struct gv_markers *markers = context;
    markers->now = gv_now();
    GV_EACH (ring, &markers->rings)
        if (gv_mark_ring_waiting(ring) > ring->slots / 8)
            event_active(markers->wake, EV_TIMEOUT, 0);
    arm_watch(markers);
}

static bool has_room(const struct gv_markers *markers, const struct gv_mark_ring *ring)
{
    return markers->rings.count < MAX_RINGS &&
           markers->mapped + gavial_mark_size(ring->slots) <= MAX_MAPPED;
}

static void on_offer(void *context, int fd, pid_t pid, bool sent)
{
    struct gv_markers *markers = context;
    struct gv_mark_ring ring;
    errno = 0;
    if (!gv_mark_ring_open(&ring, fd, pid, sent)) {
        markers->overrun |= errno == ENOMEM || errno == EAGAIN;
        return;
    }
    GV_EACH (known, &markers->rings) {
        if (known->inode == ring.inode && known->pid == ring.pid) {
            gv_mark_ring_close(&ring);
            return;
        }
    }
    if (!has_room(markers, &ring) && markers->outlet)
        read_rings(markers, true);
    if (!has_room(markers, &ring) || !GV_PUSH(&markers->rings, ring)) {
        markers->overrun = true;
        gv_mark_ring_close(&ring);
        return;
    }
    markers->mapped += gavial_mark_size(ring.slots);
    /* It was found by a search, and nobody knows how many markers it has made until now. */
    if (!sent && markers->outlet)
        write_loss(markers, pid, 0, markers->now);
    /* A program that has just begun may be in a hurry. */
    if (markers->watch) {
        markers->busy_at = markers->now = gv_now();
        event_add(markers->watch, &(struct timeval){0});
    }
}

static void on_overrun(void *context)
{
    ((struct gv_markers *)context)->overrun = true;
}

void gv_markers_drain(struct gv_markers *markers, uint64_t end_time)
{
    if (!markers->door)
        return;
    uint64_t began = gv_now();
    /* A ring that was sent before this round's time has markers that belong in it. */
    gv_door_empty(markers->door);
    markers->end_time = end_time;
    read_rings(markers, began - markers->swept_at >= GV_SECOND);
    markers->drained_at = began;
    if (markers->overrun)
        write_loss(markers, 0, 0, end_time ?: markers->now);
    markers->overrun = false;
    arm_watch(markers);
}

bool gv_markers_list_spans(struct gv_markers *markers, Gv__Epoch *epoch, struct gv_arena *arena)
{
    return gv_open_spans_list(&markers->spans, epoch, arena);
}

bool gv_markers_begin(struct gv_markers *markers, struct event_base *base,
                      struct gv_workers *workers, struct gv_outlet *outlet, uint64_t start_time,
                      struct event *wake)
{
    markers->outlet = outlet;
    markers->start_time = markers->busy_at = markers->now = start_time;
    markers->wake = wake;
    markers->watch = evtimer_new(base, on_watch, markers);
    GV_EACH (ring, &markers->rings)
        gv_mark_ring_catch_up(ring);
    if (markers->watch && markers->rings.count)
        event_add(markers->watch, &(struct timeval){0});
    return markers->watch && (!markers->door || gv_door_listen(markers->door, base, workers));
}

static Gv__EventType *add_type(Gv__Attrs *attrs, struct gv_arena *arena, char *name,
                               uint16_t *index)
{
    *index = (uint16_t)attrs->n_events;
    Gv__EventType *type = GV_MESSAGE_ADD(attrs, events, &gv__event_type__descriptor, arena);
    if (!type)
        return NULL;
    type->name = name;
    type->kind = GV__EVENT_TYPE__KIND__MARKER;
    type->parts = GV_PART_IDS | GV_PART_RAW;
    return type;
}

static bool set_up(struct gv_markers *markers, Gv__Attrs *attrs, struct gv_arena *arena)
{
    struct gv_error note = {0};
    markers->drained_at = gv_now();
    markers->door = gv_door_new((struct gv_door_owner){markers, on_offer, on_overrun}, &note);
    /* Whoever may capture only their own command expects no more of its markers. */
    if (*note.cause && !(markers->door && attrs->command_only)) {
        Gv__Problem *problem = GV_MESSAGE_ADD(attrs, notes, &gv__problem__descriptor, arena);
        if (!gv_problem_set(problem, &note, arena))
            return false;
    }
    if (!markers->door)
        return true;
    Gv__EventType *type = add_type(attrs, arena, "marker", &markers->type);
    if (type)
        type->counting = GV__EVENT_TYPE__COUNTING__HITS;
    return type && add_type(attrs, arena, "marker:lost", &markers->loss_type);
}

struct gv_markers *gv_markers_new(Gv__Attrs *attrs, bool flight, struct gv_arena *arena,
                                  struct gv_error *error)
{
    struct gv_markers *markers = calloc(1, sizeof(*markers));
    if (markers)
        markers->flight = flight;
    if (markers && set_up(markers, attrs, arena))
        return markers;
    gv_markers_free(markers);
    gv_fail_memory(error);
    return NULL;
}

void gv_markers_free(struct gv_markers *markers)
{
    if (!markers)
        return;
    gv_door_free(markers->door);
    GV_EACH (ring, &markers->rings)
        gv_mark_ring_close(ring);
    GV_RELEASE(&markers->rings);
    gv_open_spans_clear(&markers->spans);
    gv_event_free(markers->watch);
    free(markers);
}
