#include "tools/ui/summary/raster.h"

#include "common/memory.h"

#define NARROWEST_SLICE 2.0

void gv_raster_init(struct gv_raster *raster, struct gv_window window, bool keeps_slices)
{
    *raster = (struct gv_raster){
        .window = window,
        .scale = window.width / (double)(window.to - window.from),
        /* One more, for what rounding puts on the right edge. */
        .columns = gv_zalloc(window.width + 1, sizeof(*raster->columns)),
        .keeps_slices = keeps_slices,
    };
}

void gv_raster_clear(struct gv_raster *raster)
{
    free(GV_TAKE(raster->columns));
    GV_RELEASE(&raster->slices);
}

/* A weighted majority vote: whoever ran for over half of the busy time wins. */
static inline void fill(struct gv_raster_column *column, const struct gv_stretch *stretch,
                        float factor)
{
    for (int doing = 0; doing < GV_DOINGS; doing++)
        column->shares[doing] += (float)(int64_t)stretch->amounts[doing] * factor;
    float votes = (float)(int64_t)stretch->amounts[GV_DOING_RUNNING] * factor;
    column->votes += column->who == stretch->who ? votes : -votes;
    if (column->votes < 0) {
        column->who = stretch->who;
        column->votes = -column->votes;
    }
}

void gv_raster_add(struct gv_raster *raster, const struct gv_stretch *stretch, uint64_t from,
                   uint64_t to)
{
    from = GV_MAX(from, stretch->from);
    to = GV_MIN(to, stretch->to);
    if (from >= to)
        return;
    double length = (double)(int64_t)(stretch->to - stretch->from);
    if (raster->keeps_slices && !stretch->merged && length * raster->scale >= NARROWEST_SLICE) {
        if (from == stretch->from || from == raster->window.from)
            GV_PUSH(&raster->slices, *stretch);
        return;
    }
    double left = (double)(int64_t)(from - raster->window.from) * raster->scale;
    double right = (double)(int64_t)(to - raster->window.from) * raster->scale;
    if ((int64_t)left == (int64_t)right) {
        fill(&raster->columns[(int64_t)left], stretch, (float)((right - left) / length));
        return;
    }
    for (int64_t x = (int64_t)left; x <= raster->window.width && (double)x < right; x++) {
        double covered = GV_MIN(right, (double)(x + 1)) - GV_MAX(left, (double)x);
        fill(&raster->columns[x], stretch, (float)(covered / length));
    }
}
