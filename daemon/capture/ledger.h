/* The frames that say where a capture stands: ledgers, and the epochs that carry one. */
#pragma once

#include <sys/resource.h>

#include "daemon/capture/cpus.h"
#include "daemon/signals/signals.h"

struct gv_ledger {
    const struct gv_targets *targets; /* or NULL */
    struct gv_cpus *cpus;
    const struct gv_signals *signals;
    struct gv_journal *journal;
    bool lost_derived;
    struct rusage usage_before;
    uint64_t rounds;
    uint64_t written_at; /* when the last one was */
};

/* Starts the count of the daemon's cost. */
void gv_ledger_init(struct gv_ledger *ledger, struct gv_journal *journal);

void gv_ledger_write(struct gv_ledger *ledger, bool settled);
/* Appends one as a frame that is no part of the log. */
void gv_ledger_write_apart(struct gv_ledger *ledger, bool settled, struct gv_buffer *out);
/* `time` is no earlier than any sample so far. */
void gv_ledger_begin_epoch(struct gv_ledger *ledger, uint64_t time);
