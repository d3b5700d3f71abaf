#include "daemon/log/kept_names.h"

#include "common/vector.h"
#include "protocol/message.h"

#define MOST_BYTES (4 * GV_MIB)
#define MOST_JIT_BYTES (2 * GV_MIB)

struct jit {
    int32_t pid;
    struct gv_buffer frames; /* oldest first */
};

static void remove_jit(struct gv_kept_names *kept, struct jit *jit)
{
    gv_map_remove(&kept->jits, (uint32_t)jit->pid);
    kept->jit_size -= jit->frames.size;
    gv_buffer_clear(&jit->frames);
    free(jit);
}

void gv_kept_names_clear(struct gv_kept_names *kept)
{
    size_t position = 0;
    for (struct jit *jit; (jit = gv_map_next(&kept->jits, &position));) {
        gv_buffer_clear(&jit->frames);
        free(jit);
    }
    gv_map_clear(&kept->jits);
    gv_buffer_clear(&kept->frames);
    kept->jit_size = 0;
}

static int add_lines(struct gv_kept_names *kept, Gv__JitLines *lines, struct gv_error *error)
{
    struct jit *jit = gv_map_get(&kept->jits, (uint32_t)lines->pid);
    if (!jit &&
        (!(jit = calloc(1, sizeof(*jit))) || !gv_map_put(&kept->jits, (uint32_t)lines->pid, jit))) {
        free(jit);
        return gv_fail_memory(error);
    }
    jit->pid = lines->pid;
    Gv__Names names = GV__NAMES__INIT;
    names.n_jit_lines = 1;
    names.jit_lines = &lines;
    size_t size = jit->frames.size;
    int result = gv_message_write(&jit->frames, GV_FRAME_NAMES, 0, &names.base, error);
    kept->jit_size += jit->frames.size - size;
    return result;
}

int gv_kept_names_add(struct gv_kept_names *kept, const struct gv_frame *frame,
                      struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    const Gv__Names *names = gv_message_read(frame, &gv__names__descriptor, &arena, error);
    if (!names)
        return -1;
    for (size_t i = 0; i < names->n_jit_lines; i++)
        if (add_lines(kept, names->jit_lines[i], error) < 0)
            return -1;
    /* The daemon puts nothing else into a frame of JIT lines. */
    if (names->n_jit_lines || kept->frames.size + frame->whole.size > MOST_BYTES)
        return 0;
    size_t begin = gv_frame_begin(&kept->frames);
    gv_buffer_append(&kept->frames, frame->payload.data, frame->payload.size);
    return gv_frame_end(&kept->frames, begin, frame->type, frame->flags, 0, error);
}

static void remove_dead(struct gv_kept_names *kept, const struct gv_map *living)
{
    GV_VECTOR(struct jit *) dead = {0};
    size_t position = 0;
    for (struct jit *jit; (jit = gv_map_next(&kept->jits, &position));)
        if (!gv_map_get(living, (uint32_t)jit->pid))
            GV_PUSH(&dead, jit);
    GV_EACH (jit, &dead)
        remove_jit(kept, *jit);
    GV_RELEASE(&dead);
}

static struct jit *find_largest(const struct gv_kept_names *kept)
{
    struct jit *largest = NULL;
    size_t position = 0;
    for (struct jit *jit; (jit = gv_map_next(&kept->jits, &position));)
        if (!largest || jit->frames.size > largest->frames.size)
            largest = jit;
    return largest;
}

/* Drops at least a quarter. The oldest lines stay, since they name the runtime's own code, and so
 * do the newest, which are the likeliest to name code that still runs. */
static void cut_middle(struct gv_kept_names *kept, struct jit *jit)
{
    struct gv_bytes rest = gv_buffer_bytes(&jit->frames);
    size_t size = rest.size, oldest = 0;
    for (struct gv_frame frame; rest.size + oldest > size / 4 * 3 && gv_frame_take(&rest, &frame);)
        if (size - rest.size <= size / 4)
            oldest = size - rest.size;
    if (!oldest && !rest.size) {
        remove_jit(kept, jit);
        return;
    }
    memmove(jit->frames.data + oldest, rest.data, rest.size);
    jit->frames.size = oldest + rest.size;
    kept->jit_size -= size - jit->frames.size;
    gv_buffer_shrink(&jit->frames);
}

/* Once the dead are gone, no more are left than the daemon follows at one time. */
void gv_kept_names_trim(struct gv_kept_names *kept, const struct gv_map *living)
{
    if (kept->jit_size > MOST_JIT_BYTES)
        remove_dead(kept, living);
    for (struct jit *jit; kept->jit_size > MOST_JIT_BYTES && (jit = find_largest(kept));)
        cut_middle(kept, jit);
}

void gv_kept_names_write(const struct gv_kept_names *kept, struct gv_buffer *out)
{
    gv_buffer_append(out, kept->frames.data, kept->frames.size);
    size_t position = 0;
    for (const struct jit *jit; (jit = gv_map_next(&kept->jits, &position));)
        gv_buffer_append(out, jit->frames.data, jit->frames.size);
}
