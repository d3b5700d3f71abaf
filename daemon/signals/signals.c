#include "daemon/signals/signals.h"

#include "common/clock.h"
#include "daemon/signals/markers.h"
#include "daemon/signals/poller.h"
#include "daemon/signals/throttles.h"
#include "protocol/message.h"

struct gv_signals {
    const Gv__Attrs *attrs;
    struct gv_outlet outlet;
    struct gv_markers *markers; /* or NULL; so are the next two */
    struct gv_poller *poller;
    struct gv_throttles *throttles;
    struct gv_workers *workers;
    uint64_t poll_rate;
    struct event *poll_timer;
    bool shares_rounds;
    struct event *round;
};

static void on_poll(evutil_socket_t fd, short what, void *context)
{
    struct gv_signals *signals = context;
    gv_poller_poll(signals->poller, &signals->outlet);
    if (signals->throttles)
        gv_throttles_poll(signals->throttles, signals->workers, &signals->outlet);
    /* A round now puts off the one that was due, so the board wakes once for both. */
    if (signals->shares_rounds)
        event_active(signals->round, EV_TIMEOUT, 0);
}

void gv_signals_drain(struct gv_signals *signals)
{
    if (signals->poller)
        gv_poller_collect(signals->poller, &signals->outlet);
    if (signals->markers)
        gv_markers_drain(signals->markers, 0);
    /* On this round's frame, readers give out everything up to the last round's time. */
    signals->outlet.floor = signals->outlet.journal->round_time;
}

static void release(struct gv_signals *signals)
{
    gv_event_free(GV_TAKE(signals->poll_timer));
    gv_poller_free(GV_TAKE(signals->poller));
    gv_throttles_free(GV_TAKE(signals->throttles));
    gv_markers_free(GV_TAKE(signals->markers));
}

void gv_signals_stop(struct gv_signals *signals, uint64_t end_time)
{
    if (signals->poller)
        gv_poller_collect(signals->poller, &signals->outlet);
    if (signals->markers)
        gv_markers_drain(signals->markers, end_time);
    release(signals);
}

bool gv_signals_account(const struct gv_signals *signals, Gv__Ledger *ledger,
                        struct gv_arena *arena)
{
    for (size_t type = 0; type < signals->attrs->n_events; type++) {
        const struct gv_outlet_tally *tally = &signals->outlet.tallies[type];
        if (!tally->written && !tally->lost)
            continue;
        Gv__Account *account = GV_MESSAGE_ADD(ledger, accounts, &gv__account__descriptor, arena);
        if (!account)
            return false;
        account->cpu = GV_NO_CPU;
        account->event = (uint32_t)type;
        account->written = tally->written;
        account->lost = tally->lost;
        if (ledger->settled && signals->attrs->events[type]->counting)
            account->counted = tally->written + tally->lost;
    }
    return true;
}

bool gv_signals_list_spans(const struct gv_signals *signals, Gv__Epoch *epoch,
                           struct gv_arena *arena)
{
    return !signals->markers || gv_markers_list_spans(signals->markers, epoch, arena);
}

int gv_signals_begin(struct gv_signals *signals, struct event_base *base,
                     struct gv_workers *workers, struct gv_journal *journal, struct event *round,
                     struct gv_error *error)
{
    uint64_t start_time = journal->log.start_time;
    signals->outlet.journal = journal;
    signals->outlet.floor = start_time;
    signals->poll_timer = event_new(base, -1, EV_PERSIST, on_poll, signals);
    signals->round = round;
    signals->workers = workers;
    if (!signals->poll_timer ||
        (signals->markers &&
         !gv_markers_begin(signals->markers, base, workers, &signals->outlet, start_time, round)))
        return gv_fail_memory(error);
    if (!signals->poller)
        return 0;
    struct timeval rate = gv_timeval(signals->poll_rate);
    gv_poller_poll(signals->poller, &signals->outlet);
    event_base_update_cache_time(base);
    return event_add(signals->poll_timer, &rate) < 0 ? gv_fail_memory(error) : 0;
}

static int set_up(struct gv_signals *signals, const struct gv_options *options,
                  const struct gv_polled_files *files, Gv__Attrs *attrs, struct gv_arena *arena,
                  struct gv_error *error)
{
    signals->attrs = attrs;
    signals->poll_rate = options->poll_rate;
    signals->shares_rounds = options->live_rate == options->poll_rate;
    if (!options->no_markers) {
        signals->markers = gv_markers_new(attrs, options->flight, arena, error);
        if (!signals->markers)
            return -1;
    }
    if (options->poll_rate)
        signals->poller = gv_poller_new(files, options->poll_rate, attrs, arena, error);
    if (options->poll_rate && !signals->poller)
        return -1;
    if (options->poll_rate && options->events.latency) {
        signals->throttles = gv_throttles_new(options->poll_rate, attrs, arena);
        if (!signals->throttles)
            return gv_fail_memory(error);
    }
    signals->outlet.tallies = calloc(attrs->n_events + 1, sizeof(*signals->outlet.tallies));
    return signals->outlet.tallies ? 0 : gv_fail_memory(error);
}

struct gv_signals *gv_signals_new(const struct gv_options *options,
                                  const struct gv_polled_files *files, Gv__Attrs *attrs,
                                  struct gv_arena *arena, struct gv_error *error)
{
    struct gv_signals *signals = calloc(1, sizeof(*signals));
    if ((signals ? set_up(signals, options, files, attrs, arena, error) : gv_fail_memory(error)) ==
        0)
        return signals;
    gv_signals_free(signals);
    return NULL;
}

void gv_signals_free(struct gv_signals *signals)
{
    if (!signals)
        return;
    release(signals);
    free(signals->outlet.tallies);
    free(signals);
}
