#include "tools/model/dates.h"

uint64_t gv_model_realtime(const struct gv_model *model, uint64_t time)
{
    if (!model->clocks.count)
        return 0;
    const Gv__Window *window = model->summary->window;
    const Gv__Clocks *setting =
        window && window->cause_clocks ? window->cause_clocks : &GV_LAST(&model->clocks);
    /* A capture's clock stands still in a suspend, while CLOCK_BOOTTIME and the date go on. */
    const Gv__Clocks *before = model->clocks.items;
    GV_EACH (reading, &model->clocks)
        before = reading->monotonic <= time ? reading : before;
    uint64_t boottime = before->boottime + (time - before->monotonic);
    int64_t realtime = (int64_t)(setting->realtime + (boottime - setting->boottime));
    return setting->realtime && realtime > 0 ? (uint64_t)realtime : 0;
}
