#include "protocol/triggers.h"

#include <string.h>
#include <strings.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/typed.h"
#include "common/units.h"
#include "protocol/sample.h"

#define MAX_LENGTH 1024
#define MAX_AFTER (600 * GV_SECOND)
#define SPELLING                                                                             \
    "write marker:GLOB, event:SYSTEM:NAME[:FILTER], wait:THREAD:TIME, cycle:THREAD:TIME or " \
    "span:NAME:TIME"

void gv_triggers_clear(struct gv_triggers *triggers)
{
    GV_RELEASE(&triggers->list);
    gv_arena_clear(&triggers->arena);
}

uint64_t gv_triggers_on_threads(const struct gv_triggers *triggers)
{
    uint64_t set = 0;
    for (size_t i = 0; i < triggers->list.count; i++)
        set |= (uint64_t)gv_trigger_is_on_threads(&triggers->list.items[i]) << i;
    return set;
}

static int parse_event(struct gv_trigger *trigger, char *rest, struct gv_error *error)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    char *colon = rest + strspn(rest, letters);
    char *end = *colon == ':' ? colon + 1 + strspn(colon + 1, letters) : colon;
    if (colon == rest || end <= colon + 1 || (*end && *end != ':' && *end != ' '))
        return gv_fail_usage(error, "it must name one tracepoint, such as oom:mark_victim");
    const char *filter = gv_text_trim(end + !!*end);
    *end = '\0';
    trigger->subject = rest;
    trigger->filter = *filter ? filter : NULL;
    return 0;
}

/* A thread's name may hold colons, as a kworker's does, and so may a span's. */
static int parse_limit(struct gv_trigger *trigger, char *rest, struct gv_error *error)
{
    char *colon = strrchr(rest, ':');
    if (!colon || colon == rest)
        return gv_fail_usage(error, "it needs a name and a time, such as audio:2ms");
    *colon = '\0';
    if (gv_parse_time(colon + 1, &trigger->limit, error) < 0)
        return -1;
    if (trigger->limit < GV_MICROSECOND || trigger->limit > 86400 * GV_SECOND)
        return gv_fail_usage(error, "its time is not from 1us to 1d");
    char *name = gv_typed_unquote(gv_text_trim(rest));
    uint64_t tid = 0;
    if (gv_trigger_is_on_threads(trigger) && !name[strspn(name, "0123456789")] &&
        gv_parse_number(name, 1, INT32_MAX, &tid, error) < 0)
        return -1;
    trigger->subject = name;
    trigger->tid = (int32_t)tid;
    return 0;
}

static int parse(struct gv_trigger *trigger, char *rest, struct gv_error *error)
{
    char *kind = gv_text_trim(strsep(&rest, ":"));
    rest = rest ? gv_text_trim(rest) : kind + strlen(kind);
    if (!strcasecmp(kind, "marker")) {
        trigger->kind = GV__FIRING__KIND__MARKER;
        rest = gv_typed_unquote(rest);
        trigger->subject = *rest ? rest : "*";
        return 0;
    }
    if (!strcasecmp(kind, "event")) {
        trigger->kind = GV__FIRING__KIND__EVENT;
        return parse_event(trigger, rest, error);
    }
    trigger->kind = !strcasecmp(kind, "wait")    ? GV__FIRING__KIND__WAIT
                    : !strcasecmp(kind, "cycle") ? GV__FIRING__KIND__CYCLE
                    : !strcasecmp(kind, "span")  ? GV__FIRING__KIND__SPAN
                                                 : GV__FIRING__KIND__OTHER;
    return trigger->kind ? parse_limit(trigger, rest, error)
                         : gv_fail_usage(error, "'%s' is no kind of trigger", kind);
}

int gv_set_trigger(void *field, const char *value, struct gv_error *error)
{
    struct gv_triggers *triggers = field;
    if (triggers->list.count == GV_MAX_TRIGGERS || strlen(value) > MAX_LENGTH)
        return gv_fail_usage(error, "the limit is %d triggers, of %d characters each",
                             GV_MAX_TRIGGERS, MAX_LENGTH);
    char text[4 * MAX_LENGTH + 1];
    gv_text_escape(text, sizeof(text), value, MAX_LENGTH, GV_TEXT_UTF8);
    struct gv_trigger trigger = {.text = gv_arena_string(&triggers->arena, text)};
    char *parts = gv_arena_string(&triggers->arena, value);
    if (!trigger.text || !parts)
        return gv_fail_memory(error);
    if (parse(&trigger, parts, error) < 0) {
        gv_context(error, "'%s'", value);
        return gv_cure(error, SPELLING);
    }
    return GV_PUSH(&triggers->list, trigger) ? 0 : gv_fail_memory(error);
}

int gv_set_before(void *field, const char *value, struct gv_error *error)
{
    uint64_t *before = field;
    *before = 0;
    if (!strcasecmp(value, "all"))
        return 0;
    if (gv_parse_time(value, before, error) < 0)
        return -1;
    *before = GV_MAX(*before, 1);
    return 0;
}

int gv_check_after(uint64_t after, struct gv_error *error)
{
    return after <= MAX_AFTER ? 0 : gv_fail_usage(error, "the time after is at most 10m");
}

int gv_set_after(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_time(value, field, error) < 0 ? -1 : gv_check_after(*(uint64_t *)field, error);
}
