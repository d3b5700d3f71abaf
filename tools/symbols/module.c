#include "tools/symbols/module.h"

#include <elfutils/libdwelf.h>

#include "common/memory.h"
#include "tools/symbols/lines.h"

void gv_module_free(struct gv_module *module)
{
    if (!module)
        return;
    gv_map_clear(&module->locations);
    gv_map_clear(&module->rules);
    GV_RELEASE(&module->unnamed);
    gv_symbol_table_clear(&module->table);
    gv_lines_free(module->lines);
    dwarf_cfi_end(module->eh_frame);
    dwarf_end(module->dwarf);
    dwarf_end(module->supplement_dwarf);
    gv_found_clear(&module->supplement);
    gv_found_clear(&module->found);
    free(module);
}

void gv_module_locate(struct gv_module *module, struct gv_locator *locator)
{
    if (module->located || module->kind != GV_MODULE_FILE)
        return;
    module->located = true;
    gv_locate(locator, &module->file, &module->found);
    if (module->found.code)
        module->eh_frame = dwarf_getcfi_elf(module->found.code->elf);
}

void gv_module_read_symbols(struct gv_module *module, struct gv_locator *locator)
{
    if (module->symbols_read)
        return;
    module->symbols_read = true;
    gv_module_locate(module, locator);
    const struct gv_found *found = &module->found;
    if (found->code)
        gv_elf_read_symbols(found->code, &module->table);
    if (found->debug && found->debug != found->code)
        gv_elf_read_symbols(found->debug, &module->table);
}

static Dwarf *open_dwarf(struct gv_elf *file)
{
    Dwarf *dwarf = dwarf_begin_elf(gv_elf_unpacked(file), DWARF_C_READ, NULL);
    /* libdw's own handler ends with status 1, which here means that a check failed. */
    if (dwarf)
        dwarf_new_oom_handler(dwarf, gv_out_of_memory);
    return dwarf;
}

/* libdw would look for this file on the host only, and not in a sysroot. */
static void attach_supplement(struct gv_module *module, struct gv_locator *locator)
{
    struct gv_file_identity file = {0};
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(module->dwarf, &file.path, &id);
    if (size <= 0)
        return;
    file.build_id = gv_build_id_from(id, (size_t)size);
    gv_locate(locator, &file, &module->supplement);
    if (module->supplement.debug)
        module->supplement_dwarf = open_dwarf(module->supplement.debug);
    if (module->supplement_dwarf)
        dwarf_setalt(module->dwarf, module->supplement_dwarf);
}

void gv_module_read_dwarf(struct gv_module *module, struct gv_locator *locator)
{
    if (module->dwarf_read)
        return;
    module->dwarf_read = true;
    gv_module_locate(module, locator);
    if (!module->found.debug || !module->found.debug->has_dwarf)
        return;
    module->dwarf = open_dwarf(module->found.debug);
    if (module->dwarf)
        attach_supplement(module, locator);
}

bool gv_module_address(const struct gv_module *module, uint64_t offset, uint64_t *address)
{
    if (module->kind != GV_MODULE_FILE) {
        *address = offset - module->slide;
        return true;
    }
    const struct gv_elf *code = module->found.code, *file = code ? code : module->found.debug;
    if (!file)
        return false;
    GV_EACH (segment, &file->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (code && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
        /* A debug file has lost its offsets, but the mapping starts at the page of its code. */
        if (!code && (segment->p_flags & PF_X)) {
            *address = offset - module->code_offset + (segment->p_vaddr & ~(uint64_t)0xfff);
            return true;
        }
    }
    return false;
}
