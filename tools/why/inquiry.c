#include "tools/why/inquiry.h"

enum {
    MOST_LEGS = 2000,
};

struct gv_cause gv_piece_of(struct gv_inquiry *inquiry, const struct gv_visit *visit,
                            enum gv_cause_kind kind, enum gv_cause_detail detail, uint32_t cpu)
{
    return (struct gv_cause){
        .kind = kind,
        .detail = detail,
        .priority = GV_NO_PRIORITY,
        .chain = visit->chain,
        .thread = visit->task,
        .thread_priority = gv_history_priority(inquiry->history, visit->task, visit->from),
        .cpu = cpu,
    };
}

void gv_charge_sleep(struct gv_cause *piece, const struct gv_hop *hop)
{
    piece->detail = GV_DETAIL_SLEPT;
    piece->cpu = GV_NO_CPU;
    piece->chain = hop;
    piece->thread = hop->task;
    piece->priority = piece->thread_priority = hop->priority;
    piece->task = hop->before ? hop->task : NULL;
}

void gv_charge_blocker(struct gv_cause *piece, const struct gv_visit *visit)
{
    if (visit->lock) {
        piece->kind = GV_CAUSE_LOCK;
        piece->blocker = visit->lock->blocker;
        piece->lock = visit->lock;
        piece->task = visit->lock->waker_task;
    } else if (visit->resource) {
        piece->kind = GV_CAUSE_BLOCKED;
        piece->blocker = visit->resource->blocker;
        /* The work of a journal's thread or a flusher is the disk's. */
        if (visit->task->kernel && piece->detail == GV_DETAIL_RAN)
            gv_charge_sleep(piece, visit->resource);
    }
}

uint64_t gv_add_piece(struct gv_inquiry *inquiry, struct gv_cause piece, uint64_t ns)
{
    piece.ns = ns;
    gv_causes_add(&inquiry->causes, piece);
    return ns;
}

void gv_add_leg(struct gv_inquiry *inquiry, const struct gv_visit *visit, struct gv_leg leg)
{
    struct gv_delay *delay = inquiry->causes.delay;
    leg.task = visit->task;
    leg.from = visit->from;
    leg.to = visit->to;
    leg.depth = visit->depth;
    if (delay->legs.count < MOST_LEGS && leg.from < leg.to)
        GV_PUSH(&delay->legs, leg);
}

void gv_explain_unknown(struct gv_inquiry *inquiry, struct gv_visit visit, uint64_t to,
                        const struct gv_gap *gap)
{
    struct gv_cause piece = gv_piece_of(inquiry, &visit, GV_CAUSE_UNKNOWN,
                                        gap ? GV_DETAIL_GAP : GV_DETAIL_UNSEEN, GV_NO_CPU);
    if (to <= visit.from)
        return;
    visit.to = to;
    piece.gap = gap;
    if (!gap && visit.chain && to <= visit.task->birth) {
        piece.kind = GV_CAUSE_BLOCKED;
        piece.detail = GV_DETAIL_NOT_BORN;
    } else if (gv_thread_never_ran(inquiry->history, visit.thread)) {
        piece.kind = GV_CAUSE_BLOCKED;
        piece.detail = GV_DETAIL_NEVER_RAN;
    }
    gv_add_piece(inquiry, piece, to - visit.from);
    gv_add_leg(inquiry, &visit, (struct gv_leg){.kind = piece.kind, .cpu = GV_NO_CPU});
}
