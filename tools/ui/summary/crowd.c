#include "tools/ui/summary/crowd.h"

#include <string.h>

enum {
    FIRST_SHIFT = 16,
    MOST_CELLS = 1 << 15,
};

struct gv_crowd {
    size_t first;           /* the number of its first cell */
    GV_VECTOR(float) cells; /* nanoseconds */
};

void gv_crowds_clear(struct gv_crowds *crowds)
{
    GV_EACH (crowd, &crowds->list)
        GV_RELEASE(&crowd->cells);
    GV_RELEASE(&crowds->list);
}

uint64_t gv_crowds_cell_width(const struct gv_crowds *crowds)
{
    return (uint64_t)1 << (FIRST_SHIFT + crowds->doublings);
}

static void widen(struct gv_crowds *crowds)
{
    crowds->doublings++;
    GV_EACH (crowd, &crowds->list) {
        size_t count = 0;
        for (size_t i = 0; i < crowd->cells.count; i++) {
            size_t place = (crowd->first + i) / 2 - crowd->first / 2;
            crowd->cells.items[place] =
                crowd->cells.items[i] + (place < count ? crowd->cells.items[place] : 0);
            count = place + 1;
        }
        crowd->first /= 2;
        crowd->cells.count = count;
    }
}

/* Slices come as they end, so a later one may begin earlier. */
static bool reach_back(struct gv_crowd *crowd, size_t first)
{
    size_t count = crowd->cells.count, more = crowd->first - first;
    if (!GV_EXTEND(&crowd->cells, count + more))
        return false;
    memmove(crowd->cells.items + more, crowd->cells.items, count * sizeof(float));
    memset(crowd->cells.items, 0, more * sizeof(float));
    crowd->first = first;
    return true;
}

bool gv_crowds_add(struct gv_crowds *crowds, uint32_t process, uint64_t from, uint64_t to)
{
    from -= crowds->start;
    to -= crowds->start;
    while (GV_UNLIKELY(to >> (FIRST_SHIFT + crowds->doublings) >= MOST_CELLS))
        widen(crowds);
    if (!GV_EXTEND(&crowds->list, (size_t)process + 1))
        return false;
    struct gv_crowd *crowd = &crowds->list.items[process];
    unsigned shift = FIRST_SHIFT + crowds->doublings;
    size_t first = (size_t)(from >> shift), last = (size_t)(to >> shift);
    if (!crowd->cells.count)
        crowd->first = first;
    if ((GV_UNLIKELY(first < crowd->first) && !reach_back(crowd, first)) ||
        !GV_EXTEND(&crowd->cells, last - crowd->first + 1))
        return false;
    for (size_t cell = first; cell <= last; cell++) {
        uint64_t end = cell == last ? to : (uint64_t)(cell + 1) << shift;
        crowd->cells.items[cell - crowd->first] += (float)(int64_t)(end - from);
        from = end;
    }
    return true;
}

void gv_crowds_paint(const struct gv_crowds *crowds, uint32_t process, struct gv_raster *raster)
{
    if (process >= crowds->list.count)
        return;
    const struct gv_crowd *crowd = &crowds->list.items[process];
    uint64_t width = gv_crowds_cell_width(crowds), from = crowds->start + crowd->first * width;
    GV_EACH (cell, &crowd->cells) {
        if (*cell > 0)
            gv_raster_add(
                raster, &(struct gv_stretch){from, from + width, {(uint64_t)*cell}, .merged = true},
                raster->window.from, raster->window.to);
        from += width;
    }
}
