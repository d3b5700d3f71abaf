#include "daemon/capture/memory.h"

#include "common/units.h"
#include "daemon/capture/private.h"

/* A flight recorder keeps its log in memory, and in up to two files in /run as well. */
#define FLIGHT_COPIES 3
#define SMALLEST_DEFAULT_RING (64 * GV_KIB)

/* A one-shot capture's file is written only when its buffer is full, so both must fit at once. */
static uint64_t copies(const struct gv_capture *capture)
{
    if (capture->options.flight)
        return FLIGHT_COPIES;
    uint64_t count = 1;
    const struct gv_consumer *consumer;
    LIST_FOREACH (consumer, &capture->consumers, link)
        count += capture->options.one_shot && consumer->writes_to_memory;
    return count;
}

/* What a capture has taken so far, and the most that it may take. */
struct claim {
    uint64_t taken;
    uint64_t most;
};

static struct claim claim_of(const struct gv_capture *capture)
{
    uint64_t log = gv_log_size(&capture->journal.log);
    if (capture->phase >= GV_PHASE_STOPPING)
        return (struct claim){.taken = log, .most = log};
    if (!capture->rings_size)
        return (struct claim){0}; /* it has yet to be fitted */
    return (struct claim){
        .taken = log + (capture->phase == GV_PHASE_RUNNING ? capture->rings_size : 0),
        .most = capture->rings_size + copies(capture) * capture->options.buffer,
    };
}

int gv_memory_fit(struct gv_capture *capture, uint64_t available, struct gv_error *error)
{
    struct gv_plan *plan = capture->plan;
    struct claim others = {0};
    GV_EACH (other, &capture->setup.registry->captures) {
        struct claim claim = claim_of(*other);
        others.taken += claim.taken;
        others.most += claim.most;
    }
    uint64_t room = available / 2 + others.taken / 2;
    room -= GV_MIN(room, others.most);

    /* A CPU that is offline now gets its ring when it comes back. */
    uint64_t cpus = GV_MAX(capture->summary.n_cpus, 1);
    while (!plan->ring_chosen && plan->ring_size > SMALLEST_DEFAULT_RING &&
           plan->ring_size * cpus > room / 8)
        plan->ring_size /= 2;
    uint64_t rings = plan->ring_size * cpus;
    uint64_t most = (room - GV_MIN(room, rings)) / copies(capture);
    const char *beside = others.most ? " beside gaviald's other captures" : "";
    const char *cure = others.most ? "end another capture, or free some memory"
                                   : "free some memory, or raise the limit of gaviald's cgroup";
    if (most < GV_MIN_BUFFER) {
        gv_fail(error, "rings of %s and a buffer do not fit in half of the free memory (%s)%s",
                gv_format_size(rings).text, gv_format_size(available).text, beside);
        return gv_cure(error, "%s%s", plan->ring_chosen ? "lower --mmap-pages, " : "", cure);
    }
    capture->rings_size = rings;
    if (capture->options.buffer <= most)
        return 0;

    /* A quarter is left, so that the next capture is not refused for this one's sake. */
    size_t fitted = GV_MAX((size_t)(most / 4 * 3) / GV_MIN_BUFFER, 1) * GV_MIN_BUFFER;
    struct gv_error text;
    gv_fail(&text, "--buffer is %s, not %s, to fit in half of the free memory (%s)%s",
            gv_format_size(fitted).text, gv_format_size(capture->options.buffer).text,
            gv_format_size(available).text, beside);
    gv_cure(&text, "%s", cure);
    capture->options.buffer = fitted;
    return gv_plan_note(plan, &text, error);
}
