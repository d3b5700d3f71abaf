/* From an address to its location, and from there to functions and lines. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "common/file.h"
#include "common/memory.h"
#include "tools/symbols/demangle.h"
#include "tools/symbols/kernel_list.h"
#include "tools/symbols/lines.h"
#include "tools/symbols/private.h"

static const struct gv_function *intern_function(struct gv_symbols *symbols,
                                                 const struct gv_module *module, const char *name,
                                                 bool known)
{
    uint64_t key = XXH3_64bits_withSeed(name, strlen(name), module->id);
    struct gv_function *function;
    for (; (function = gv_map_get(&symbols->functions, key)); key++)
        if (function->module == module && strcmp(function->name, name) == 0)
            return function;
    function = gv_arena_alloc(&symbols->arena, sizeof(*function));
    *function = (struct gv_function){(uint32_t)symbols->functions.count,
                                     gv_arena_string(&symbols->arena, name), module, known};
    gv_map_put(&symbols->functions, key, function);
    return function;
}

static const struct gv_function *
demangled_function(struct gv_symbols *symbols, const struct gv_module *module, const char *name)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer plain = {0};
    size_t length = strcspn(name, "@");
    GV_AUTO(free) char *stem = gv_strndup(name, length);
    GV_AUTO(free) char *found = gv_demangle(stem, DMGL_PARAMS | DMGL_RET_DROP);
    if (found)
        gv_buffer_printf(&plain, "%s%s", found, name + length);
    return intern_function(symbols, module, plain.size ? (const char *)plain.data : name, true);
}

static const struct gv_function *unknown_function(struct gv_symbols *symbols,
                                                  const struct gv_module *module, uint64_t offset)
{
    char name[NAME_MAX + 32];
    snprintf(name, sizeof(name), "%.*s+0x%" PRIx64, NAME_MAX, module->name, offset);
    return intern_function(symbols, module, name, false);
}

/* A vmlinux is of use only if we know how far the kernel was moved when it booted. */
static void locate_kernel(struct gv_symbols *symbols)
{
    struct gv_module *kernel = symbols->kernel;
    if (kernel->located || !symbols->kernel_release)
        return;
    kernel->located = true;
    gv_locate_kernel(&symbols->locator, &kernel->file.build_id, symbols->kernel_release,
                     &kernel->found);
    kernel->symbols_read = kernel->dwarf_read = false;
    gv_module_read_symbols(kernel, &symbols->locator);
    if (!kernel->table.symbols.count)
        gv_kernel_list_read(&kernel->table, &kernel->file.build_id, symbols->kernel_text);
    const struct gv_symbol *text = gv_symbol_table_named(&kernel->table, "_text");
    if (text && symbols->kernel_text)
        kernel->slide = symbols->kernel_text - text->start;
}

static void read_own_jit_map(struct gv_module *module)
{
    char path[32];
    struct stat status;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    snprintf(path, sizeof(path), "/tmp/perf-%" PRIu32 ".map", module->pid);
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        gv_file_read(AT_FDCWD, path, 256 * GV_MIB, &text) == 0)
        gv_symbol_table_add_jit_map(&module->table, gv_buffer_bytes(&text));
}

static const struct gv_symbol *find_symbol(struct gv_symbols *symbols, struct gv_module *module,
                                           uint64_t offset)
{
    if (gv_symbols_is_full(symbols))
        return NULL;
    if (module == symbols->kernel) {
        const struct gv_symbol *symbol = gv_symbol_table_find(&symbols->kernel_symbols, offset);
        if (symbol)
            return symbol;
        locate_kernel(symbols);
    }
    size_t before = gv_symbol_table_size(&module->table);
    if (module->kind == GV_MODULE_JIT && symbols->own_jit_maps && !module->symbols_read)
        read_own_jit_map(module);
    uint64_t address;
    gv_module_read_symbols(module, &symbols->locator);
    symbols->tables_size += gv_symbol_table_size(&module->table) - before;
    return gv_module_address(module, offset, &address)
               ? gv_symbol_table_find(&module->table, address)
               : NULL;
}

/* Names the location if it can. Only then do we learn which of the kernel's modules it is in. */
static void try_to_name(struct gv_symbols *symbols, struct gv_location *location)
{
    const struct gv_symbol *symbol = find_symbol(symbols, location->module, location->offset);
    if (!symbol)
        return;
    struct gv_module *module = location->module;
    if (symbol->module) {
        char name[NAME_MAX];
        snprintf(name, sizeof(name), "[%s]", symbol->module);
        module = gv_symbols_intern_module(symbols, GV_MODULE_KERNEL,
                                          &(struct gv_file_identity){name}, 0);
    }
    *location = (struct gv_location){location->id, module, location->offset,
                                     demangled_function(symbols, module, symbol->name)};
}

