/* What the capture says of processes, files and the kernel. */
#include <string.h>
#include <xxhash.h>

#include "common/anonymous.h"
#include "common/memory.h"
#include "tools/symbols/private.h"

#define DELETED " (deleted)"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static uint16_t machine_named(const char *name)
{
    if (strcmp(name, "x86_64") == 0)
        return EM_X86_64;
    if (starts_with(name, "aarch64") || strcmp(name, "arm64") == 0)
        return EM_AARCH64;
    return starts_with(name, "arm") ? EM_ARM : EM_NONE;
}

void gv_symbols_free(struct gv_symbols *symbols)
{
    if (!symbols)
        return;
    GV_EACH (module, &symbols->modules)
        gv_module_free(*module);
    GV_RELEASE(&symbols->modules);
    gv_map_clear(&symbols->modules_by_hash);
    gv_map_clear(&symbols->functions);
    gv_map_clear(&symbols->paths);
    gv_map_clear(&symbols->stacks);
    gv_symbol_table_clear(&symbols->kernel_symbols);
    gv_spaces_clear(&symbols->spaces);
    gv_locator_clear(&symbols->locator);
    gv_arena_clear(&symbols->arena);
    free(symbols);
}

struct gv_symbols *gv_symbols_new(const struct gv_places *places, const char *machine)
{
    struct gv_symbols *symbols = GV_NEW(struct gv_symbols);
    symbols->limit = SIZE_MAX;
    symbols->locator.places = places;
    symbols->machine = machine_named(machine ? machine : "");
    symbols->depth_limit = 127;
    symbols->kernel = gv_symbols_intern_module(symbols, GV_MODULE_KERNEL,
                                               &(struct gv_file_identity){"[kernel]"}, 0);
    symbols->nowhere = gv_symbols_intern_module(symbols, GV_MODULE_NONE,
                                                &(struct gv_file_identity){"[unknown]"}, 0);
    return symbols;
}

size_t gv_symbols_footprint(const struct gv_symbols *symbols)
{
    return symbols->arena.size + symbols->spaces.size + symbols->tables_size +
           gv_symbol_table_size(&symbols->kernel_symbols) +
           symbols->modules.count * sizeof(struct gv_module);
}

void gv_symbols_set_limit(struct gv_symbols *symbols, size_t bytes)
{
    symbols->limit = bytes;
}

static size_t length_without_mark(const char *path)
{
    size_t length = strlen(path), mark = strlen(DELETED);
    return length > mark && strcmp(path + length - mark, DELETED) == 0 ? length - mark : length;
}

/* Copies of one build under two names stay apart, since reports show the name. */
static bool is_same(const struct gv_module *module, const struct gv_file_identity *file,
                    size_t length)
{
    const struct gv_file_identity *own = &module->file;
    if (strncmp(own->path, file->path, length) != 0 || own->path[length])
        return false;
    if (module->kind != GV_MODULE_FILE)
        return true;
    if (own->build_id.size || file->build_id.size)
        return gv_build_id_equal(&own->build_id, &file->build_id);
    return own->device == file->device && own->inode == file->inode;
}

/* It covers all that is_same compares, since a JIT's many memfds share one path. */
static uint64_t hash_module(enum gv_module_kind kind, const struct gv_file_identity *file,
                            size_t length, uint32_t pid)
{
    uint64_t hash = XXH3_64bits_withSeed(file->path, length, pid);
    if (kind != GV_MODULE_FILE)
        return hash;
    const uint64_t inode[] = {file->device, file->inode};
    return file->build_id.size
               ? XXH3_64bits_withSeed(file->build_id.bytes, file->build_id.size, hash)
               : XXH3_64bits_withSeed(inode, sizeof(inode), hash);
}

struct gv_module *gv_symbols_intern_module(struct gv_symbols *symbols, enum gv_module_kind kind,
                                           const struct gv_file_identity *file, uint32_t pid)
{
    size_t length = length_without_mark(file->path);
    uint64_t hash = hash_module(kind, file, length, pid);
    struct gv_module *first = gv_map_get(&symbols->modules_by_hash, hash), *module = first;
    for (; module; module = module->next)
        if (module->kind == kind && module->pid == pid && is_same(module, file, length))
            return module;

    const char *path = gv_arena_copy(&symbols->arena, file->path, length);
    module = GV_NEW(struct gv_module);
    GV_PUSH(&symbols->modules, module);
    const char *slash = strrchr(path, '/');
    *module = (struct gv_module){
        .id = (uint32_t)symbols->modules.count - 1,
        .kind = kind,
        .name = slash ? slash + 1 : path,
        .file = *file,
        .pid = pid,
        .code_offset = UINT64_MAX,
        .next = first,
    };
    module->file.path = path;
    gv_map_put(&symbols->modules_by_hash, hash, module);
    return module;
}

