#include "daemon/flight/recorder.h"

#include "common/log.h"
#include "common/units.h"
#include "daemon/capture/flight.h"
#include "daemon/system/service.h"
#include "protocol/outcome.h"

static int allow(const struct gv_recorder *recorder, struct gv_lane_of_saves *lane,
                 struct gv_error *error)
{
    uint64_t now = gv_now(), interval = recorder->settings->shelf.interval;
    if (lane->taking || (lane->last && now - lane->last < interval)) {
        gv_fail(error, "a snapshot was saved only %s ago", gv_format_time(now - lane->last).text);
        return gv_cure(error, "wait, or lower gaviald's --snapshot-interval (%s)",
                       gv_format_time(interval).text);
    }
    lane->last = now;
    return 0;
}

int gv_recorder_allow_save(struct gv_recorder *recorder, struct gv_error *error)
{
    return allow(recorder, &recorder->by_hand, error);
}

static void on_saved(void *context, struct gv_taken *taken, const struct gv_error *error)
{
    ((struct gv_lane_of_saves *)context)->taking = NULL;
}

/* A trigger can fire all day, so that one is passed over in silence: the log has its firing. */
static void on_fired(struct gv_consumer *consumer, const Gv__Firing *firing)
{
    struct gv_recorder *recorder = GV_CONTAINER(consumer, struct gv_recorder, consumer);
    const struct gv_options *options = gv_capture_options(consumer->capture);
    struct gv_lane_of_saves *lane = *firing->trigger ? &recorder->by_trigger : &recorder->by_hand;
    struct gv_error error;
    if (allow(recorder, lane, &error) == 0) {
        struct gv_taking_setup setup = {
            recorder->registry->base,
            recorder->registry->workers,
            consumer->capture,
            firing,
            options->before,
            options->after,
            &recorder->settings->shelf,
            on_saved,
            lane,
        };
        if ((lane->taking = gv_taking_new(&setup, &error)))
            return;
    } else if (*firing->trigger) {
        return;
    }
    gv_log_problem(GV_LOG_WARNING, error.cause, error.cure);
}

static void on_capture(struct gv_consumer *consumer)
{
    struct gv_recorder *recorder = GV_CONTAINER(consumer, struct gv_recorder, consumer);
    enum gv_phase phase = gv_capture_phase(consumer->capture);
    const struct gv_error *error = gv_capture_error(consumer->capture);
    if (phase == GV_PHASE_RUNNING && !recorder->running) {
        recorder->running = true;
        gv_log(GV_LOG_INFO, "the flight recorder runs, as capture %u",
               gv_capture_id(consumer->capture));
        gv_warn_of_notes(gv_capture_attrs(consumer->capture));
        if (recorder->standing)
            gv_service_ready();
    }
    if (phase < GV_PHASE_ENDED)
        return;
    if (recorder->standing)
        recorder->ended(recorder->context, error);
    else if (error && recorder->running)
        gv_log_problem(GV_LOG_WARNING, error->cause, error->cure);
    recorder->running = recorder->standing = false;
    gv_consumer_detach(consumer);
}

int gv_recorder_start(struct gv_recorder *recorder, const struct gv_options *options,
                      struct gv_error *error)
{
    if (recorder->consumer.capture) {
        gv_fail(error, "a flight recorder is running already, as capture %u",
                gv_capture_id(recorder->consumer.capture));
        return gv_cure(error, "gavial snapshot TARGET --list describes it, and --stop ends it");
    }
    if (!recorder->serves_many) {
        gv_fail_usage(error, "this gaviald ends with its link, and a recorder would end with it");
        return gv_cure(error,
                       "add -o FILE; or on the board, systemctl enable --now gaviald-flight");
    }
    if (!options->flight)
        return gv_fail_usage(error, "only a capture with --flight can be left running");
    if (options->triggers.list.count && gv_shelf_prepare(&recorder->settings->shelf, error) < 0)
        return -1;
    recorder->consumer = (struct gv_consumer){.notify = on_capture, .fired = on_fired};
    return gv_registry_start(recorder->registry, &options->given, NULL, &recorder->consumer, error);
}

int gv_recorder_stand(struct gv_recorder *recorder, const struct gv_options *options,
                      struct gv_error *error)
{
    const struct gv_flight_settings *settings = recorder->settings;
    if (settings->log && !(recorder->mirror = gv_mirror_new(settings->log, &settings->shelf,
                                                            recorder->registry->workers, error)))
        return -1;
    if (gv_recorder_start(recorder, options, error) < 0)
        return -1;
    recorder->standing = true;
    if (recorder->mirror)
        gv_mirror_attach(recorder->mirror, recorder->consumer.capture);
    return 0;
}

int gv_recorder_stop(struct gv_recorder *recorder, struct gv_error *error)
{
    if (!recorder->consumer.capture)
        return gv_fail(error, "no client has left a flight recorder running");
    if (recorder->standing) {
        gv_fail(error, "the flight recorder is the daemon's own, and no client may stop it");
        return gv_cure(error, "stop gaviald on the board");
    }
    gv_consumer_detach(&recorder->consumer);
    recorder->running = false;
    return 0;
}

static bool is_flying(const struct gv_capture *capture)
{
    return capture && gv_capture_phase(capture) == GV_PHASE_RUNNING &&
           gv_capture_options(capture)->flight;
}

struct gv_capture *gv_recorder_find(const struct gv_recorder *recorder, uint32_t id)
{
    if (!id && is_flying(recorder->consumer.capture))
        return recorder->consumer.capture;
    struct gv_capture *found = NULL;
    GV_EACH (capture, &recorder->registry->captures)
        if (is_flying(*capture) && (!id || gv_capture_id(*capture) == id))
            found = *capture;
    return found;
}

void gv_recorder_signal(struct gv_recorder *recorder)
{
    if (!gv_recorder_find(recorder, 0))
        gv_log(GV_LOG_WARNING, "SIGUSR1 asks for a snapshot, and no flight recorder is running");
    GV_EACH (capture, &recorder->registry->captures) {
        Gv__Firing firing;
        if (is_flying(*capture))
            gv_capture_fire(*capture, GV__FIRING__KIND__SIGNAL, &firing);
    }
}

void gv_recorder_clear(struct gv_recorder *recorder)
{
    gv_mirror_free(GV_TAKE(recorder->mirror));
}
