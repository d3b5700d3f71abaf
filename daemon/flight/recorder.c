#include "daemon/flight/recorder.h"

#include "common/log.h"
#include "common/units.h"
#include "daemon/capture/flight.h"
#include "daemon/flight/dates.h"
#include "daemon/system/board.h"
#include "daemon/system/service.h"
#include "protocol/message.h"
#include "protocol/outcome.h"

int gv_recorder_allow_save(struct gv_recorder *recorder, struct gv_error *error)
{
    uint64_t now = gv_now(), interval = recorder->settings->shelf.interval;
    if (recorder->last_request && now - recorder->last_request < interval) {
        gv_fail(error, "a snapshot was saved only %s ago",
                gv_format_time(now - recorder->last_request).text);
        return gv_cure(error, "wait, or lower gaviald's --snapshot-interval (%s)",
                       gv_format_time(interval).text);
    }
    recorder->last_request = now;
    return 0;
}

bool gv_recorder_describe_saves(const struct gv_recorder *recorder, Gv__SnapshotReply *reply,
                                struct gv_arena *arena)
{
    reply->pending = recorder->schedule ? gv_schedule_pending(recorder->schedule) : 0;
    reply->unsaved = recorder->unsaved.count;
    if (!reply->unsaved)
        return true;
    reply->last_unsaved = gv_message_new(&gv__problem__descriptor, arena);
    return gv_problem_set(reply->last_unsaved, &recorder->unsaved.last, arena);
}

static void on_fired(struct gv_consumer *consumer, const Gv__Firing *firing)
{
    gv_schedule_add(GV_CONTAINER(consumer, struct gv_recorder, consumer)->schedule, firing);
}

static void run_redating(struct gv_job *job)
{
    gv_shelf_redate(&GV_CONTAINER(job, struct gv_recorder, redating)->settings->shelf);
}

static void on_redated(struct gv_job *job)
{
    GV_CONTAINER(job, struct gv_recorder, redating)->is_redating = false;
}

/* After a reboot nothing would tell the right dates, so they are written as soon as they are known.
 * The first call covers a step that came while no recorder ran. */
static void follow_wall_clock(struct gv_recorder *recorder)
{
    Gv__Clocks now = gv_board_clocks(), dated = recorder->dated;
    if (recorder->is_redating || (dated.monotonic && !gv_clocks_redate(&dated, &now)))
        return;
    recorder->dated = now;
    recorder->is_redating = true;
    recorder->redating = (struct gv_job){.run = run_redating, .done = on_redated};
    gv_workers_submit_bulk(recorder->registry->workers, &recorder->redating);
}

static void leave_capture(struct gv_recorder *recorder)
{
    gv_schedule_finish(GV_TAKE(recorder->schedule));
    gv_consumer_detach(&recorder->consumer);
    recorder->running = recorder->standing = false;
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
    follow_wall_clock(recorder);
    if (phase == GV_PHASE_RUNNING)
        gv_schedule_review(recorder->schedule);
    if (phase < GV_PHASE_ENDED)
        return;
    if (recorder->standing)
        recorder->ended(recorder->context, error);
    else if (error && recorder->running)
        gv_log_problem(GV_LOG_WARNING, error->cause, error->cure);
    leave_capture(recorder);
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
    if (gv_registry_start(recorder->registry, &options->given, NULL, &recorder->consumer, error) <
        0)
        return -1;
    const struct gv_schedule_setup setup = {
        .base = recorder->registry->base,
        .workers = recorder->registry->workers,
        .capture = recorder->consumer.capture,
        .shelf = &recorder->settings->shelf,
        .unsaved = &recorder->unsaved,
    };
    recorder->schedule = gv_schedule_new(&setup, error);
    if (!recorder->schedule)
        leave_capture(recorder);
    return recorder->schedule ? 0 : -1;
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
    /* A trigger may have fired since the last round. */
    gv_capture_catch_up(recorder->consumer.capture);
    leave_capture(recorder);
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
