#include "daemon/signals/throttles.h"

#include "common/clock.h"
#include "daemon/system/cgroups.h"
#include "protocol/message.h"
#include "protocol/signals.h"

#define LIST_EVERY GV_SECOND

struct gv_throttles {
    struct gv_job job;
    struct gv_quotas quotas;
    struct gv_buffer records;
    struct gv_outlet *outlet; /* NULL once its capture has let go of it */
    uint16_t type;
    bool busy;
};

struct gv_throttles *gv_throttles_new(uint64_t period, Gv__Attrs *attrs, struct gv_arena *arena)
{
    Gv__EventType *type = GV_MESSAGE_ADD(attrs, events, &gv__event_type__descriptor, arena);
    struct gv_throttles *throttles = type ? calloc(1, sizeof(*throttles)) : NULL;
    if (!throttles)
        return NULL;
    throttles->type = (uint16_t)(attrs->n_events - 1);
    type->name = "cgroup-throttled";
    type->kind = GV__EVENT_TYPE__KIND__THROTTLE;
    type->parts = GV_PART_RAW;
    type->period = period;
    gv_quotas_list(&throttles->quotas);
    return throttles;
}

void gv_throttles_free(struct gv_throttles *throttles)
{
    if (!throttles)
        return;
    throttles->outlet = NULL;
    if (throttles->busy)
        return;
    gv_quotas_clear(&throttles->quotas);
    gv_buffer_clear(&throttles->records);
    free(throttles);
}

static bool list_is_stale(const struct gv_throttles *throttles)
{
    return gv_now() - throttles->quotas.listed_at >= LIST_EVERY;
}

static void run(struct gv_job *job)
{
    struct gv_throttles *throttles = GV_CONTAINER(job, struct gv_throttles, job);
    if (list_is_stale(throttles))
        gv_quotas_list(&throttles->quotas);
    GV_EACH (quota, &throttles->quotas.list)
        gv_quotas_poll(&throttles->quotas, quota, &throttles->records);
}

static void done(struct gv_job *job)
{
    struct gv_throttles *throttles = GV_CONTAINER(job, struct gv_throttles, job);
    struct gv_buffer *records = &throttles->records;
    throttles->busy = false;
    if (!throttles->outlet) {
        gv_throttles_free(throttles);
        return;
    }
    for (size_t at = 0, size; !records->failed && at < records->size; at += size) {
        struct gv_throttle_record record;
        memcpy(&record, records->data + at, sizeof(record));
        size = sizeof(record) + record.thread_count * sizeof(int32_t) + record.path_size;
        gv_outlet_write(throttles->outlet, (struct gv_sample){gv_now(), .event = throttles->type,
                                                              .raw = {records->data + at, size}});
    }
    gv_buffer_clear(records);
}

void gv_throttles_poll(struct gv_throttles *throttles, struct gv_workers *workers,
                       struct gv_outlet *outlet)
{
    if (throttles->busy || (!throttles->quotas.list.count && !list_is_stale(throttles)))
        return;
    throttles->busy = true;
    throttles->outlet = outlet;
    throttles->job = (struct gv_job){run, done};
    gv_workers_submit(workers, &throttles->job);
}
