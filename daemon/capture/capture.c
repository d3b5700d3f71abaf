#include "daemon/capture/capture.h"

#include "common/clock.h"
#include "common/free_memory.h"
#include "daemon/capture/memory.h"
#include "daemon/capture/private.h"
#include "daemon/system/board.h"

void gv_capture_reap(const struct gv_capture *capture)
{
    event_active(capture->setup.reaper, 0, 0);
}

static void run_release(struct gv_job *job)
{
    gv_plan_free(GV_TAKE(GV_CONTAINER(job, struct gv_capture, job)->plan));
}

static void on_released(struct gv_job *job)
{
    struct gv_capture *capture = GV_CONTAINER(job, struct gv_capture, job);
    capture->job_running = false;
    gv_capture_reap(capture);
}

static void submit(struct gv_capture *capture, struct gv_job job)
{
    capture->job = job;
    capture->job_running = true;
    gv_workers_submit(capture->setup.workers, &capture->job);
}

/* Once it is over and its groups are closed, the plan and its last descriptors can go. */
static void on_settled(void *context)
{
    struct gv_capture *capture = context;
    if (capture->phase < GV_PHASE_ENDED || capture->job_running ||
        (capture->cpus && gv_cpus_busy(capture->cpus)))
        return;
    gv_cpus_free(GV_TAKE(capture->cpus));
    if (capture->plan)
        submit(capture, (struct gv_job){run_release, on_released});
    gv_capture_reap(capture);
}

static void fail_to_start(struct gv_capture *capture)
{
    capture->phase = GV_PHASE_FAILED;
    capture->has_error = true;
    gv_command_free(GV_TAKE(capture->command));
    gv_hotplug_free(GV_TAKE(capture->hotplug));
    gv_signals_free(GV_TAKE(capture->signals));
    if (capture->cpus)
        gv_cpus_stop(capture->cpus);
    gv_capture_notify(capture);
    on_settled(capture);
}

static void try_to_end(struct gv_capture *capture)
{
    Gv__End *end = &capture->end;
    if (capture->command)
        end->command = (Gv__CommandResult *)gv_command_result(capture->command);
    if (gv_survey_busy(&capture->survey) || gv_names_busy(&capture->names) ||
        (capture->command && !end->command))
        return;

    if (capture->journal.round_time < end->time)
        gv_journal_flush(&capture->journal, end->time);
    if (capture->options.flight)
        gv_capture_keep_window(capture);
    gv_ledger_write(&capture->ledger, true);
    capture->error = capture->journal.error;
    capture->has_error =
        capture->journal.failed ||
        (capture->command && gv_command_check(capture->command, &capture->error) < 0);
    Gv__Problem problem = gv_problem_of(&capture->error);
    Gv__Clocks clocks = gv_board_clocks();
    Gv__End message = *end;
    message.clocks = &clocks;
    if (capture->has_error) {
        message.reason = GV__END__REASON__ERROR;
        message.problem = &problem;
    }
    gv_journal_message(&capture->journal, GV_FRAME_END, &message.base);
    capture->phase = GV_PHASE_ENDED;
    gv_capture_notify(capture);
    on_settled(capture);
}

static void halt(struct gv_capture *capture)
{
    capture->phase = GV_PHASE_STOPPING;
    gv_hotplug_free(GV_TAKE(capture->hotplug));
    event_del(capture->round_timer);
    event_del(capture->duration_timer);
    event_del(capture->reading_timer);
    event_del(capture->after_timer);
    gv_survey_clocks(&capture->survey);
    capture->end.time = gv_cpus_stop(capture->cpus);
    gv_signals_stop(capture->signals, capture->end.time);
    gv_names_flush(&capture->names, true);
    gv_capture_judge(capture, capture->end.time);
    gv_capture_end_round(capture, capture->end.time, false);
    if (capture->command)
        gv_command_terminate(capture->command);
    gv_capture_notify(capture);
    try_to_end(capture);
}

void gv_capture_stop(struct gv_capture *capture, Gv__End__Reason reason)
{
    if (capture->end.reason)
        return;
    /* The next round does it, so that no caller finds the capture changed under it. */
    capture->end.reason = reason;
    capture->end.cut_short = reason == GV__END__REASON__SIGNAL && capture->setup.for_client;
    if (capture->phase == GV_PHASE_RUNNING)
        event_active(capture->round_timer, EV_TIMEOUT, 0);
}

static void on_round(evutil_socket_t fd, short what, void *context)
{
    struct gv_capture *capture = context;
    if (!capture->end.reason && !capture->journal.failed)
        gv_capture_drain(capture);
    if (capture->end.reason || capture->journal.failed)
        halt(capture);
}

