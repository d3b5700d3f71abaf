/* Unpacks debug sections that are compressed with zstd, which libelf knows only from 0.189. */
#include <string.h>
#include <zstd.h>

#include "common/memory.h"
#include "tools/symbols/elf_file.h"

#define COMPRESSED_WITH_ZSTD 2
#define ALIGNED(size) (((size) + 7) / 8 * 8)

/* The size that a section claims once it is unpacked, or 0 if it is not one of these. */
static uint64_t unpacked_size(Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr packed;
    bool is_packed = gelf_getshdr(section, header) && header->sh_flags & SHF_COMPRESSED &&
                     gelf_getchdr(section, &packed) && packed.ch_type == COMPRESSED_WITH_ZSTD;
    return is_packed ? packed.ch_size : 0;
}

static void write_header(uint8_t *place, bool wide, const GElf_Shdr *header)
{
    Elf32_Shdr narrow;
    memcpy(&narrow, place, sizeof(narrow));
    narrow.sh_flags = (uint32_t)header->sh_flags;
    narrow.sh_offset = (uint32_t)header->sh_offset;
    narrow.sh_size = (uint32_t)header->sh_size;
    memcpy(place, wide ? (const void *)header : &narrow, wide ? sizeof(*header) : sizeof(narrow));
}

/* The copy has each section's plain bytes after the file's own, and headers that lead there. */
Elf *gv_elf_unpacked(struct gv_elf *file)
{
    GElf_Ehdr head;
    GElf_Shdr header;
    size_t size = 0, more = 0;
    const uint8_t *raw = (const uint8_t *)elf_rawfile(file->elf, &size);
    for (Elf_Scn *section = NULL; !file->unpacked && (section = elf_nextscn(file->elf, section));)
        more += ALIGNED(unpacked_size(section, &header));
    if (!more || !raw || !gelf_getehdr(file->elf, &head))
        return file->unpacked ?: file->elf;
    bool wide = head.e_ident[EI_CLASS] == ELFCLASS64;
    size_t skipped = wide ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr), end = ALIGNED(size);
    size_t header_size = wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    uint8_t *copy = file->unpacked_image = memcpy(gv_zalloc(end + more, 1), raw, size);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        uint64_t plain = unpacked_size(section, &header);
        uint64_t place = head.e_shoff + elf_ndxscn(section) * header_size;
        if (!plain || place > size || header_size > size - place || header.sh_offset > size ||
            header.sh_size > size - header.sh_offset || header.sh_size < skipped ||
            ZSTD_decompress(copy + end, plain, raw + header.sh_offset + skipped,
                            header.sh_size - skipped) != plain)
            continue;
        header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        header.sh_offset = end;
        header.sh_size = plain;
        write_header(copy + place, wide, &header);
        end += ALIGNED(plain);
    }
    file->unpacked = elf_memory((char *)copy, end);
    return file->unpacked ?: file->elf;
}
