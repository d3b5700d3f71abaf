#include "daemon/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

#include "common/address.h"
#include "common/file.h"
#include "common/give_up.h"
#include "common/log.h"
#include "daemon/flight/recorder.h"
#include "daemon/server/listener.h"
#include "daemon/server/output.h"
#include "daemon/system/service.h"

/* How long clients may take to fetch the rest of their captures after a signal. */
#define PARTING_SECONDS 10

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct daemon {
    const struct gv_settings *settings;
    struct gv_untuned untuned;
    struct gv_command_line command;
    struct event_base *base;
    struct gv_workers *workers;
    struct gv_registry registry;
    struct gv_connections connections;
    struct gv_listeners listeners;
    struct gv_output output;
    struct gv_recorder recorder;
    bool only_recorder; /* it listens for the recorder's sake alone */
    bool failed;
    struct gv_error error;
    struct event *snapshot_signal;
    struct event *signals[GV_LENGTH(stop_signals)];
    struct event *parting_timer;
    struct event *watchdog;
};

static void exit_if_idle(void *context)
{
    struct daemon *daemon = context;
    /* Beside --output, clients are served for as long as there is a capture. */
    if (daemon->settings->output && daemon->listeners.all.count &&
        !daemon->registry.captures.count) {
        gv_listeners_clear(&daemon->listeners);
        gv_connections_close(&daemon->connections, false);
    }
    if (!daemon->listeners.all.count && !daemon->connections.count &&
        !daemon->registry.captures.count)
        event_base_loopbreak(daemon->base);
}

static void on_parting_over(evutil_socket_t fd, short what, void *context)
{
    struct daemon *daemon = context;
    gv_connections_close(&daemon->connections, true);
}

/* Ends every capture with a complete stream. A second signal does not wait for clients. */
static void on_signal(evutil_socket_t number, short what, void *context)
{
    struct daemon *daemon = context;
    bool again = daemon->connections.closing;
    if (again)
        gv_give_up_after(PARTING_SECONDS);
    gv_listeners_clear(&daemon->listeners);
    /* The daemon of a local target shares its client's terminal, and so gets the user's Ctrl-C. */
    bool requested = number == SIGINT && daemon->settings->link_fd >= 0;
    gv_registry_stop_all(&daemon->registry,
                         requested ? GV__END__REASON__REQUESTED : GV__END__REASON__SIGNAL);
    gv_connections_close(&daemon->connections, again);
    event_add(daemon->parting_timer, &(struct timeval){.tv_sec = PARTING_SECONDS});
    exit_if_idle(daemon);
}

static void on_snapshot_signal(evutil_socket_t number, short what, void *recorder)
{
    gv_recorder_signal(recorder);
}

static void on_recorder_ended(void *context, const struct gv_error *error)
{
    struct daemon *daemon = context;
    daemon->failed = error;
    if (error)
        daemon->error = *error;
    if ((error || daemon->only_recorder) && !daemon->connections.closing)
        event_active(daemon->signals[0], EV_SIGNAL, 1);
}

/* Its lesser failures come back as results, which say more. After an error it exits. */
static void on_libevent_log(int severity, const char *message)
{
    if (severity == EVENT_LOG_ERR)
        gv_log(GV_LOG_ERROR, "libevent: %s", message);
}

/* libevent exits if it cannot have its epoll, its timer and the two ends of a pipe. */
static bool has_descriptors_for_loop(void)
{
    int fds[] = {-1, -1, -1, -1};
    bool enough = pipe2(fds, O_CLOEXEC) == 0 && pipe2(fds + 2, O_CLOEXEC) == 0;
    for (size_t i = 0; i < GV_LENGTH(fds); i++)
        gv_close(&fds[i]);
    return enough;
}

static struct event_base *new_base(void)
{
    event_set_log_callback(on_libevent_log);
    struct event_config *config = has_descriptors_for_loop() ? event_config_new() : NULL;
    if (!config)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static int set_up(struct daemon *daemon, struct gv_error *error)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (gv_tuning_apply(&daemon->settings->tuning, &daemon->untuned, error) < 0)
        return -1;
    daemon->base = new_base();
    if (!daemon->base)
        return gv_fail_errno(error, errno, "cannot set up the event loop");
    daemon->workers = gv_workers_new(daemon->base, error);
    if (!daemon->workers)
        return -1;
    for (size_t i = 0; i < GV_LENGTH(stop_signals); i++) {
        /* Under nohup a hangup is to be ignored. */
        if (stop_signals[i] == SIGHUP && signal(SIGHUP, SIG_IGN) == SIG_IGN)
            continue;
        daemon->signals[i] = evsignal_new(daemon->base, stop_signals[i], on_signal, daemon);
        if (!daemon->signals[i] || event_add(daemon->signals[i], NULL) < 0)
            return gv_fail_memory(error);
    }
    daemon->parting_timer = evtimer_new(daemon->base, on_parting_over, daemon);
    daemon->snapshot_signal =
        evsignal_new(daemon->base, SIGUSR1, on_snapshot_signal, &daemon->recorder);
    if (!daemon->parting_timer || !daemon->snapshot_signal ||
        event_add(daemon->snapshot_signal, NULL) < 0)
        return gv_fail_memory(error);
    if (gv_service_watchdog(daemon->base, &daemon->watchdog, error) < 0)
        return -1;
    daemon->registry =
        (struct gv_registry){daemon->base, daemon->workers, daemon->settings->max_captures,
                             exit_if_idle, daemon,          &daemon->settings->polled_files};
    daemon->connections = (struct gv_connections){&daemon->registry, exit_if_idle, daemon,
                                                  &daemon->recorder, &daemon->settings->limits};
    daemon->recorder = (struct gv_recorder){&daemon->registry, &daemon->settings->flight,
                                            .ended = on_recorder_ended, .context = daemon};
    daemon->listeners = (struct gv_listeners){&daemon->connections, &daemon->settings->access};
    return gv_registry_init(&daemon->registry, error);
}