void gv_symbols_settle(struct gv_symbols *symbols)
{
    for (size_t i = 0; symbols->has_news && i < symbols->modules.count; i++) {
        struct gv_module *module = symbols->modules.items[i];
        for (size_t j = module->has_news ? module->unnamed.count : 0; j-- > 0;) {
            struct gv_location *location = module->unnamed.items[j];
            if (!location->function->known)
                try_to_name(symbols, location);
            if (location->function->known)
                module->unnamed.items[j] = module->unnamed.items[--module->unnamed.count];
        }
        module->has_news = false;
    }
    symbols->has_news = false;
}

/* With no `function`, one is looked for. */
static struct gv_location *location_in(struct gv_symbols *symbols, struct gv_module *module,
                                       uint64_t offset, const struct gv_function *function)
{
    struct gv_location *location = gv_map_get(&module->locations, offset);
    if (location)
        return location;
    location = gv_arena_alloc(&symbols->arena, sizeof(*location));
    *location = (struct gv_location){symbols->location_count++, module, offset, function};
    if (!function)
        try_to_name(symbols, location);
    if (!location->function) {
        location->function = unknown_function(symbols, module, offset);
        GV_PUSH(&module->unnamed, location);
    }
    gv_map_put(&module->locations, offset, location);
    return location;
}

struct gv_location *gv_symbols_kernel_location(struct gv_symbols *symbols, uint64_t address)
{
    return location_in(symbols, symbols->kernel, address, NULL);
}

struct gv_location *gv_symbols_user_location(struct gv_symbols *symbols, uint32_t pid,
                                             uint64_t time, uint64_t address)
{
    const struct gv_region *region = gv_spaces_find(&symbols->spaces, pid, time, address);
    if (!region)
        return location_in(symbols, symbols->nowhere, address, NULL);
    return location_in(symbols, region->module, address - region->start + region->offset, NULL);
}

/* There is one copy of each path, so pointers can be compared. */
static const char *intern_path(struct gv_symbols *symbols, const char *folder, const char *file)
{
    if (!file || !file[0])
        return NULL;
    /* libdw has put the folder in front already, unless the file lies in some other one. */
    char path[PATH_MAX];
    if (file[0] != '/' && folder && strncmp(file, folder, strlen(folder)) != 0)
        snprintf(path, sizeof(path), "%s/%s", folder, file);
    else
        snprintf(path, sizeof(path), "%s", file);
    uint64_t key = XXH3_64bits(path, strlen(path));
    char *copy;
    while ((copy = gv_map_get(&symbols->paths, key)) && strcmp(copy, path) != 0)
        key++;
    copy = copy ?: gv_arena_string(&symbols->arena, path);
    gv_map_put(&symbols->paths, key, copy);
    return copy;
}

struct gv_lines *gv_symbols_lines(struct gv_symbols *symbols, struct gv_module *module)
{
    if (module == symbols->kernel)
        locate_kernel(symbols);
    gv_module_read_dwarf(module, &symbols->locator);
    if (module->dwarf && !module->lines)
        module->lines = gv_lines_new(module->dwarf);
    return module->lines;
}

static size_t find_sources(struct gv_symbols *symbols, const struct gv_location *location,
                           struct gv_source_frame *frames)
{
    struct gv_lines *lines = gv_symbols_lines(symbols, location->module);
    uint64_t address;
    if (!lines || !gv_module_address(location->module, location->offset, &address))
        return 0;
    return gv_lines_find(lines, address, frames);
}

void gv_symbols_sources(struct gv_symbols *symbols, struct gv_location *location)
{
    if (location->sources)
        return;
    struct gv_source_frame frames[GV_DEEPEST_INLINING];
    size_t count = find_sources(symbols, location, frames);
    if (!count)
        frames[count++] = (struct gv_source_frame){0};
    struct gv_source_line *sources = gv_arena_alloc(&symbols->arena, count * sizeof(*sources));
    for (size_t i = 0; i < count; i++) {
        const char *name = frames[i].function ? frames[i].function : "[inlined]";
        sources[i].line = frames[i].line;
        sources[i].function = i + 1 == count ? location->function
                                             : demangled_function(symbols, location->module, name);
        sources[i].file = intern_path(symbols, frames[i].folder, frames[i].file);
    }
    location->sources = sources;
    location->source_count = (uint32_t)count;
}

void gv_symbols_add_names(struct gv_symbols *symbols, const struct gv_file_identity *file,
                          uint64_t offset, const struct gv_carried_source *sources, size_t count)
{
    if (!count)
        return;
    struct gv_module *module =
        file ? gv_symbols_intern_module(symbols, GV_MODULE_FILE, file, 0) : symbols->kernel;
    struct gv_source_line *copies = gv_arena_alloc(&symbols->arena, count * sizeof(*copies));
    for (size_t i = 0; i < count; i++) {
        copies[i].line = sources[i].line;
        copies[i].function = intern_function(symbols, module, sources[i].function, true);
        copies[i].file = intern_path(symbols, NULL, sources[i].file);
    }
    const struct gv_function *real = copies[count - 1].function;
    struct gv_location *location = location_in(symbols, module, offset, real);
    *location = (struct gv_location){location->id, module, offset, real, copies, (uint32_t)count};
    gv_symbols_note_news(symbols, module);
}
