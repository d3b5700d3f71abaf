/* Finding files and naming addresses, held against nm, objdump and addr2line. */
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "tests/symbols/workshop.h"
#include "tools/symbols/lines.h"

#define BASE 0x550000000000ULL
#define AREA "_ZN6shapes6CircleIiE4areaEi"

enum {
    PID = 7,
};

static void compile(const char *output, const char *flags)
{
    require("g++");
    shell("g++ -g -O2 -DSALT=1 %s %s/named.cc -o %s", flags, PROGRAMS, output);
}

/* "app" is the program, "bare" the same stripped, and "app.debug" what was stripped from it. */
static void make_files(void)
{
    compile("app", "");
    shell("strip app -o bare && objcopy --only-keep-debug --compress-debug-sections app app.debug");
}

struct answer {
    char name[128];
    uint32_t line;
    struct gv_error problem;
};

/* Asks for plain() of a board's /usr/bin/app, which is the build in `file`. */
static struct answer ask(struct gv_places places, const char *debug_dir, const char *file)
{
    assert_true(!debug_dir || GV_PUSH(&places.debug_dirs, debug_dir));
    struct gv_symbols *symbols = gv_symbols_new(&places, "x86_64");
    map_file(symbols, PID, 0, BASE, file, "/usr/bin/gavial-app (deleted)");
    struct gv_location *location = location_at(symbols, PID, 1, BASE + address_of(file, "plain"));
    gv_symbols_sources(symbols, location);
    struct answer answer = {.line = location->sources[0].line};
    snprintf(answer.name, sizeof(answer.name), "%s", location->function->name);
    gv_module_problem(location->module, &answer.problem);
    gv_symbols_free(symbols);
    GV_RELEASE(&places.debug_dirs);
    return answer;
}

static void assert_named(struct answer answer)
{
    assert_string_equal(answer.name, "plain");
    assert_true(answer.line > 0);
    assert_string_equal(answer.problem.cause, "");
}

static void assert_unnamed(struct answer answer, const char *cause, const char *cure)
{
    assert_memory_equal(answer.name, "gavial-app+0x", 13);
    assert_non_null(strstr(answer.problem.cause, cause));
    assert_non_null(strstr(answer.problem.cure, cure));
}

static void test_files_are_found_by_build_id(void **state)
{
    make_files();
    struct gv_build_id id = build_id_of("app");
    struct gv_build_id_text hex = gv_build_id_format(&id);
    struct gv_places none = {0}, sysroot = {.sysroot = "root"};
    assert_unnamed(ask(none, NULL, "app"), "was not found", "--sysroot");

    shell("mkdir -p out/a/b && cp app out/a/b/any-name && mkfifo out/fifo && ln -s .. out/a/loop");
    assert_named(ask(none, "out", "app"));
    assert_named(ask(none, "app.debug", "app"));

    shell("mkdir -p root/bin && cp bare root/bin/gavial-app");
    assert_unnamed(ask(sysroot, NULL, "app"), "is stripped", "--debug-dir");
    shell("install -D app.debug root/usr/lib/debug/.build-id/%.2s/%s.debug", hex.text,
          hex.text + 2);
    assert_named(ask(sysroot, NULL, "app"));

    shell("install -D app.debug server/buildid/%s/debuginfo", hex.text);
    setenv("DEBUGINFOD_URLS", shell_text("printf file://$PWD/server"), 1);
    assert_named(ask(none, NULL, "app"));
    unsetenv("DEBUGINFOD_URLS");

    char cached[PATH_MAX];
    assert_true(gv_cache_path(&id, cached, sizeof(cached)));
    shell("install -D app %s", cached);
    assert_named(ask(none, NULL, "app"));
}

static void test_another_build_is_refused(void **state)
{
    make_files();
    shell("mkdir -p root/usr/bin");
    compile("root/usr/bin/gavial-app", "-Wl,--build-id=md5");
    assert_unnamed(ask((struct gv_places){.sysroot = "root", .trust_paths = true}, NULL, "app"),
                   "root/usr/bin/gavial-app does not match", "the build that ran");
}

static void test_a_path_alone_is_not_enough(void **state)
{
    const char *file = "root/usr/bin/gavial-app";
    shell("mkdir -p root/usr/bin");
    compile(file, "-Wl,--build-id=none");
    assert_unnamed(ask((struct gv_places){.sysroot = "root"}, NULL, file), "no build id",
                   "--trust-paths");
    struct answer trusted = ask((struct gv_places){"root", .trust_paths = true}, NULL, file);
    assert_string_equal(trusted.name, "plain");
    assert_non_null(strstr(trusted.problem.cause, "by its path alone"));
}

static void test_mini_debug_info(void **state)
{
    make_files();
    shell("objcopy --strip-debug app.debug mini && xz mini && "
          "objcopy --add-section .gnu_debugdata=mini.xz bare");
    assert_string_equal(ask((struct gv_places){0}, "bare", "app").name, "plain");
}

