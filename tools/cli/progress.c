#include "tools/cli/progress.h"

#include <stdio.h>

#include "common/clock.h"
#include "tools/formats/table.h"

#define REDRAW_TIME (200 * GV_MILLISECOND)

void gv_progress_erase(struct gv_progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = 0;
}

void gv_progress_draw(struct gv_progress *progress, const struct gv_outcome *outcome,
                      const struct gv_link *link)
{
    uint64_t now = gv_now();
    progress->began = progress->began ?: now;
    if (progress->drawn && now - progress->drawn < REDRAW_TIME)
        return;
    char line[160];
    double seconds = (double)(now - progress->began) / (double)GV_SECOND;
    const char *hint = link->stopping ? "stopping; Ctrl-C again gives up" : "Ctrl-C stops";
    if (link->lost)
        snprintf(line, sizeof(line), "%.1f s  waiting for the link  %s so far  (%s)", seconds,
                 gv_format_size(outcome->size).text, hint);
    else if (!outcome->start_time)
        snprintf(line, sizeof(line), "%.1f s  %s  (%s)", seconds,
                 progress->in_flight ? "waiting for a trigger" : "filling the board's buffer",
                 hint);
    else
        snprintf(line, sizeof(line), "%.1f s  %s events  %s lost  %s  (%s)", seconds,
                 gv_format_count(outcome->events).text, gv_format_count(outcome->lost).text,
                 gv_format_size(outcome->size).text, hint);
    fprintf(stderr, "\r%.*s\033[K", (int)gv_terminal_width(STDERR_FILENO) - 1, line);
    progress->drawn = now;
}
