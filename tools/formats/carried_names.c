#include "tools/formats/carried_names.h"

#include <inttypes.h>

#include "protocol/message.h"

enum {
    FIELD_KERNEL_SYMBOLS = 2,
    FIELD_FILES = 5,
    OFFSETS_IN_FILE = 64, /* so that no message comes near the limit of a frame */
    LONGEST_NAME = 2048,
};

#define MESSAGE_SIZE GV_MIB

struct writer {
    struct gv_naming *naming;
    struct gv_buffer packed;
    struct gv_arena arena;
    Gv__NamedFile file;
};

static void writer_clear(struct writer *writer)
{
    gv_buffer_clear(&writer->packed);
    gv_arena_clear(&writer->arena);
}

static ProtobufCBinaryData name_of(const char *text)
{
    return (ProtobufCBinaryData){text ? strnlen(text, LONGEST_NAME) : 0, (uint8_t *)text};
}

static void begin_file(struct writer *writer, const struct gv_module *module)
{
    Gv__NamedFile *file = &writer->file;
    gv_arena_reset(&writer->arena);
    gv__named_file__init(file);
    if (module->kind != GV_MODULE_FILE)
        return;
    file->path = gv_binary_of(module->file.path);
    file->build_id =
        (ProtobufCBinaryData){module->file.build_id.size, (uint8_t *)module->file.build_id.bytes};
    file->device_major = (uint32_t)(module->file.device >> 32);
    file->device_minor = (uint32_t)module->file.device;
    file->inode = module->file.inode;
}

static void end_file(struct writer *writer)
{
    if (writer->file.n_offsets)
        gv_message_append_field(&writer->packed, FIELD_FILES, &writer->file.base);
}

static void add_offset(struct writer *writer, struct gv_location *location)
{
    Gv__NamedOffset *named =
        GV_MESSAGE_ADD(&writer->file, offsets, &gv__named_offset__descriptor, &writer->arena);
    gv_symbols_sources(writer->naming->symbols, location);
    named->offset = location->offset;
    for (size_t i = 0; i < location->source_count; i++) {
        Gv__SourceLine *line =
            GV_MESSAGE_ADD(named, sources, &gv__source_line__descriptor, &writer->arena);
        line->function = name_of(location->sources[i].function->name);
        line->file = name_of(location->sources[i].file);
        line->line = location->sources[i].line;
    }
}

/* Generated code and the kernel's modules have no lines, and are told as a board tells them. */
static void add_location(struct writer *writer, const struct gv_module *home,
                         struct gv_location *location)
{
    const char *name = location->function->name;
    if (home->kind == GV_MODULE_JIT) {
        char text[LONGEST_NAME + 32];
        snprintf(text, sizeof(text), "%" PRIx64 " 1 %.*s\n", location->offset, LONGEST_NAME, name);
        Gv__JitLines lines = GV__JIT_LINES__INIT, *list[] = {&lines};
        Gv__Names names = GV__NAMES__INIT;
        lines.pid = (int32_t)home->pid;
        lines.text = gv_binary_of(text);
        names.jit_lines = list;
        names.n_jit_lines = 1;
        gv_message_append(&writer->packed, &names.base);
    } else if (location->module != home) {
        const char *bracketed = location->module->name;
        Gv__KernelSymbol symbol = GV__KERNEL_SYMBOL__INIT;
        symbol.start = location->offset;
        symbol.size = 1;
        symbol.name = name_of(name);
        symbol.module = (ProtobufCBinaryData){strlen(bracketed) - 2, (uint8_t *)bracketed + 1};
        gv_message_append_field(&writer->packed, FIELD_KERNEL_SYMBOLS, &symbol.base);
    } else {
        add_offset(writer, location);
    }
}

int gv_carried_names_write(struct gv_naming *naming,
                           int (*put)(void *context, struct gv_bytes packed,
                                      struct gv_error *error),
                           void *context, struct gv_error *error)
{
    GV_SCOPED(writer_clear) struct writer writer = {naming};
    gv_naming_settle(naming);
    const struct gv_module *module;
    for (size_t id = 0; (module = gv_symbols_module(naming->symbols, id)); id++) {
        begin_file(&writer, module);
        size_t position = 0;
        for (struct gv_location *location;
             (location = gv_map_next(&module->locations, &position));) {
            if (location->function->known)
                add_location(&writer, module, location);
            if (writer.file.n_offsets == OFFSETS_IN_FILE) {
                end_file(&writer);
                begin_file(&writer, module);
            }
            if (writer.packed.size < MESSAGE_SIZE)
                continue;
            if (put(context, gv_buffer_bytes(&writer.packed), error) < 0)
                return -1;
            writer.packed.size = 0;
        }
        end_file(&writer);
    }
    return writer.packed.size ? put(context, gv_buffer_bytes(&writer.packed), error) : 0;
}
