#include "tools/why/usual.h"

#include "common/clock.h"

enum {
    MOST_SAMPLED = 512,
    LEAST_JOBS = 6,
    /* An unusual job is this many times the 90th percentile, */
    TAIL_RATIO = 10,
    /* or lies above a break in the lengths of this ratio. */
    BREAK_RATIO = 6,
    LEAST_BIMODAL = 4,
};

struct lengths {
    GV_VECTOR(uint64_t) list;
};

static uint64_t length_of(const struct gv_job *job)
{
    return job->to - job->from;
}

static int ascending(const void *left, const void *right)
{
    return GV_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The first length above a break that leaves a quarter of the jobs or fewer; or UINT64_MAX. */
static uint64_t find_break(const struct gv_jobs *jobs, uint64_t least, struct lengths *tall)
{
    uint64_t below = 0;
    tall->list.count = 0;
    GV_EACH (job, &jobs->list) {
        if (length_of(job) >= least)
            GV_PUSH(&tall->list, length_of(job));
        else
            below = GV_MAX(below, length_of(job));
    }
    GV_SORT(&tall->list, ascending);
    for (size_t i = 0; i < tall->list.count; below = tall->list.items[i++])
        if (tall->list.items[i] / BREAK_RATIO >= below &&
            4 * (tall->list.count - i) <= jobs->list.count)
            return tall->list.items[i];
    return UINT64_MAX;
}

static bool is_bimodal(const struct gv_jobs *jobs, uint64_t unusual)
{
    uint64_t count = 0, total = 0, in_a_row = 0, most_in_a_row = 0;
    GV_EACH (job, &jobs->list) {
        bool tall = length_of(job) >= unusual;
        count += tall;
        total += tall ? length_of(job) : 0;
        in_a_row = tall ? in_a_row + 1 : 0;
        most_in_a_row = GV_MAX(most_in_a_row, in_a_row);
    }
    uint64_t all = GV_LAST(&jobs->list).to - jobs->list.items[0].from;
    return most_in_a_row >= LEAST_BIMODAL || (count >= LEAST_BIMODAL && total > all / 2);
}

struct gv_usual gv_usual_of(const struct gv_jobs *jobs, uint64_t ratio)
{
    struct gv_usual usual = {0};
    struct lengths sample = {0};
    size_t count = jobs->list.count;
    for (size_t i = 0; i < count; i += count / MOST_SAMPLED + 1)
        if (!jobs->list.items[i].unsure && !jobs->list.items[i].ongoing)
            GV_PUSH(&sample.list, length_of(&jobs->list.items[i]));
    GV_SORT(&sample.list, ascending);
    size_t sampled = sample.list.count;
    if (sampled > 2) {
        usual.median = sample.list.items[(sampled - 1) / 2];
        for (size_t i = 0; i < count; i += count / GV_MOST_PEERS + 1) {
            usual.peers[usual.peer_count].from = jobs->list.items[i].from;
            usual.peers[usual.peer_count++].to = jobs->list.items[i].to;
        }
    }
    if (sampled >= LEAST_JOBS) {
        uint64_t tail = TAIL_RATIO * sample.list.items[(sampled - 1) * 9 / 10];
        uint64_t least = GV_MAX(ratio * usual.median, GV_MILLISECOND);
        usual.unusual = GV_MAX(least, GV_MIN(tail, find_break(jobs, least, &sample)));
        usual.bimodal = is_bimodal(jobs, usual.unusual);
    }
    GV_RELEASE(&sample.list);
    return usual;
}
