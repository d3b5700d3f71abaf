/*
 * Turns what a capture sees into frames, in the order that readers need: a gap or a side-band
 * record is in the log before any sample that came after it. The first failure is kept in
 * `error`, and nothing is written after it, so callers check once in a round.
 */
#pragma once

#include "daemon/log/log.h"
#include "protocol/encoder.h"
#include "protocol/side_band.h"

struct gv_journal {
    struct gv_log log;
    struct gv_encoder *encoder;
    struct gv_buffer side_band; /* packed, and not yet in a frame */
    struct gv_judge *judge;     /* or NULL; to be shown each gap */
    uint64_t round_time;
    bool failed;
    struct gv_error error;
};

/* Writes the opening. The first epoch must follow. */
int gv_journal_init(struct gv_journal *journal, const Gv__Summary *summary, const Gv__Attrs *attrs,
                    struct gv_error *error);
void gv_journal_clear(struct gv_journal *journal);

/* Only between rounds. */
void gv_journal_begin_epoch(struct gv_journal *journal, const Gv__Epoch *epoch);
void gv_journal_message(struct gv_journal *journal, uint8_t type, const ProtobufCMessage *message);
void gv_journal_packed(struct gv_journal *journal, uint8_t type, struct gv_bytes packed);
/* The same for a buffer, which may have failed. It is left empty. */
void gv_journal_buffer(struct gv_journal *journal, uint8_t type, struct gv_buffer *packed);

void gv_journal_task(struct gv_journal *journal, const Gv__TaskRecord *task);
void gv_journal_mapping(struct gv_journal *journal, const Gv__Mapping *mapping);

/* Writes the side-band records so far. */
void gv_journal_flush_side_band(struct gv_journal *journal);
/* Writes the samples so far. `round_time` is 0 if more of the round follows. */
void gv_journal_flush(struct gv_journal *journal, uint64_t round_time);

static inline void gv_journal_sample(struct gv_journal *journal, const struct gv_sample *sample)
{
    if (GV_LIKELY(!journal->failed) && gv_encoder_add(journal->encoder, sample))
        gv_journal_flush(journal, 0);
}

/* Keeps a failure from elsewhere, as if it were the journal's own. */
void gv_journal_fail(struct gv_journal *journal, const struct gv_error *error);