static void test_damaged_files_do_no_harm(void **state)
{
    make_files();
    for (int size = 16; size < 20000; size += 1777) {
        shell("head -c %d app > cut", size);
        assert_int_equal(ask((struct gv_places){0}, "cut", "app").line, 0);
    }
}

static struct gv_symbols *open_program(struct gv_places *places, uint64_t base)
{
    assert_true(GV_PUSH(&places->debug_dirs, "app"));
    struct gv_symbols *symbols = gv_symbols_new(places, "x86_64");
    map_file(symbols, PID, 0, base, "app", "/app");
    return symbols;
}

static void test_names_are_demangled(void **state)
{
    static const char *const names[][2] = {
        {AREA, "shapes::Circle<int>::area(int)"},
        {"_ZN4core", "core::fmt::write"},
        {"_RNv", "mycrate::parser::parse"},
    };
    compile("app", "-O1 -no-pie");
    struct gv_places places = {0};
    struct gv_symbols *symbols = open_program(&places, 0);
    for (size_t i = 0; i < GV_LENGTH(names); i++)
        assert_string_equal(
            location_at(symbols, PID, 1, address_of("app", names[i][0]) + 1)->function->name,
            names[i][1]);
    uint64_t stub = strtoull(shell_text("objdump -d app | grep '<puts@plt>:'"), NULL, 16);
    assert_string_equal(location_at(symbols, PID, 1, stub + 6)->function->name, "puts@plt");
    gv_symbols_free(symbols);
    GV_RELEASE(&places.debug_dirs);
}

static void test_lines_are_those_of_addr2line(void **state)
{
    compile("app", "-O1");
    shell("mv app witness");
    compile("app", *state);
    shell("objcopy --remove-section .debug_aranges app");
    struct gv_places places = {0};
    struct gv_symbols *symbols = open_program(&places, BASE);
    uint64_t start = address_of("app", AREA);
    size_t deepest = 0;
    for (uint64_t address = start; address < start + 48; address += 3) {
        struct gv_location *location = location_at(symbols, PID, 1, BASE + address);
        gv_symbols_sources(symbols, location);
        char ours[4096] = "";
        for (size_t i = 0, used = 0; i < location->source_count; i++)
            used += (size_t)snprintf(ours + used, sizeof(ours) - used, "%s:%" PRIu32 "\n",
                                     location->sources[i].file, location->sources[i].line);
        assert_string_equal(
            ours, shell_text("addr2line -i -e witness %" PRIx64 " | sed 's/ (disc.*//'", address));
        deepest = GV_MAX(deepest, location->source_count);
        if (location->source_count == 3) {
            assert_string_equal(location->sources[0].function->name, "innermost");
            assert_string_equal(location->sources[1].function->name,
                                "shapes::Circle<int>::middle(int)");
            assert_ptr_equal(location->sources[2].function, location->function);
        }
    }
    assert_int_equal(deepest, 3);
    gv_symbols_free(symbols);
    GV_RELEASE(&places.debug_dirs);
}

static void test_vmlinux_is_moved_to_the_running_kernel(void **state)
{
    compile("vmlinux", "-no-pie -Wl,--defsym=_text=main");
    uint64_t slide = 0xffffffff81000000, plain = address_of("vmlinux", "plain");
    for (int right = 0; right < 2; right++) {
        struct gv_places places = {.vmlinux = "vmlinux"};
        GV_AUTO(gv_symbols_free) struct gv_symbols *symbols = gv_symbols_new(&places, "x86_64");
        struct gv_build_id id = build_id_of("vmlinux");
        id.bytes[3] ^= !right;
        gv_symbols_set_kernel(symbols, &id, "6.1", slide + address_of("vmlinux", "main"));
        struct gv_location *location = location_at(symbols, 0, 1, slide + plain);
        struct gv_error problem;
        gv_symbols_sources(symbols, location);
        assert_int_equal(strcmp(location->function->name, "plain") == 0, right);
        assert_int_equal(location->sources[0].line > 0, right);
        assert_int_equal(gv_module_problem(location->module, &problem), !right);
    }
}

static GElf_Shdr section_of(const char *path, const char *name)
{
    GElf_Shdr header;
    GV_AUTO(gv_elf_free) struct gv_elf *file = gv_elf_open(path);
    assert_non_null(file);
    assert_non_null(gv_elf_section(file, name, &header));
    return header;
}

static void overwrite(const char *path, uint64_t offset, const void *data, size_t size)
{
    GV_SCOPED(gv_close) int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, data, size, (off_t)offset), size);
}

