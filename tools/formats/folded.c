#include "tools/formats/folded.h"

#include <inttypes.h>

#include "common/text.h"

enum {
    LONGEST_NAME = 4096,
};

/* A semicolon would end the frame, and a line break the stack. */
static void push_frame(struct gv_buffer *path, const struct gv_call *call)
{
    char name[LONGEST_NAME];
    gv_text_escape(name, sizeof(name), call->name, SIZE_MAX, GV_TEXT_TERMINAL);
    for (char *at = name; (at = strchr(at, ';'));)
        *at = ':';
    gv_buffer_append(path, name, strlen(name));
    gv_buffer_byte(path, ';');
}

static void pop_frame(struct gv_buffer *path)
{
    const uint8_t *end = path->size > 1 ? memrchr(path->data, ';', path->size - 1) : NULL;
    path->size = end ? (size_t)(end - path->data) + 1 : 0;
}

int gv_folded_write(struct gv_buffer *out, const struct gv_profile *profile, struct gv_error *error)
{
    GV_SCOPED(gv_call_tree_clear) struct gv_call_tree tree = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer path = {0};
    gv_call_tree_make(&tree, profile, true);
    const struct gv_call *last = tree.root;
    for (const struct gv_call *call; (call = gv_call_next(last)); last = call) {
        for (; last != call->parent; last = last->parent)
            pop_frame(&path);
        push_frame(&path, call);
        if (call->self.samples) {
            gv_buffer_append(out, path.data, path.size - 1);
            gv_buffer_printf(out, " %" PRIu64 "\n", gv_profile_value(profile, call->self));
        }
    }
    return 0;
}
