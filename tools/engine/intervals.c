#include "tools/engine/intervals.h"

void gv_subscribers_clear(struct gv_subscribers *subscribers)
{
    GV_RELEASE(&subscribers->slices);
    GV_RELEASE(&subscribers->intervals);
    GV_RELEASE(&subscribers->waits);
    GV_RELEASE(&subscribers->range_waits);
    GV_RELEASE(&subscribers->spans);
    GV_RELEASE(&subscribers->crossing_slices);
    GV_RELEASE(&subscribers->crossing_intervals);
    GV_RELEASE(&subscribers->slice_run.subscribers);
    GV_RELEASE(&subscribers->interval_run.subscribers);
}

void gv_subscribers_update(struct gv_subscribers *to)
{
    to->slices_at_once = to->slices.count ? UINT64_MAX : to->checkpoint_time;
    to->intervals_at_once = to->intervals.count ? UINT64_MAX : to->checkpoint_time;
}

void gv_subscribers_flush(struct gv_subscribers *to)
{
    GV_RUN_FLUSH(&to->slice_run);
    GV_RUN_FLUSH(&to->interval_run);
}

void gv_publish_slice_at_once(const struct gv_subscribers *to, const struct gv_slice *slice)
{
    GV_PUBLISH(&to->slices, slice);
    if (slice->from < to->checkpoint_time)
        GV_PUBLISH(&to->crossing_slices, slice);
}

void gv_publish_interval_at_once(const struct gv_subscribers *to,
                                 const struct gv_interval *interval)
{
    GV_PUBLISH(&to->intervals, interval);
    if (interval->from < to->checkpoint_time)
        GV_PUBLISH(&to->crossing_intervals, interval);
}
