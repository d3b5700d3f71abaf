#include "daemon/capture/ledger.h"

#include "common/clock.h"
#include "common/free_memory.h"
#include "daemon/system/board.h"

void gv_ledger_init(struct gv_ledger *ledger, struct gv_journal *journal)
{
    *ledger = (struct gv_ledger){.journal = journal};
    getrusage(RUSAGE_SELF, &ledger->usage_before);
}

static Gv__Ledger *make(struct gv_ledger *ledger, bool settled, struct gv_arena *arena)
{
    Gv__Ledger *message = gv_message_new(&gv__ledger__descriptor, arena);
    Gv__Cost *cost = gv_message_new(&gv__cost__descriptor, arena);
    if (!message || !cost)
        return NULL;
    struct rusage usage = ledger->usage_before;
    getrusage(RUSAGE_SELF, &usage);
    cost->user_ns = gv_timeval_ns(usage.ru_utime) - gv_timeval_ns(ledger->usage_before.ru_utime);
    cost->system_ns = gv_timeval_ns(usage.ru_stime) - gv_timeval_ns(ledger->usage_before.ru_stime);
    /* getrusage's peak would include whatever program the daemon was exec'd from. */
    cost->peak_memory = gv_memory_line("/proc/self/status", "VmHWM");
    cost->rounds = ledger->rounds;

    message->time = gv_now();
    message->settled = settled;
    message->lost_derived = ledger->lost_derived;
    message->cost = cost;
    size_t position = 0;
    for (struct gv_watch *watch; (watch = gv_cpus_next(ledger->cpus, &position));)
        if (!gv_watch_account(watch, message, arena))
            return NULL;
    return gv_signals_account(ledger->signals, message, arena) ? message : NULL;
}

static void fail(struct gv_ledger *ledger)
{
    struct gv_error error;
    gv_fail_memory(&error);
    gv_journal_fail(ledger->journal, &error);
}

void gv_ledger_write(struct gv_ledger *ledger, bool settled)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    const Gv__Ledger *message = make(ledger, settled, &arena);
    ledger->written_at = gv_now();
    if (message)
        gv_journal_message(ledger->journal, GV_FRAME_LEDGER, &message->base);
    else
        fail(ledger);
}

void gv_ledger_write_apart(struct gv_ledger *ledger, bool settled, struct gv_buffer *out)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    const Gv__Ledger *message = make(ledger, settled, &arena);
    if (!message ||
        gv_message_write(out, GV_FRAME_LEDGER, 0, &message->base, &(struct gv_error){0}) < 0)
        fail(ledger);
}

static bool add_if_open(Gv__Epoch *epoch, const Gv__Gap *gap, struct gv_arena *arena)
{
    if (!gap->from)
        return true;
    Gv__Gap *copy = GV_MESSAGE_ADD(epoch, open_gaps, &gv__gap__descriptor, arena);
    if (copy)
        *copy = *gap;
    return copy;
}

static bool add_standing(Gv__Epoch *epoch, const struct gv_watch *watch, struct gv_arena *arena)
{
    if (!add_if_open(epoch, &watch->absence, arena) ||
        !add_if_open(epoch, &watch->exclusion, arena))
        return false;
    for (size_t i = 0; i < watch->plan->events.count; i++)
        if (!add_if_open(epoch, &watch->throttles[i].gap, arena))
            return false;
    if (watch->running_tid < 0 || !watch->group || watch->brimmed)
        return true;
    Gv__Running *running = GV_MESSAGE_ADD(epoch, running, &gv__running__descriptor, arena);
    if (!running)
        return false;
    running->cpu = watch->cpu;
    running->tid = watch->running_tid;
    return true;
}

void gv_ledger_begin_epoch(struct gv_ledger *ledger, uint64_t time)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    Gv__Clocks clocks = gv_board_clocks();
    Gv__Epoch epoch = GV__EPOCH__INIT;
    epoch.time = time;
    epoch.clocks = &clocks;
    epoch.ledger = make(ledger, false, &arena);
    ledger->written_at = time;
    bool made = epoch.ledger && add_if_open(&epoch, gv_cpus_pause_gap(ledger->cpus), &arena) &&
                gv_signals_list_spans(ledger->signals, &epoch, &arena);
    for (size_t i = 0; made && ledger->targets && i < ledger->targets->list.count; i++)
        made = add_if_open(&epoch, &ledger->targets->list.items[i]->gap, &arena);
    size_t position = 0;
    for (const struct gv_watch *watch; made && (watch = gv_cpus_next(ledger->cpus, &position));)
        made = add_standing(&epoch, watch, &arena);
    if (made)
        gv_journal_begin_epoch(ledger->journal, &epoch);
    else
        fail(ledger);
}