static void on_wake(void *context)
{
    const struct gv_capture *capture = context;
    event_active(capture->round_timer, EV_TIMEOUT, 0);
}

static void on_ring_filling(void *context)
{
    if (!gv_capture_relieve(context))
        on_wake(context);
}

static void on_reading_due(evutil_socket_t fd, short what, void *context)
{
    struct gv_capture *capture = context;
    capture->reading_due = true;
    on_wake(capture);
}

void gv_capture_pause(struct gv_capture *capture, bool paused)
{
    if (capture->phase != GV_PHASE_RUNNING)
        return;
    gv_cpus_pause(capture->cpus, paused);
    on_wake(capture);
}

static void on_cpus_changed(void *context)
{
    struct gv_capture *capture = context;
    gv_survey_topology(&capture->survey);
    on_wake(capture);
}

/* A lost fork or name is found again in /proc. */
static void rescan_after_loss(struct gv_capture *capture)
{
    if (capture->survey.scanning)
        return;
    bool missed = false;
    size_t position = 0;
    for (struct gv_watch *watch; (watch = gv_cpus_next(capture->cpus, &position));)
        missed |= gv_watch_missed_side_band(watch);
    if (missed)
        gv_survey_scan(&capture->survey);
}

static void on_hotplug(void *context, int cpu)
{
    struct gv_capture *capture = context;
    gv_cpus_review(capture->cpus, cpu);
    if (cpu < 0) {
        gv_survey_clocks(&capture->survey);
        rescan_after_loss(capture);
        if (capture->options.events.pids.count && gv_scope_gone(&capture->plan->scope))
            gv_capture_stop(capture, GV__END__REASON__PROCESS_EXITED);
        /* Its rounds ride on this timer, so that an idle board wakes only once for both. */
        if (capture->options.flight)
            on_wake(capture);
    }
}

static void on_surveyed(void *context)
{
    struct gv_capture *capture = context;
    if (capture->phase == GV_PHASE_STOPPING)
        try_to_end(capture);
    else
        on_wake(capture);
}

static void on_delivered(void *context)
{
    struct gv_capture *capture = context;
    if (capture->phase == GV_PHASE_STOPPING)
        try_to_end(capture);
    else
        gv_capture_notify(capture);
}

static void on_duration(evutil_socket_t fd, short what, void *context)
{
    gv_capture_stop(context, GV__END__REASON__DURATION);
}

static void on_after(evutil_socket_t fd, short what, void *context)
{
    gv_capture_stop(context, GV__END__REASON__TRIGGER);
}

static void on_command_exited(void *context)
{
    struct gv_capture *capture = context;
    if (capture->phase == GV_PHASE_STOPPING)
        try_to_end(capture);
    else
        gv_capture_stop(capture, GV__END__REASON__COMMAND_EXITED);
}

static int begin(struct gv_capture *capture, struct gv_error *error)
{
    const struct gv_triggers *triggers = &capture->options.triggers;
    if (triggers->list.count && !(capture->journal.judge = gv_judge_new(
                                      triggers, capture->plan, capture->span_rules, error)))
        return -1;
    capture->hotplug = gv_hotplug_new(capture->setup.base, on_hotplug, capture, error);
    if (!capture->hotplug || gv_cpus_enable(capture->cpus, error) < 0 ||
        gv_cpus_note_unsure(capture->cpus, capture->plan, error) < 0)
        return -1;
    Gv__Clocks clocks = gv_board_clocks();
    Gv__Summary summary = capture->summary;
    summary.clocks = &clocks;
    summary.start_time = clocks.monotonic;
    if (gv_journal_init(&capture->journal, &summary, capture->plan->attrs, error) < 0)
        return -1;
    capture->ledger.cpus = capture->cpus;
    capture->ledger.targets = capture->plan->targets;
    capture->ledger.signals = capture->signals;
    capture->ledger.lost_derived = !capture->plan->abilities.lost_counts;
    gv_ledger_begin_epoch(&capture->ledger, summary.start_time);
    if (capture->journal.failed) {
        *error = capture->journal.error;
        return -1;
    }
    if (gv_signals_begin(capture->signals, capture->setup.base, capture->setup.workers,
                         &capture->journal, capture->round_timer, error) < 0)
        return -1;
    struct gv_errand_owner owner = {
        .workers = capture->setup.workers,
        .journal = &capture->journal,
        .progressed = on_surveyed,
        .delivered = on_delivered,
        .context = capture,
    };
    capture->names.owner = owner;
    capture->names.details.errand.owner = &capture->names.owner;
    capture->names.details.arguments = capture->options.arguments ? &capture->plan->scope : NULL;
    if (capture->plan->mappings &&
        gv_names_begin(&capture->names, owner, &capture->plan->scope, error) < 0)
        return -1;
    gv_cpus_begin(capture->cpus, summary.start_time);
    /* Only now that the events are on, so that no task slips between them and /proc. */
    capture->survey = (struct gv_survey){
        .workers = capture->setup.workers,
        .journal = &capture->journal,
        .names = &capture->names,
        .progressed = on_surveyed,
        .context = capture,
    };
    gv_survey_begin(&capture->survey, capture->plan, &summary);
    return 0;
}