const struct gv_module *gv_symbols_module(const struct gv_symbols *symbols, size_t id)
{
    return id < symbols->modules.count ? symbols->modules.items[id] : NULL;
}

static struct gv_module *jit_of(struct gv_symbols *symbols, uint32_t pid)
{
    return gv_symbols_intern_module(symbols, GV_MODULE_JIT, &(struct gv_file_identity){"[jit]"},
                                    pid);
}

void gv_symbols_map(struct gv_symbols *symbols, const struct gv_symbols_mapping *mapping)
{
    if (gv_symbols_is_full(symbols))
        return;
    const char *path = mapping->file.path;
    bool anonymous = !mapping->file.build_id.size && gv_path_is_anonymous(path, strlen(path));
    struct gv_region region = {
        .time = mapping->time,
        .start = mapping->start,
        .end = mapping->start + GV_MIN(mapping->length, ~mapping->start),
        .offset = anonymous ? mapping->start : mapping->offset,
        .module = anonymous ? jit_of(symbols, mapping->pid)
                            : gv_symbols_intern_module(symbols, GV_MODULE_FILE, &mapping->file, 0),
    };
    /* The kernel puts an address where the offset of [vdso] and its like should be. */
    if (!anonymous && path[0] == '[')
        region.offset = 0;
    region.module->code_offset = GV_MIN(region.module->code_offset, region.offset);
    gv_spaces_map(&symbols->spaces, mapping->pid, region);
}

void gv_symbols_fork(struct gv_symbols *symbols, uint64_t time, uint32_t pid, uint32_t parent)
{
    gv_spaces_fork(&symbols->spaces, time, pid, parent);
}

void gv_symbols_exec(struct gv_symbols *symbols, uint64_t time, uint32_t pid)
{
    gv_spaces_exec(&symbols->spaces, time, pid);
}

void gv_symbols_set_kernel(struct gv_symbols *symbols, const struct gv_build_id *id,
                           const char *release, uint64_t text)
{
    symbols->kernel->file.build_id = *id;
    symbols->kernel_text = text;
    gv_symbols_note_news(symbols, symbols->kernel);
    symbols->kernel_release = gv_arena_string(&symbols->arena, release ? release : "");
}

void gv_symbols_set_depth_limit(struct gv_symbols *symbols, size_t frames)
{
    symbols->depth_limit = frames;
}

void gv_symbols_add_kernel_symbol(struct gv_symbols *symbols, uint64_t start, uint64_t size,
                                  const char *name, const char *module)
{
    bool in_module = module && module[0];
    struct gv_symbol symbol = {
        .start = start,
        .end = start + GV_MIN(size, ~start),
        .name = gv_arena_string(&symbols->arena, name),
        .module = in_module ? gv_arena_string(&symbols->arena, module) : NULL,
    };
    gv_symbols_note_news(symbols, symbols->kernel);
    gv_symbol_table_add(&symbols->kernel_symbols, symbol);
}

void gv_symbols_add_jit_map(struct gv_symbols *symbols, uint32_t pid, struct gv_bytes text)
{
    struct gv_module *module = jit_of(symbols, pid);
    gv_symbols_note_news(symbols, module);
    size_t before = gv_symbol_table_size(&module->table);
    if (!gv_symbols_is_full(symbols))
        gv_symbol_table_add_jit_map(&module->table, text);
    symbols->tables_size += gv_symbol_table_size(&module->table) - before;
}

void gv_symbols_use_own_jit_maps(struct gv_symbols *symbols)
{
    symbols->own_jit_maps = true;
}

void gv_symbols_add_image(struct gv_symbols *symbols, const struct gv_file_identity *file,
                          struct gv_bytes image)
{
    struct gv_module *module = gv_symbols_intern_module(symbols, GV_MODULE_FILE, file, 0);
    if (module->found.code)
        return;
    module->found.code = gv_elf_from_memory(module->file.path, image);
    module->located = module->symbols_read = false;
    gv_map_clear(&module->rules);
    gv_symbols_note_news(symbols, module);
}
