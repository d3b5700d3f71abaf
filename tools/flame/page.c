#include "tools/flame/page.h"
#include "tools/formats/json_writer.h"

#include <inttypes.h>

#include "tools/formats/diff_format.h"
#include "tools/web/pages.h"

enum {
    MOST_NOTES = 5,
};

/* Where in page.html the profile goes. */
#define MARK "@PROFILE@"

/* Takes the value over. In a script element, "</script" or "<!--" would end the data. */
static void put_json(struct gv_buffer *out, json_t *value)
{
    GV_AUTO(json_decref) json_t *shown = gv_json_for_page(value);
    GV_AUTO(free) char *text = gv_json_dump(shown, JSON_COMPACT);
    for (const char *at = text; *at; at++) {
        if (*at == '<')
            gv_buffer_append(out, "\\u003c", 6);
        else
            gv_buffer_byte(out, (uint8_t)*at);
    }
}

static json_t *notes_of(const struct gv_flame_graph *page)
{
    json_t *notes = json_array();
    for (size_t i = 0; page->hints && i < GV_MIN(page->hints->list.count, MOST_NOTES); i++) {
        const struct gv_profile_hint *hint = &page->hints->list.items[i];
        char text[sizeof(hint->problem) + 8];
        snprintf(text, sizeof(text), "%s: %s", hint->problem.cause, hint->problem.cure);
        if (hint->samples * 100 >= page->profile->total.samples)
            notes = gv_json_append(notes, gv_json_text(text));
    }
    return notes;
}

/* Names are long and repeat, so each is written once; see Profile in page.ts. */
static void put_calls(struct gv_buffer *out, const struct gv_flame_graph *page)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    GV_SCOPED(gv_map_clear) struct gv_map labels = {0};
    GV_VECTOR(int64_t) places = {0}; /* by the call's id */
    json_t *list = json_array();
    int64_t count = 0;
    gv_buffer_printf(out, "\"calls\":[");
    for (const struct gv_call *call = page->tree->root; call; call = gv_call_next(call)) {
        uint64_t key = (uint64_t)(uintptr_t)call->name << 3 | call->kind;
        size_t *label = gv_map_get(&labels, key);
        if (!label) {
            label = gv_arena_copy(&arena, &labels.count, sizeof(*label));
            gv_map_put(&labels, key, label);
            list = gv_json_append(
                list, json_pack("[o,s,o]", gv_json_text(call->name), gv_call_kind_name(call->kind),
                                gv_json_text(call->module ? call->module->name : "")));
        }
        GV_EXTEND(&places, (size_t)call->id + 1);
        gv_buffer_printf(out, "%s%" PRId64 ",%zu,%" PRIu64, count ? "," : "",
                         call->parent ? places.items[call->parent->id] : -1, *label,
                         gv_profile_value(page->profile, call->total));
        places.items[call->id] = count++;
    }
    GV_RELEASE(&places);
    gv_buffer_printf(out, "],\"labels\":");
    put_json(out, list);
}

static const char *usual_title(const struct gv_profile *profile)
{
    if (profile->off_cpu)
        return "Blocked time";
    return profile->weight_is_time ? "CPU time" : profile->event;
}

/* Writes the page up to its mark, and returns what follows that; or NULL. */
static const char *put_start(struct gv_buffer *out, struct gv_error *error)
{
    if (gv_page_check(gv_flame_page, error) < 0)
        return NULL;
    const char *mark = strstr(gv_flame_page, MARK);
    gv_buffer_append(out, gv_flame_page, (size_t)(mark - gv_flame_page));
    return mark + strlen(MARK);
}

int gv_flame_graph_write(struct gv_buffer *out, const struct gv_flame_graph *page,
                         struct gv_error *error)
{
    const char *rest = put_start(out, error);
    if (!rest)
        return -1;
    put_json(out, json_pack("{s:o,s:o,s:o,s:s}", "title",
                            gv_json_text(page->title ?: usual_title(page->profile)), "subtitle",
                            gv_json_text(page->subtitle ?: ""), "notes", notes_of(page), "unit",
                            gv_profile_unit(page->profile)));
    out->data[out->size - 1] = ',';
    put_calls(out, page);
    gv_buffer_printf(out, "}%s", rest);
    return 0;
}

int gv_flame_diff_write(struct gv_buffer *out, const struct gv_diff *diff, const char *subtitle,
                        struct gv_error *error)
{
    const char *rest = put_start(out, error);
    if (!rest)
        return -1;
    put_json(out,
             json_pack("{s:s,s:o,s:[],s:o}", "title", "Changes in the share of samples", "subtitle",
                       gv_json_text(subtitle), "notes", "changes", gv_json_diff_tree(diff)));
    gv_buffer_printf(out, "%s", rest);
    return 0;
}
