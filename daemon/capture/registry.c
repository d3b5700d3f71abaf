#include "daemon/capture/registry.h"

#include <malloc.h>

#include "protocol/message.h"

static void on_reap(evutil_socket_t fd, short what, void *context)
{
    struct gv_registry *registry = context;
    size_t kept = 0;
    GV_EACH (capture, &registry->captures) {
        if (gv_capture_spent(*capture))
            gv_capture_free(*capture);
        else
            registry->captures.items[kept++] = *capture;
    }
    registry->captures.count = kept;
    if (kept)
        return;
#ifdef __GLIBC__
    malloc_trim(0); /* an idle service should not sit on a capture's megabytes */
#endif
    registry->emptied(registry->context);
}

int gv_registry_init(struct gv_registry *registry, struct gv_error *error)
{
    registry->reaper = event_new(registry->base, -1, 0, on_reap, registry);
    return registry->reaper ? 0 : gv_fail_memory(error);
}

void gv_registry_clear(struct gv_registry *registry)
{
    gv_event_free(GV_TAKE(registry->reaper));
    GV_RELEASE(&registry->captures);
}

/* One that is only closing its events does not count, so that the next can follow at once. */
static bool takes_a_place(const struct gv_capture *capture)
{
    Gv__CaptureStatus status;
    gv_capture_describe(capture, &status);
    return status.readers > 0;
}

static bool can_be_joined(const struct gv_capture *capture)
{
    return gv_capture_phase(capture) <= GV_PHASE_RUNNING;
}

static const char *list_ids(const struct gv_registry *registry, struct gv_buffer *ids)
{
    GV_EACH (capture, &registry->captures)
        if (can_be_joined(*capture))
            gv_buffer_printf(ids, "%s%u", ids->size ? ", " : "", gv_capture_id(*capture));
    return ids->size ? (const char *)ids->data : "none";
}

static int start(struct gv_registry *registry, struct gv_capture_setup setup,
                 struct gv_consumer *owner, struct gv_error *error)
{
    size_t taken = 0;
    GV_EACH (capture, &registry->captures)
        taken += takes_a_place(*capture);
    if (taken >= registry->max_captures) {
        GV_SCOPED(gv_buffer_clear) struct gv_buffer ids = {0};
        gv_fail(error, "the daemon is at its limit of %u capture%s", registry->max_captures,
                registry->max_captures == 1 ? "" : "s");
        bool any_running = false;
        GV_EACH (capture, &registry->captures)
            any_running |= can_be_joined(*capture);
        if (!any_running)
            return gv_cure(
                error, "all have ended, and wait to be read: let their readers go on, or end them");
        return gv_cure(error,
                       "wait for one to end, read one with --join ID (running: %s), or raise "
                       "gaviald's --max-captures",
                       list_ids(registry, &ids));
    }
    if (!GV_RESERVE(&registry->captures, registry->captures.count + 1))
        return gv_fail_memory(error);
    setup.id = registry->last_id + 1;
    setup.registry = registry;
    setup.base = registry->base;
    setup.workers = registry->workers;
    setup.reaper = registry->reaper;
    setup.polled_files = registry->polled_files;
    struct gv_capture *capture = gv_capture_new(&setup, error);
    if (!capture)
        return -1;
    registry->last_id++;
    registry->captures.items[registry->captures.count++] = capture;
    gv_consumer_attach(owner, capture, true);
    return 0;
}

int gv_registry_start(struct gv_registry *registry, const Gv__StartRequest *request,
                      const struct gv_command_line *command, struct gv_consumer *owner,
                      struct gv_error *error)
{
    struct gv_capture_setup setup = {.request = request, .command = command};
    return start(registry, setup, owner, error);
}

int gv_registry_start_for_client(struct gv_registry *registry, const Gv__StartRequest *request,
                                 const struct gv_command_line *command, struct gv_consumer *owner,
                                 struct gv_error *error)
{
    struct gv_capture_setup setup = {.request = request, .command = command, .for_client = true};
    return start(registry, setup, owner, error);
}

int gv_registry_join(struct gv_registry *registry, uint32_t id, struct gv_consumer *consumer,
                     struct gv_error *error)
{
    GV_EACH (capture, &registry->captures) {
        if (gv_capture_id(*capture) == id && can_be_joined(*capture)) {
            gv_consumer_attach(consumer, *capture, false);
            return 0;
        }
    }
    GV_SCOPED(gv_buffer_clear) struct gv_buffer ids = {0};
    gv_fail(error, "no capture %u is running", id);
    return gv_cure(error, "join one that is (running: %s), or start one without --join",
                   list_ids(registry, &ids));
}

void gv_registry_stop_all(struct gv_registry *registry, Gv__End__Reason reason)
{
    GV_EACH (capture, &registry->captures)
        gv_capture_stop(*capture, reason);
}

bool gv_registry_describe(const struct gv_registry *registry, Gv__Status *status,
                          struct gv_arena *arena)
{
    status->max_captures = registry->max_captures;
    GV_EACH (capture, &registry->captures) {
        if (!can_be_joined(*capture))
            continue;
        Gv__CaptureStatus *line =
            GV_MESSAGE_ADD(status, captures, &gv__capture_status__descriptor, arena);
        if (!line)
            return false;
        gv_capture_describe(*capture, line);
    }
    return true;
}
