#include "tools/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cursor.h"
#include "common/memory.h"

/* Debug information shrinks to about a fifth. Sections that claim far more are not believed. */
#define MOST_UNPACKED(file_size) (32 * (uint64_t)(file_size) + 64 * GV_MIB)

struct gv_build_id gv_build_id_from(const void *bytes, size_t size)
{
    struct gv_build_id id = {.size = (uint8_t)GV_MIN(size, GV_BUILD_ID_MAX)};
    if (size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

/* Older perf pads a short id with zeroes and forgets its size, so the size is not compared. */
bool gv_build_id_equal(const struct gv_build_id *a, const struct gv_build_id *b)
{
    return a->size && b->size && memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

struct gv_build_id_text gv_build_id_format(const struct gv_build_id *id)
{
    struct gv_build_id_text hex = {""};
    for (size_t i = 0; i < id->size; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
    return hex;
}

void gv_elf_free(struct gv_elf *file)
{
    if (!file)
        return;
    elf_end(file->unpacked);
    free(file->unpacked_image);
    elf_end(file->elf);
    GV_RELEASE(&file->segments);
    free(file->image);
    free(file->path);
    free(file);
}

Elf_Scn *gv_elf_section(const struct gv_elf *file, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(file->elf, names, header->sh_name) : NULL;
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

static bool has_content(const struct gv_elf *file, const char *name)
{
    GElf_Shdr header;
    return gv_elf_section(file, name, &header) && header.sh_type != SHT_NOBITS;
}

/* The size that a section says it has once it is unpacked, in either of the two forms; or 0. */
static uint64_t unpacked_size(Elf_Scn *section, struct gv_bytes file)
{
    GElf_Shdr header;
    GElf_Chdr packed;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
        return 0;
    if (header.sh_flags & SHF_COMPRESSED)
        return gelf_getchdr(section, &packed) ? packed.ch_size : 0;
    struct gv_cursor cursor = gv_cursor_over(file.data, file.size);
    gv_cursor_take(&cursor, header.sh_offset);
    const uint8_t *magic = gv_cursor_take(&cursor, 4);
    bool is_packed = header.sh_type == SHT_PROGBITS && !(header.sh_flags & SHF_ALLOC) &&
                     header.sh_size >= 12 && magic && !memcmp(magic, "ZLIB", 4);
    return is_packed ? be64toh(gv_cursor_u64(&cursor)) : 0;
}

/* libelf and libdw allocate whatever a section states, even to read the names of sections. */
static bool unpacks_within_limit(Elf *elf)
{
    struct gv_bytes file = {0};
    file.data = (const uint8_t *)elf_rawfile(elf, &file.size);
    uint64_t left = MOST_UNPACKED(file.size);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        uint64_t size = unpacked_size(section, file);
        if (size > left)
            return false;
        left -= size;
    }
    return true;
}

static bool read_headers(struct gv_elf *file, const char *path)
{
    GElf_Ehdr header;
    size_t count;
    file->path = gv_strdup(path);
    if (!file->elf || !gelf_getehdr(file->elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        elf_getphdrnum(file->elf, &count) < 0 || !unpacks_within_limit(file->elf))
        return false;
    file->machine = header.e_machine;
    file->entry = header.e_entry;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(file->elf, (int)i, &segment))
            return false;
        GV_PUSH(&file->segments, segment);
    }
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (size > 0)
        file->build_id = gv_build_id_from(id, (size_t)size);
    /* sstrip leaves code and no sections at all. */
    GElf_Shdr text;
    file->has_code = gv_elf_section(file, ".text", &text) ? text.sh_type != SHT_NOBITS : count > 0;
    file->has_symbols = has_content(file, ".symtab");
    file->has_dwarf = has_content(file, ".debug_info") || has_content(file, ".zdebug_info") ||
                      has_content(file, ".debug_frame");
    return true;
}

struct gv_elf *gv_elf_open(const char *path)
{
    /* The path may come from a board, and opening a device or a FIFO has effects. */
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    GV_SCOPED(gv_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    GV_AUTO(gv_elf_free) struct gv_elf *file = GV_NEW(struct gv_elf);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    file->inode = status.st_ino;
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!read_headers(file, path) || elf_cntl(file->elf, ELF_C_FDREAD) < 0)
        return NULL;
    return GV_TAKE(file);
}

struct gv_elf *gv_elf_from_memory(const char *name, struct gv_bytes image)
{
    GV_AUTO(gv_elf_free) struct gv_elf *file = GV_NEW(struct gv_elf);
    if (!image.size)
        return NULL;
    file->image = gv_zalloc(image.size, 1);
    memcpy(file->image, image.data, image.size);
    elf_version(EV_CURRENT);
    file->elf = elf_memory(file->image, image.size);
    return read_headers(file, name) ? GV_TAKE(file) : NULL;
}

const GElf_Phdr *gv_elf_segment(const struct gv_elf *file, uint32_t type)
{
    GV_EACH (segment, &file->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

struct gv_bytes gv_elf_bytes_at(const struct gv_elf *file, uint64_t address)
{
    size_t size = 0;
    const uint8_t *raw = (const uint8_t *)elf_rawfile(file->elf, &size);
    GV_EACH (segment, &file->segments) {
        uint64_t into = address - segment->p_vaddr;
        if (raw && segment->p_type == PT_LOAD && into < segment->p_filesz &&
            segment->p_offset <= size && segment->p_filesz <= size - segment->p_offset)
            return (struct gv_bytes){raw + segment->p_offset + into, segment->p_filesz - into};
    }
    return (struct gv_bytes){0};
}
