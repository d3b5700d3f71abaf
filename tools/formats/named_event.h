#pragma once

#include "tools/formats/event_format.h"
#include "tools/formats/profile_json.h"

/* An event with the names of its stack, if it has one and `naming` is not NULL. */
static inline json_t *gv_json_named_event(struct gv_naming *naming, const struct gv_event *event)
{
    if (!naming || !gv_event_type_has_addresses(event->type))
        return gv_json_event(event);
    return gv_json_name_event(gv_json_event(event), naming, event, gv_naming_stack(naming, event));
}
