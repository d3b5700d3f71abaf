#include "tools/symbols/blocking.h"

#include <string.h>

static bool is_scheduler(const struct gv_location *location)
{
    static const char *const parts[] = {"schedule", "sched_switch", "cond_resched"};
    for (size_t i = 0; location->module->kind == GV_MODULE_KERNEL && i < GV_LENGTH(parts); i++)
        if (strstr(location->function->name, parts[i]))
            return true;
    return false;
}

size_t gv_blocking_call(const struct gv_stack *stack)
{
    size_t call = 0;
    while (call + 1 < stack->depth && is_scheduler(stack->frames[call].location))
        call++;
    return call;
}
