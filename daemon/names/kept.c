#include "daemon/names/kept.h"

#include "protocol/message.h"

#define MOST_BYTES (4 * GV_MIB)
/* A JIT's map can grow for ever, and must leave room for the kernel's symbols. */
#define MOST_WITH_JIT_LINES (2 * GV_MIB)

int gv_names_keep(struct gv_buffer *kept, const struct gv_frame *frame, struct gv_error *error)
{
    size_t size = kept->size + frame->whole.size;
    if (size > MOST_BYTES)
        return 0;
    if (size > MOST_WITH_JIT_LINES) {
        GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
        const Gv__Names *names = gv_message_read(frame, &gv__names__descriptor, &arena, error);
        if (!names || names->n_jit_lines)
            return names ? 0 : -1;
    }
    size_t begin = gv_frame_begin(kept);
    gv_buffer_append(kept, frame->payload.data, frame->payload.size);
    return gv_frame_end(kept, begin, frame->type, frame->flags, 0, error);
}
