/* A program of the board, in which the daemon looks for places to probe. */
#include "common/file.h"
#include "daemon/probes/candidates.h"
#include "daemon/probes/code.h"
#include "daemon/probes/operands.h"
#include "tests/fuzz/harness.h"

enum {
    MOST_TRIED = 32,
};

struct trial {
    struct gv_program *program;
    size_t count;
};

static void read_operands(const struct gv_operands *operands)
{
    uint64_t words[64] = {2}, values[GV_MAX_OPERANDS];
    GV_MUST(operands->count <= GV_MAX_OPERANDS && gv_operands_stack(operands) <= 1024);
    gv_operands_read(operands, (struct gv_words){(uint8_t *)words, GV_LENGTH(words)},
                     (struct gv_bytes){(uint8_t *)words, sizeof(words)}, values);
}

static void take_candidate(void *context, const struct gv_candidate *candidate)
{
    struct trial *trial = context;
    struct gv_program *program = trial->program;
    struct gv_error error = {0};
    gv_site_list sites = {0};
    if (trial->count++ >= MOST_TRIED)
        return;
    if (candidate->static_probe) {
        struct gv_operands operands =
            gv_operands_parse(program->machine, candidate->static_probe->operands);
        read_operands(&operands);
        return;
    }
    const struct gv_program_symbol *function = candidate->function;
    int result = gv_sites_find(program, function->address, function->size, &sites, &error);
    GV_MUST(result == 0 || *error.cause);
    for (size_t i = 0; result == 0 && i < sites.count; i++) {
        const struct gv_site *site = &sites.items[i];
        GV_MUST(gv_program_code_at(program, site->address).end);
        GV_MUST(program->machine == EM_X86_64 || site->address % 4 == 0);
        struct gv_operands operands = gv_operands_of_call(program->machine, GV_CONVENTION_C, site);
        read_operands(&operands);
    }
    GV_RELEASE(&sites);
}

static void run(struct gv_bytes input)
{
    GV_AUTO(gv_program_free)
    struct gv_program *program =
        gv_program_of(gv_made_file(input.data, input.size), "/made", &(struct gv_error){0});
    if (!program || (program->machine != EM_X86_64 && program->machine != EM_AARCH64 &&
                     program->machine != EM_ARM))
        return;
    for (enum gv_probe_kind kind = GV_PROBE_FUNCTION; kind <= GV_PROBE_USDT; kind++)
        gv_candidates(&(struct gv_probe_spec){.kind = kind, .name = "*"}, program, take_candidate,
                      &(struct trial){.program = program});
}

/* `code` has three functions of 16 bytes. */
static void make_program(struct gv_buffer *out, uint16_t machine, const void *code,
                         const char *operands)
{
    static const char names[] = "\0.text\0.symtab\0.note.stapsdt\0_ZN1a1bEv";
    struct file {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        Elf64_Shdr sections[4];
        Elf64_Sym symbols[3];
        uint8_t code[48];
        Elf64_Nhdr note;
        char owner[8];
        uint32_t addresses[6];
        char texts[64];
        char names[sizeof(names)];
    } file;
#define AT(field) offsetof(struct file, field)
    memset(&file, 0, sizeof(file));
    file.header = (Elf64_Ehdr){.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, 1},
                               .e_machine = machine,
                               .e_phoff = AT(segment),
                               .e_shoff = AT(sections),
                               .e_phentsize = sizeof(Elf64_Phdr),
                               .e_phnum = 1,
                               .e_shentsize = sizeof(Elf64_Shdr),
                               .e_shnum = 4};
    file.segment = (Elf64_Phdr){.p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = sizeof(file)};
    file.sections[0] = (Elf64_Shdr){.sh_offset = AT(names), .sh_size = sizeof(names)};
    file.sections[1] = (Elf64_Shdr){
        .sh_name = 1, .sh_flags = SHF_EXECINSTR, .sh_addr = AT(code), .sh_size = sizeof(file.code)};
    file.sections[2] =
        (Elf64_Shdr){.sh_name = 7, .sh_offset = AT(symbols), .sh_size = sizeof(file.symbols)};
    file.sections[3] =
        (Elf64_Shdr){.sh_name = 15, .sh_offset = AT(note), .sh_size = AT(names) - AT(note)};
    for (size_t i = 0; i < GV_LENGTH(file.symbols); i++)
        file.symbols[i] = (Elf64_Sym){.st_name = 29,
                                      .st_info = STT_FUNC,
                                      .st_shndx = 1,
                                      .st_value = AT(code) + 16 * i,
                                      .st_size = 16};
    memcpy(file.code, code, sizeof(file.code));
    file.note = (Elf64_Nhdr){sizeof(file.owner), sizeof(file.addresses) + sizeof(file.texts), 3};
    memcpy(file.owner, "stapsdt", sizeof(file.owner));
    file.addresses[0] = AT(code);
    snprintf(file.texts, sizeof(file.texts), "a%cb%c%s", 0, 0, operands);
    memcpy(file.names, names, sizeof(names));
    gv_buffer_append(out, &file, sizeof(file));
}

/* The first function calls the second, which returns or jumps to the third, and that away. */
static void sow(struct gv_seeds *seeds)
{
    static const uint8_t x86[48] = "\x90\xe8\x0a\0\0\0\x48\x8b\x44\x24\x08\xc3\x90\x90\x90\x90"
                                   "\x85\xff\x74\x0c\xc5\xf8\x77\xc3\x0f\x1f\x84\0\0\0\0\0"
                                   "\x48\x8b\x05\0\0\0\0\xff\xe0\x0f\x1f\x80\0\0\0";
    static const uint32_t arm64[] = {0xd503201f, 0x94000003, 0xd503201f, 0xd65f03c0,
                                     0x34000080, 0x18000040, 0xd65f03c0, 0x00000007,
                                     0xd503201f, 0xd503201f, 0xf9400010, 0xd61f0200};
    static const uint32_t arm[] = {0xe320f000, 0xeb000001, 0xe320f000, 0xe8bd8010,
                                   0x0a000002, 0xe59f0000, 0xe12fff1e, 0x00000007,
                                   0xe320f000, 0xe320f000, 0xe5903000, 0xe12fff13};
    make_program(gv_seeds_add(seeds), EM_X86_64, x86,
                 "-4@%eax 8@16(%rsp) 2@$7 8@-8(%rbp) 4@x(%rip)");
    make_program(gv_seeds_add(seeds), EM_AARCH64, arm64, "-4@x0 8@[sp, 16] 4@7 8@[x29, -8]");
    make_program(gv_seeds_add(seeds), EM_ARM, arm, "-4@r0 4@[fp, #-8] 4@#7 ip");
}

const struct gv_harness gv_fuzz_programs = {"programs", run, sow};