static void on_opened(void *context)
{
    struct gv_capture *capture = context;
    if (begin(capture, &capture->error) < 0) {
        fail_to_start(capture);
        return;
    }
    capture->phase = GV_PHASE_RUNNING;
    struct timeval duration = gv_timeval(capture->options.duration);
    event_base_update_cache_time(capture->setup.base);
    if (capture->options.duration)
        event_add(capture->duration_timer, &duration);
    struct timeval between =
        gv_timeval(capture->options.events.read_every ?: GV_DEFAULT_READ_EVERY);
    if (capture->plan->reading_type != GV_NO_TYPE)
        event_add(capture->reading_timer, &between);
    gv_capture_arm_round(capture);
    /* A consumer that cannot take the capture says so here, before the command has begun. */
    gv_capture_notify(capture);
    if (capture->end.reason)
        on_wake(capture);
    else if (capture->command)
        gv_command_release(capture->command);
}

/* A pair whose events or fields are missing fails here, and not when the capture is read. */
static int make_span_rules(struct gv_capture *capture, struct gv_error *error)
{
    bool judges = false;
    GV_EACH (trigger, &capture->options.triggers.list)
        judges |= trigger->kind == GV__FIRING__KIND__SPAN;
    if (!judges && !gv_span_options_any(&capture->options.spans))
        return 0;
    GV_AUTO(gv_span_rules_free)
    struct gv_span_rules *rules = gv_span_rules_new(capture->plan->attrs, capture->summary.machine);
    if ((rules ? gv_span_rules_add(rules, &capture->options.spans, error) : gv_fail_memory(error)) <
        0)
        return -1;
    GV_EACH (planned, &capture->plan->events)
        planned->judged |= judges && gv_span_rules_use(rules, (uint32_t)planned->type);
    capture->span_rules = judges ? GV_TAKE(rules) : NULL;
    return 0;
}

static void run_prepare(struct gv_job *job)
{
    struct gv_capture *capture = GV_CONTAINER(job, struct gv_capture, job);
    if (gv_board_describe(&capture->summary, &capture->arena, &capture->error) == 0)
        capture->plan =
            gv_plan_new(&capture->options, capture->summary.command_pid, &capture->error);
    if (capture->plan)
        capture->signals =
            gv_signals_new(&capture->options, capture->setup.polled_files, capture->plan->attrs,
                           &capture->plan->arena, &capture->error);
    if (capture->plan && capture->signals && make_span_rules(capture, &capture->error) < 0)
        gv_signals_free(GV_TAKE(capture->signals));
    capture->memory_available = gv_memory_available();
}

static void on_prepared(struct gv_job *job)
{
    struct gv_capture *capture = GV_CONTAINER(job, struct gv_capture, job);
    struct gv_cpus_owner owner = {capture, on_opened, on_ring_filling, on_cpus_changed, on_settled};
    capture->job_running = false;
    if (capture->signals && gv_memory_fit(capture, capture->memory_available, &capture->error) == 0)
        capture->cpus = gv_cpus_new(capture->setup.base, capture->setup.workers, capture->plan,
                                    &capture->journal, &capture->names, owner, &capture->error);
    if (!capture->cpus)
        fail_to_start(capture);
}

static int hold_command(struct gv_capture *capture, struct gv_error *error)
{
    const struct gv_command_line *line = capture->setup.command;
    Gv__Summary *summary = &capture->summary;
    summary->n_command = 1;
    while ((capture->options.command_line || capture->options.arguments) &&
           line->argv[summary->n_command])
        summary->n_command++;
    summary->command =
        gv_arena_alloc(&capture->arena, summary->n_command * sizeof(*summary->command));
    if (!summary->command)
        return gv_fail_memory(error);
    for (size_t i = 0; i < summary->n_command; i++)
        summary->command[i] = gv_binary_of(line->argv[i]);
    capture->command = gv_command_new(line, capture->setup.base, on_command_exited, capture, error);
    if (!capture->command)
        return -1;
    summary->command_pid = gv_command_pid(capture->command);
    return 0;
}

