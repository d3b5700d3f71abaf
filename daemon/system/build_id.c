#include "daemon/system/build_id.h"

#include <link.h>
#include <sys/auxv.h>

#include "common/cursor.h"
#include "common/file.h"

enum {
    MOST_SEGMENTS = 64,
    LONGEST_NOTES = 4096,
};

static struct gv_bytes take_padded(struct gv_cursor *notes, uint32_t size)
{
    struct gv_bytes bytes = gv_cursor_bytes(notes, size);
    gv_cursor_take(notes, GV_MIN(-size % 4, gv_cursor_left(notes)));
    return bytes;
}

static void find_in_notes(struct gv_cursor notes, struct gv_file_id *id)
{
    while (gv_cursor_left(&notes)) {
        uint32_t name_size = gv_cursor_u32(&notes), size = gv_cursor_u32(&notes);
        uint32_t type = gv_cursor_u32(&notes);
        struct gv_bytes name = take_padded(&notes, name_size), value = take_padded(&notes, size);
        if (type == NT_GNU_BUILD_ID && name.size == 4 && memcmp(name.data, "GNU", 4) == 0 &&
            value.size) {
            id->size = (uint8_t)GV_MIN(value.size, sizeof(id->bytes));
            memcpy(id->bytes, value.data, id->size);
            return;
        }
    }
}

/* A 32-bit daemon may meet 64-bit files, and the reverse. */
static bool read_segment(int fd, bool wide, uint64_t at, Elf64_Phdr *segment)
{
    Elf32_Phdr narrow;
    if (wide)
        return pread(fd, segment, sizeof(*segment), (off_t)at) == sizeof(*segment);
    if (pread(fd, &narrow, sizeof(narrow), (off_t)at) != sizeof(narrow))
        return false;
    *segment =
        (Elf64_Phdr){narrow.p_type, .p_offset = narrow.p_offset, .p_filesz = narrow.p_filesz};
    return true;
}

bool gv_file_id_read(int fd, struct gv_file_id *id)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    *id = (struct gv_file_id){0};
    if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    bool wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
    uint64_t at = wide ? header.wide.e_phoff : header.narrow.e_phoff;
    unsigned count = wide ? header.wide.e_phnum : header.narrow.e_phnum;
    Elf64_Phdr segment;
    for (unsigned i = 0; i < GV_MIN(count, MOST_SEGMENTS) && !id->size; i++) {
        if (!read_segment(fd, wide, at, &segment))
            break;
        at += wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
        uint8_t notes[LONGEST_NOTES];
        size_t wanted = (size_t)GV_MIN(segment.p_filesz, sizeof(notes));
        ssize_t size =
            segment.p_type == PT_NOTE ? pread(fd, notes, wanted, (off_t)segment.p_offset) : 0;
        if (size > 0)
            find_in_notes(gv_cursor_over(notes, (size_t)size), id);
    }
    return true;
}

struct gv_file_id gv_file_id_of_kernel(void)
{
    struct gv_file_id id = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer notes = {0};
    if (gv_file_read(AT_FDCWD, "/sys/kernel/notes", GV_MIB, &notes) == 0)
        find_in_notes(gv_cursor_over(notes.data, notes.size), &id);
    return id;
}

/* The kernel maps the whole file, and its section headers come last. */
struct gv_bytes gv_own_vdso(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return (struct gv_bytes){0};
    return (struct gv_bytes){(const uint8_t *)header,
                             header->e_shoff + (size_t)header->e_shnum * header->e_shentsize};
}
