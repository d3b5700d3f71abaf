#include "daemon/probes/static_probes.h"

#include <stdio.h>

#include "common/cursor.h"

#define NOTE_TYPE 3
#define NOTE_OWNER "stapsdt"

static struct gv_bytes take_padded(struct gv_cursor *notes, uint32_t size)
{
    struct gv_bytes bytes = gv_cursor_bytes(notes, size);
    gv_cursor_take(notes, GV_MIN(-size % 4, gv_cursor_left(notes)));
    return bytes;
}

static uint64_t take_address(const struct gv_program *program, struct gv_cursor *cursor)
{
    return program->wide ? gv_cursor_u64(cursor) : gv_cursor_u32(cursor);
}

void gv_program_static_probes(const struct gv_program *program,
                              void (*take)(void *context, const struct gv_static_probe *probe),
                              void *context)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer content = {0};
    const Elf64_Shdr *section = gv_program_section(program, ".note.stapsdt");
    const Elf64_Shdr *base = gv_program_section(program, ".stapsdt.base");
    if (!section || !gv_program_read(program, section->sh_offset, section->sh_size, &content))
        return;
    for (struct gv_cursor notes = gv_cursor_over(content.data, content.size);
         gv_cursor_left(&notes);) {
        uint32_t owner_size = gv_cursor_u32(&notes), size = gv_cursor_u32(&notes);
        uint32_t type = gv_cursor_u32(&notes);
        struct gv_bytes owner = take_padded(&notes, owner_size), body = take_padded(&notes, size);
        struct gv_cursor note = gv_cursor_over(body.data, body.size);
        uint64_t address = take_address(program, &note), linked_base = take_address(program, &note);
        uint64_t semaphore = take_address(program, &note);
        const char *provider = gv_cursor_string(&note), *own_name = gv_cursor_string(&note);
        const char *operands = gv_cursor_string(&note);
        if (note.failed || type != NOTE_TYPE || owner.size != sizeof(NOTE_OWNER) ||
            memcmp(owner.data, NOTE_OWNER, owner.size) != 0)
            continue;
        /* prelink moves a file, and leaves its notes as they were. */
        uint64_t moved = base && linked_base ? base->sh_addr - linked_base : 0;
        char name[256];
        snprintf(name, sizeof(name), "%s:%s", provider, own_name);
        take(context, &(struct gv_static_probe){.name = name,
                                                .operands = operands,
                                                .address = address + moved,
                                                .semaphore = semaphore ? semaphore + moved : 0});
    }
}