static int set_up(struct gv_capture *capture, const struct gv_capture_setup *setup,
                  struct gv_error *error)
{
    *capture =
        (struct gv_capture){.setup = *setup, .summary = GV__SUMMARY__INIT, .end = GV__END__INIT};
    gv_options_init(&capture->options);
    gv_ledger_init(&capture->ledger, &capture->journal);
    if (gv_options_take(&capture->options, setup->request, error) < 0 ||
        gv_options_check(&capture->options, error) < 0)
        return -1;
    capture->summary.capture_id = setup->id;
    capture->summary.mode = gv_options_mode(&capture->options);
    capture->summary.n_options = capture->options.given.n_options;
    capture->summary.options = capture->options.given.options;
    capture->round_timer = evtimer_new(setup->base, on_round, capture);
    capture->duration_timer = evtimer_new(setup->base, on_duration, capture);
    capture->reading_timer = event_new(setup->base, -1, EV_PERSIST, on_reading_due, capture);
    capture->after_timer = evtimer_new(setup->base, on_after, capture);
    if (!capture->round_timer || !capture->reading_timer || !capture->duration_timer ||
        !capture->after_timer)
        return gv_fail_memory(error);
    return setup->command ? hold_command(capture, error) : 0;
}

struct gv_capture *gv_capture_new(const struct gv_capture_setup *setup, struct gv_error *error)
{
    struct gv_capture *capture = malloc(sizeof(*capture));
    if ((capture ? set_up(capture, setup, error) : gv_fail_memory(error)) < 0) {
        gv_capture_free(capture);
        return NULL;
    }
    submit(capture, (struct gv_job){run_prepare, on_prepared});
    return capture;
}

void gv_capture_free(struct gv_capture *capture)
{
    if (!capture)
        return;
    gv_command_free(capture->command);
    gv_event_free(capture->round_timer);
    gv_event_free(capture->duration_timer);
    gv_event_free(capture->reading_timer);
    gv_event_free(capture->after_timer);
    gv_names_clear(&capture->names);
    gv_signals_free(capture->signals);
    gv_survey_clear(&capture->survey);
    gv_journal_clear(&capture->journal);
    gv_span_rules_free(capture->span_rules);
    gv_arena_clear(&capture->arena);
    gv_options_clear(&capture->options);
    free(capture);
}

bool gv_capture_spent(const struct gv_capture *capture)
{
    return capture->phase >= GV_PHASE_ENDED && LIST_EMPTY(&capture->consumers) &&
           !capture->job_running && !capture->cpus;
}

uint32_t gv_capture_id(const struct gv_capture *capture)
{
    return capture->setup.id;
}

enum gv_phase gv_capture_phase(const struct gv_capture *capture)
{
    return capture->phase;
}

const struct gv_options *gv_capture_options(const struct gv_capture *capture)
{
    return &capture->options;
}

bool gv_capture_withholds(const struct gv_capture *capture)
{
    return capture->options.one_shot && capture->phase == GV_PHASE_RUNNING;
}

const struct gv_error *gv_capture_error(const struct gv_capture *capture)
{
    return capture->phase >= GV_PHASE_ENDED && capture->has_error ? &capture->error : NULL;
}

struct gv_mapped_files *gv_capture_files(const struct gv_capture *capture)
{
    return capture->names.files;
}

const Gv__Attrs *gv_capture_attrs(const struct gv_capture *capture)
{
    return capture->plan->attrs;
}

void gv_capture_describe(const struct gv_capture *capture, Gv__CaptureStatus *status)
{
    const struct gv_log *log = &capture->journal.log;
    uint64_t start = log->start_time;
    gv__capture_status__init(status);
    status->capture_id = capture->setup.id;
    status->mode = gv_options_mode(&capture->options);
    status->age_ns = start ? gv_now() - start : 0;
    status->n_options = capture->options.given.n_options;
    status->options = capture->options.given.options;
    status->history_ns = log->epochs.count ? gv_now() - log->epochs.items[0].time : 0;
    status->history_size = gv_log_size(log);
    if (capture->journal.judge)
        gv_judge_describe(capture->journal.judge, status);
    const struct gv_consumer *consumer;
    LIST_FOREACH (consumer, &capture->consumers, link)
        status->readers++;
}
