#include "daemon/probes/program.h"

#include <sys/stat.h>

#include "common/file.h"

#define MOST_HEADERS 4096
#define LONGEST_READ (8 * GV_MIB)

void gv_program_free(struct gv_program *program)
{
    if (!program)
        return;
    gv_close(&program->fd);
    free(program->path);
    GV_RELEASE(&program->segments);
    GV_RELEASE(&program->sections);
    GV_RELEASE(&program->code);
    GV_RELEASE(&program->functions);
    gv_buffer_clear(&program->section_names);
    free(program);
}

bool gv_program_read(const struct gv_program *program, uint64_t offset, uint64_t size,
                     struct gv_buffer *out)
{
    out->size = 0;
    if (size > LONGEST_READ || offset > INT64_MAX / 2 || !gv_buffer_reserve(out, (size_t)size + 1))
        return false;
    ssize_t count = pread(program->fd, out->data, (size_t)size, (off_t)offset);
    out->size = count > 0 ? (size_t)count : 0;
    out->data[out->size] = '\0';
    return out->size == size;
}

static bool read_segments(struct gv_program *program, uint64_t offset, size_t count)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer table = {0};
    size_t size = program->wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    if (!gv_program_read(program, offset, count * size, &table) ||
        !GV_EXTEND(&program->segments, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const Elf32_Phdr *narrow = (const Elf32_Phdr *)table.data + i;
        program->segments.items[i] = program->wide ? ((const Elf64_Phdr *)table.data)[i]
                                                   : (Elf64_Phdr){.p_type = narrow->p_type,
                                                                  .p_flags = narrow->p_flags,
                                                                  .p_offset = narrow->p_offset,
                                                                  .p_vaddr = narrow->p_vaddr,
                                                                  .p_filesz = narrow->p_filesz};
    }
    return true;
}

/* A file may have none, or have lost them. */
static void read_sections(struct gv_program *program, uint64_t offset, size_t count, size_t names)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer table = {0};
    size_t size = program->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    if (!offset || names >= count || count > MOST_HEADERS ||
        !gv_program_read(program, offset, count * size, &table) ||
        !GV_EXTEND(&program->sections, count))
        return;
    for (size_t i = 0; i < count; i++) {
        const Elf32_Shdr *narrow = (const Elf32_Shdr *)table.data + i;
        program->sections.items[i] = program->wide ? ((const Elf64_Shdr *)table.data)[i]
                                                   : (Elf64_Shdr){.sh_name = narrow->sh_name,
                                                                  .sh_type = narrow->sh_type,
                                                                  .sh_flags = narrow->sh_flags,
                                                                  .sh_addr = narrow->sh_addr,
                                                                  .sh_offset = narrow->sh_offset,
                                                                  .sh_size = narrow->sh_size,
                                                                  .sh_link = narrow->sh_link};
    }
    const Elf64_Shdr *holder = &program->sections.items[names];
    gv_program_read(program, holder->sh_offset, holder->sh_size, &program->section_names);
}

static const char *name_of(const struct gv_program *program, const Elf64_Shdr *section)
{
    const struct gv_buffer *names = &program->section_names;
    return section->sh_name < names->size ? (const char *)names->data + section->sh_name : "";
}

const Elf64_Shdr *gv_program_section(const struct gv_program *program, const char *name)
{
    GV_EACH (section, &program->sections)
        if (!strcmp(name_of(program, section), name))
            return section;
    return NULL;
}

/* A segment of code often holds constants too, so sections are better where there are any. */
static bool find_code(struct gv_program *program)
{
    GV_EACH (segment, &program->segments) {
        struct gv_range whole = {segment->p_vaddr, segment->p_vaddr + segment->p_filesz};
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || whole.end > INT64_MAX)
            continue;
        if (!program->sections.count && !GV_PUSH(&program->code, whole))
            return false;
        GV_EACH (section, &program->sections) {
            struct gv_range part = {section->sh_addr, section->sh_addr + section->sh_size};
            const char *name = name_of(program, section);
            if (section->sh_flags & SHF_EXECINSTR && whole.start <= part.start &&
                part.start < part.end && part.end <= whole.end &&
                program->code.count < MOST_HEADERS && strncmp(name, ".plt", 4) != 0 &&
                strcmp(name, ".iplt") != 0 && !GV_PUSH(&program->code, part))
                return false;
        }
    }
    return true;
}

static bool read_headers(struct gv_program *program)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (!gv_file_id_read(program->fd, &program->id) ||
        pread(program->fd, &header, sizeof(header), 0) != sizeof(header) ||
        header.wide.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    bool wide = program->wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
#define HEADER(field) (wide ? header.wide.field : header.narrow.field)
    program->machine = header.wide.e_machine;
    read_sections(program, HEADER(e_shoff), HEADER(e_shnum), HEADER(e_shstrndx));
    return HEADER(e_phnum) <= MOST_HEADERS &&
           read_segments(program, HEADER(e_phoff), HEADER(e_phnum)) && find_code(program) &&
           program->code.count;
}

struct gv_program *gv_program_of(int fd, const char *path, struct gv_error *error)
{
    GV_AUTO(gv_program_free) struct gv_program *program = calloc(1, sizeof(*program));
    if (!program) {
        close(fd);
        gv_fail_memory(error);
        return NULL;
    }
    struct stat status;
    program->fd = fd;
    program->inode = fstat(fd, &status) == 0 ? status.st_ino : 0;
    program->path = realpath(path, NULL) ?: strdup(path);
    if (program->path && read_headers(program))
        return GV_TAKE(program);
    gv_fail_usage(error, "%s is no program or library with code of its own", path);
    gv_cure(error, "for a script, probe its interpreter");
    return NULL;
}

struct gv_program *gv_program_open(const char *path, struct gv_error *error)
{
    /* Opening a device or a FIFO has effects. */
    GV_SCOPED(gv_close) int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle >= 0 && fstat(handle, &status) == 0 && !S_ISREG(status.st_mode)) {
        gv_fail_usage(error, "%s is not a file", path);
        return NULL;
    }
    int fd = handle < 0 ? -1 : open(gv_fd_path(handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0)
        return gv_program_of(fd, path, error);
    gv_fail_errno(error, errno, "cannot open %s on the board", path);
    error->usage = error->code == ENOENT;
    if (error->usage)
        gv_cure(error, "give its whole path there; that of a container is /proc/PID/root/PATH");
    return NULL;
}

uint64_t gv_program_offset(const struct gv_program *program, uint64_t address)
{
    GV_EACH (segment, &program->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    return 0;
}

struct gv_range gv_program_code_at(const struct gv_program *program, uint64_t address)
{
    GV_EACH (range, &program->code)
        if (range->start <= address && address < range->end)
            return *range;
    return (struct gv_range){0};
}