static int serve_link(struct daemon *daemon, int input, int output,
                      const struct gv_command_line *command, struct gv_error *error)
{
    /* Copies, which the command does not inherit, and whose closing leaves 0 and 1 taken. */
    GV_SCOPED(gv_close) int own_input = fcntl(input, F_DUPFD_CLOEXEC, 3);
    int own_output =
        input == output || own_input < 0 ? own_input : fcntl(output, F_DUPFD_CLOEXEC, 3);
    if (own_output < 0)
        return gv_fail_errno(error, errno, "cannot use descriptor %d as the link", output);
    if (input == output)
        close(input);
    return gv_connections_add(&daemon->connections, gv_take_fd(&own_input), own_output, command,
                              error);
}

/* Other daemons of the board pass their clients' questions about snapshots to this socket. */
static int listen_as_recorder(struct daemon *daemon, struct gv_error *error)
{
    char address[PATH_MAX];
    snprintf(address, sizeof(address), "%s", daemon->settings->flight.socket);
    mkdir(dirname(address), 0755);
    snprintf(address, sizeof(address), "unix:%s", daemon->settings->flight.socket);
    daemon->only_recorder = true;
    if (gv_listeners_add(&daemon->listeners, address, error) == 0)
        return 0;
    return gv_cure(error, error->code == EADDRINUSE
                              ? "a flight recorder is running; stop it, or --listen elsewhere"
                              : "name another place with --flight-socket or --listen");
}

static int listen_for_clients(struct daemon *daemon, struct gv_error *error)
{
    struct gv_listeners *listeners = &daemon->listeners;
    if (gv_listeners_inherit(listeners, error) < 0)
        return -1;
    GV_EACH (address, &daemon->settings->listen)
        if (gv_listeners_add(listeners, *address, error) < 0)
            return -1;
    daemon->recorder.serves_many = !daemon->settings->output;
    if (gv_settings_stands_by(daemon->settings))
        return !listeners->all.count && listen_as_recorder(daemon, error) < 0
                   ? -1
                   : gv_recorder_stand(&daemon->recorder, &daemon->settings->options, error);
    if (!listeners->all.count && gv_listeners_add(listeners, ":" GV_DEFAULT_PORT, error) < 0)
        return -1;
    if (!daemon->settings->output)
        gv_service_ready();
    return 0;
}

static int begin(struct daemon *daemon, struct gv_error *error)
{
    const struct gv_settings *settings = daemon->settings;
    daemon->command = (struct gv_command_line){
        .argv = settings->args.command,
        .untuned = &daemon->untuned,
        .keep_off_input = settings->stdio,
        .keep_off_output =
            settings->stdio || (settings->output && gv_file_is_stdout(settings->output)),
    };
    const struct gv_command_line *command = settings->args.command ? &daemon->command : NULL;
    if (settings->output) {
        if (settings->listen.count && listen_for_clients(daemon, error) < 0)
            return -1;
        daemon->output.workers = daemon->workers;
        return gv_registry_start(&daemon->registry, &settings->options.given, command,
                                 &daemon->output.consumer, error);
    }
    if (settings->stdio && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO)) {
        gv_fail_usage(error, "--stdio speaks gavial's protocol, and this is a terminal");
        return gv_cure(error,
                       "on the host, use gavial record ssh://BOARD; here, use --output FILE");
    }
    if (settings->stdio)
        return serve_link(daemon, STDIN_FILENO, STDOUT_FILENO, command, error);
    if (settings->link_fd >= 0)
        return serve_link(daemon, settings->link_fd, settings->link_fd, command, error);
    return listen_for_clients(daemon, error);
}

static void clear(struct daemon *daemon)
{
    gv_listeners_clear(&daemon->listeners);
    gv_workers_free(daemon->workers);
    gv_registry_clear(&daemon->registry);
    gv_recorder_clear(&daemon->recorder);
    gv_event_free(daemon->snapshot_signal);
    for (size_t i = 0; i < GV_LENGTH(stop_signals); i++)
        gv_event_free(daemon->signals[i]);
    gv_event_free(daemon->parting_timer);
    gv_event_free(daemon->watchdog);
    if (daemon->base) {
        /* libevent frees a closed link on its next turn. */
        event_base_loop(daemon->base, EVLOOP_NONBLOCK);
        event_base_free(daemon->base);
    }
}

int gv_daemon_run(const struct gv_settings *settings, struct gv_error *error)
{
    GV_SCOPED(clear) struct daemon daemon = {.settings = settings};
    if ((settings->output &&
         gv_output_init(&daemon.output, settings->output, settings->sync, error) < 0) ||
        set_up(&daemon, error) < 0 || begin(&daemon, error) < 0)
        return -1;
    if (event_base_dispatch(daemon.base) < 0)
        return gv_fail_errno(error, errno, "the event loop failed");
    if (daemon.failed) {
        *error = daemon.error;
        return -1;
    }
    return settings->output ? gv_output_finish(&daemon.output, error) : 0;
}