static void test_a_section_that_claims_to_unpack_to_gigabytes_is_refused(void **state)
{
    compile("app", "");
    shell("objcopy --compress-debug-sections=zlib-gabi app new && "
          "objcopy --compress-debug-sections=zlib-gnu app old");
    uint64_t size = 1ULL << 32, big_endian = htobe64(size);
    overwrite("new", section_of("new", ".debug_info").sh_offset + offsetof(Elf64_Chdr, ch_size),
              &size, sizeof(size));
    overwrite("old", section_of("old", ".zdebug_info").sh_offset + strlen("ZLIB"), &big_endian,
              sizeof(big_endian));
    assert_null(gv_elf_open("new"));
    assert_null(gv_elf_open("old"));
}

/* A thousand functions have one name of a megabyte, with a version that is to be cut off. */
static void test_symbols_that_share_a_name_take_limited_memory(void **state)
{
    shell(
        "(printf '\"%%01000000d@v\": nop\\n' 0 | tr 0 x; seq -f 'f%%g: nop' 1000) | as -o shared");
    GElf_Shdr symbols = section_of("shared", ".symtab");
    uint32_t first_name = 1;
    for (uint64_t at = symbols.sh_entsize; at < symbols.sh_size; at += symbols.sh_entsize)
        overwrite("shared", symbols.sh_offset + at, &first_name, sizeof(first_name));
    GV_AUTO(gv_elf_free) struct gv_elf *file = gv_elf_open("shared");
    GV_SCOPED(gv_symbol_table_clear) struct gv_symbol_table table = {0};
    gv_elf_read_symbols(file, &table);
    assert_in_range(gv_symbol_table_size(&table), 100 * GV_MIB, 130 * GV_MIB);
}

/* Whether a function is found that follows `count` others, each with the same `count` ranges. */
static bool finds_function_after(int count)
{
    shell("as -o ranges <<'END'\n"
          ".section .debug_abbrev\n"
          ".byte 1,0x11,1, 0x11,1, 0x12,7, 0,0\n"        /* a unit, with a start and a length */
          ".byte 2,0x2e,0, 0x55,0x17, 0,0\n"             /* a function with ranges */
          ".byte 3,0x2e,0, 3,8, 0x11,1, 0x12,7, 0,0,0\n" /* one with a name */
          ".section .debug_ranges\n.rept %d\n.quad 16,32\n.endr\n.quad 0,0\n"
          ".section .debug_info\n.long 2f-1f\n1: .short 4\n.long 0\n.byte 8\n"
          ".byte 1\n.quad 16,4096\n.rept %d\n.byte 2\n.long 0\n.endr\n"
          ".byte 3\n.asciz \"last\"\n.quad 256,16\n.byte 0\n2:\nEND\n",
          count, count);
    GV_AUTO(gv_elf_free) struct gv_elf *file = gv_elf_open("ranges");
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    struct gv_lines *lines = gv_lines_new(dwarf);
    struct gv_source_frame frames[GV_DEEPEST_INLINING];
    assert_int_equal(gv_lines_find(lines, 260, frames), 1);
    bool found = frames[0].function;
    gv_lines_free(lines);
    dwarf_end(dwarf);
    return found;
}

static void test_functions_that_share_ranges_take_limited_memory(void **state)
{
    assert_true(finds_function_after(100));
    assert_false(finds_function_after(2100));
}

/* A range whose ends are odd is listed in over a hundred blocks. */
static void test_mappings_stop_at_the_limit(void **state)
{
    struct gv_places places = {0};
    GV_AUTO(gv_symbols_free) struct gv_symbols *symbols = gv_symbols_new(&places, "x86_64");
    gv_symbols_set_limit(symbols, GV_MIB);
    for (uint32_t pid = 1; pid <= 1000; pid++)
        gv_symbols_map(
            symbols, &(struct gv_symbols_mapping){
                         .pid = pid, .start = 1, .length = UINT64_MAX - 2, .file.path = "/no/app"});
    assert_in_range(gv_symbols_footprint(symbols), GV_MIB + 1, 2 * GV_MIB);
}

#define CASE(test, state) \
    cmocka_unit_test_prestate_setup_teardown(test, workshop_enter, workshop_leave, state)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(test_files_are_found_by_build_id, NULL),
        CASE(test_another_build_is_refused, NULL),
        CASE(test_a_path_alone_is_not_enough, NULL),
        CASE(test_mini_debug_info, NULL),
        CASE(test_damaged_files_do_no_harm, NULL),
        CASE(test_a_section_that_claims_to_unpack_to_gigabytes_is_refused, NULL),
        CASE(test_symbols_that_share_a_name_take_limited_memory, NULL),
        CASE(test_functions_that_share_ranges_take_limited_memory, NULL),
        CASE(test_mappings_stop_at_the_limit, NULL),
        CASE(test_names_are_demangled, NULL),
        CASE(test_lines_are_those_of_addr2line, "-O1 -gdwarf-5"),
        CASE(test_lines_are_those_of_addr2line, "-O1 -gdwarf-4 -gz"),
        CASE(test_lines_are_those_of_addr2line, "-O1 -gsplit-dwarf"),
        CASE(test_vmlinux_is_moved_to_the_running_kernel, NULL),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
