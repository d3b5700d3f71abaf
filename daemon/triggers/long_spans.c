#include "daemon/triggers/long_spans.h"

#include <signal.h>
#include <string.h>
#include <xxhash.h>

#include "protocol/message.h"
#include "protocol/name_match.h"
#include "protocol/pairing.h"

enum {
    MOST_QUEUED = 65536,
    MOST_OPEN = 4096,
    MOST_NAMES = 1024,
    COMMON_PID_AT = 4,
};

struct name {
    uint64_t triggers; /* the set of those that it matches */
    char text[];
};

/* Who began a span, and what it is called. */
struct origin {
    const struct name *name;
    int32_t tid;
    int64_t uid;
};

struct queued {
    struct gv_edge edge; /* a loss has no match, and its `frame` is when it ends */
    struct origin origin;
    uint32_t order;
};

struct open_span {
    struct gv_open_edge open;
    struct origin origin;
    uint64_t waiting; /* the triggers that it has yet to fire */
};

struct gv_long_spans {
    const struct gv_triggers *triggers;
    const struct gv_span_rules *rules;
    void (*fire)(void *context, const Gv__Firing *firing);
    void *context;
    struct gv_map names;
    GV_VECTOR(struct queued) queue;
    uint32_t order;
    struct origin origin; /* of the sample that is being taken */
    struct gv_pairing pairing;
    uint64_t blind_until;
};

static void drop(struct gv_long_spans *spans, struct gv_open_edge *open)
{
    gv_pairing_remove(&spans->pairing, open);
    free(open);
}

static void drop_all(struct gv_long_spans *spans)
{
    while (spans->pairing.count)
        drop(spans, gv_pairing_oldest(&spans->pairing));
}

/* NULL if it matches no trigger. Past the limit, new names are told by their trigger's glob. */
static const struct name *find_name(struct gv_long_spans *spans, const char *text)
{
    uint64_t key = XXH3_64bits(text, strlen(text)), set = 0;
    struct name *name = gv_map_get(&spans->names, key);
    if (name)
        return name;
    for (size_t i = 0; i < spans->triggers->list.count; i++) {
        const struct gv_trigger *trigger = &spans->triggers->list.items[i];
        if (trigger->kind == GV__FIRING__KIND__SPAN && gv_text_matches(trigger->subject, text))
            set |= (uint64_t)1 << i;
    }
    if (set && spans->names.count >= MOST_NAMES) {
        text = spans->triggers->list.items[__builtin_ctzll(set)].subject;
        name = gv_map_get(&spans->names, key = set);
    }
    if (name || !set || !(name = malloc(sizeof(*name) + strlen(text) + 1)))
        return name;
    name->triggers = set;
    memcpy(name->text, text, strlen(text) + 1);
    if (!gv_map_put(&spans->names, key, name))
        free(GV_TAKE(name));
    return name;
}

void gv_long_spans_blind(struct gv_long_spans *spans, uint64_t from, uint64_t to)
{
    if (spans->queue.count && !GV_LAST(&spans->queue).edge.match) {
        struct queued *last = &GV_LAST(&spans->queue);
        last->edge.time = GV_MIN(last->edge.time, from);
        last->edge.frame = GV_MAX(last->edge.frame, to);
    } else if (!GV_PUSH(&spans->queue, (struct queued){.edge = {.time = from, .frame = to}})) {
        drop_all(spans);
        spans->blind_until = GV_MAX(spans->blind_until, to);
    }
}

static void queue_edge(void *context, const struct gv_edge *edge)
{
    struct gv_long_spans *spans = context;
    struct queued queued = {.edge = *edge, .origin = spans->origin, .order = spans->order++};
    if (edge->kind == GV_EDGE_BEGIN)
        queued.origin.name = find_name(spans, edge->name);
    queued.edge.name = NULL;
    /* Any call can show that another has been left. */
    if (edge->kind == GV_EDGE_BEGIN && !queued.origin.name && !edge->fixed_frame)
        return;
    if (spans->queue.count >= MOST_QUEUED || !GV_PUSH(&spans->queue, queued))
        gv_long_spans_blind(spans, edge->time, edge->time);
}

void gv_long_spans_sample(struct gv_long_spans *spans, const struct gv_sample *sample, int64_t uid)
{
    if (!gv_span_rules_use(spans->rules, sample->event))
        return;
    spans->origin = (struct origin){.tid = sample->tid, .uid = uid};
    if (uid < 0 && sample->raw.size >= COMMON_PID_AT + sizeof(int32_t))
        memcpy(&spans->origin.tid, sample->raw.data + COMMON_PID_AT, sizeof(int32_t));
    gv_span_rules_apply(spans->rules, sample, queue_edge, spans);
}

