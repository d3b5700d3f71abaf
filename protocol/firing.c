#include "protocol/firing.h"

#include <stdio.h>

#include "common/text.h"
#include "common/units.h"

static const char *escape(char *out, size_t size, ProtobufCBinaryData text)
{
    return gv_text_escape(out, size, text.len ? (const char *)text.data : "", text.len,
                          GV_TEXT_TERMINAL);
}

struct gv_firing_text gv_firing_describe(const Gv__Firing *firing)
{
    char comm[80], who[96], what[512];
    escape(what, sizeof(what), firing->text);
    if (firing->comm.len)
        snprintf(who, sizeof(who), "%s (%d)", escape(comm, sizeof(comm), firing->comm),
                 firing->tid);
    else
        snprintf(who, sizeof(who), firing->tid ? "thread %d" : "an idle CPU", firing->tid);
    struct gv_label length = gv_format_time(firing->to - GV_MIN(firing->from, firing->to));

    struct gv_firing_text out;
    size_t size = sizeof(out.text);
    switch (firing->kind) {
    case GV__FIRING__KIND__MARKER:
        snprintf(out.text, size, "%s marked '%s'", who, what);
        break;
    case GV__FIRING__KIND__EVENT:
        snprintf(out.text, size, "%s hit %s", who, what);
        break;
    case GV__FIRING__KIND__WAIT:
        snprintf(out.text, size,
                 firing->ongoing ? "%s was still waiting for a CPU after %s"
                                 : "%s waited %s for a CPU",
                 who, length.text);
        break;
    case GV__FIRING__KIND__CYCLE:
        snprintf(out.text, size,
                 firing->ongoing ? "%s had not finished its cycle after %s"
                                 : "%s took %s over its cycle",
                 who, length.text);
        break;
    case GV__FIRING__KIND__SPAN:
        snprintf(out.text, size,
                 firing->ongoing ? "'%s' of %s had not ended after %s" : "'%s' of %s took %s", what,
                 who, length.text);
        break;
    case GV__FIRING__KIND__SIGNAL:
        return (struct gv_firing_text){"gaviald was sent SIGUSR1"};
    case GV__FIRING__KIND__REQUEST:
        return (struct gv_firing_text){"a client asked for it"};
    case GV__FIRING__KIND__RECOVERY:
        return (struct gv_firing_text){"gaviald died, and its log was recovered"};
    default:
        return (struct gv_firing_text){"a trigger fired"};
    }
    return out;
}
