/* Follows a capture that is being saved, by its messages alone: no sample is decoded. */
#pragma once

#include "protocol/message.h"

/* All zeroes is the start. */
struct gv_progress {
    uint64_t start_time; /* on the board */
    uint64_t size;
    uint64_t events;
    uint64_t lost;
    uint64_t lost_markers;
    uint64_t gaps;
    uint32_t gap_reasons;
    const Gv__End *end;

    uint64_t began; /* here */
    uint64_t drawn; /* when the line last was, or 0 if it is not on the screen */
    struct gv_arena arena;
};

void gv_progress_clear(struct gv_progress *progress);

/* Warns of what the capture lacks, as that comes up. */
int gv_progress_take(struct gv_progress *progress, const struct gv_frame *frame,
                     struct gv_error *error);

/* Keeps one line up to date, if standard error is a terminal. */
void gv_progress_draw(struct gv_progress *progress, bool stopping);
void gv_progress_erase(struct gv_progress *progress);
/* Says how it went. */
void gv_progress_conclude(const struct gv_progress *progress, const char *path);