/* A thread that is gone ends its spans unseen. */
static bool has_died(const struct open_span *span)
{
    return span->open.begin.owner && span->origin.tid > 0 && kill(span->origin.tid, 0) < 0 &&
           errno == ESRCH;
}

static void judge(struct gv_long_spans *spans, struct open_span *span, uint64_t time, bool ongoing)
{
    uint64_t from = span->open.begin.time;
    for (uint64_t left = span->waiting; left; left &= left - 1) {
        size_t index = (size_t)__builtin_ctzll(left);
        uint64_t limit = spans->triggers->list.items[index].limit;
        if (time <= from + limit)
            continue;
        span->waiting &= ~((uint64_t)1 << index);
        if (ongoing && has_died(span))
            continue;
        Gv__Firing firing = GV__FIRING__INIT;
        firing.kind = GV__FIRING__KIND__SPAN;
        firing.index = (uint32_t)index;
        firing.from = from;
        firing.time = from + limit;
        firing.to = time;
        firing.ongoing = ongoing;
        firing.limit_ns = limit;
        firing.tid = span->origin.tid;
        firing.text = gv_binary_of(span->origin.name->text);
        if (span->origin.uid >= 0) {
            firing.marker_owner_case = GV__FIRING__MARKER_OWNER_UID;
            firing.uid = (uint32_t)span->origin.uid;
        }
        spans->fire(spans->context, &firing);
    }
}

static void take(struct gv_long_spans *spans, const struct queued *queued)
{
    const struct gv_edge *edge = &queued->edge;
    if (!edge->match) {
        GV_EACH_OPEN (struct open_span, span, &spans->pairing)
            if (!span->open.left)
                judge(spans, span, edge->time, true);
        drop_all(spans);
        spans->blind_until = GV_MAX(spans->blind_until, edge->frame);
        return;
    }
    struct gv_pairing_step step = gv_pairing_take(&spans->pairing, edge);
    if (step.ended)
        judge(spans, (struct open_span *)step.ended, edge->time, false);
    if (step.ended || step.stale)
        drop(spans, step.ended ?: step.stale);
    if (!step.begins || !queued->origin.name || edge->time <= spans->blind_until)
        return;
    if (spans->pairing.count == MOST_OPEN)
        drop(spans, gv_pairing_oldest(&spans->pairing));
    struct open_span *span = malloc(sizeof(*span));
    if (span && gv_pairing_add(&spans->pairing, &span->open, edge)) {
        span->origin = queued->origin;
        span->waiting = queued->origin.name->triggers;
    } else {
        free(span);
    }
}

static int by_time(const void *left, const void *right)
{
    const struct queued *a = left, *b = right;
    return GV_COMPARE(a->edge.time, b->edge.time) ?: GV_COMPARE((int32_t)(a->order - b->order), 0);
}

void gv_long_spans_round(struct gv_long_spans *spans, uint64_t time)
{
    size_t kept = 0;
    GV_SORT(&spans->queue, by_time);
    GV_EACH (queued, &spans->queue) {
        if (queued->edge.time <= time)
            take(spans, queued);
        else
            spans->queue.items[kept++] = *queued;
    }
    spans->queue.count = kept;
    GV_EACH_OPEN (struct open_span, span, &spans->pairing)
        if (!span->open.left)
            judge(spans, span, time, true);
}

struct gv_long_spans *gv_long_spans_new(const struct gv_triggers *triggers,
                                        const struct gv_span_rules *rules,
                                        void (*fire)(void *context, const Gv__Firing *firing),
                                        void *context)
{
    struct gv_long_spans *spans = malloc(sizeof(*spans));
    if (spans)
        *spans = (struct gv_long_spans){
            .triggers = triggers, .rules = rules, .fire = fire, .context = context};
    return spans;
}

void gv_long_spans_free(struct gv_long_spans *spans)
{
    if (!spans)
        return;
    drop_all(spans);
    gv_pairing_clear(&spans->pairing);
    size_t position = 0;
    for (struct name *name; (name = gv_map_next(&spans->names, &position));)
        free(name);
    gv_map_clear(&spans->names);
    GV_RELEASE(&spans->queue);
    free(spans);
}
