/* Real registers and stacks of three architectures, held against the program's own account. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "common/cursor.h"
#include "tests/symbols/programs/snapshot.h"
#include "tests/symbols/workshop.h"
#include "tools/symbols/rule.h"

enum {
    PID = 7,
    SAMPLES = 1500,
};

struct target {
    const char *machine;
    const char *triplet;
    const char *emulator; /* one instruction at a time, so that a signal can land anywhere */
};

static const struct target x86_64 = {"x86_64", "x86_64-linux-gnu", NULL};
static const struct target arm64 = {"aarch64", "aarch64-linux-gnu", "qemu-aarch64"};
static const struct target armhf = {"armv7l", "arm-linux-gnueabihf", "qemu-arm"};

struct build {
    const struct target *target;
    const char *flags;
    const char *kernel; /* if it is not the target's own */
};

struct host {
    struct gv_places places;
    struct gv_symbols *symbols;
};

struct run {
    char sysroot[64];
    struct gv_cursor snapshots;
    struct host twin;     /* has the unstripped program */
    struct host stripped; /* has only what the board has */
    struct host empty;    /* has the libraries alone */
    struct snapshot snapshot;
    struct gv_stack_input sample;
};

static void open_host(struct host *host, const struct build *build, const struct run *run,
                      const char *folder)
{
    host->places.sysroot = run->sysroot[0] ? run->sysroot : NULL;
    assert_true(!folder || GV_PUSH(&host->places.debug_dirs, folder));
    host->symbols =
        gv_symbols_new(&host->places, build->kernel ? build->kernel : build->target->machine);
}

static void start(struct run *run, const struct build *build)
{
    const struct target *target = build->target;
    char emulator[128] = "";
    require(shell_text("printf %s-gcc", target->triplet));
    if (target->emulator) {
        require(target->emulator);
        snprintf(run->sysroot, sizeof(run->sysroot), "/usr/%s", target->triplet);
        snprintf(emulator, sizeof(emulator), "%s -singlestep -L %s", target->emulator,
                 run->sysroot);
    }
    shell("mkdir twin board && %s-gcc -D_GNU_SOURCE -g -O2 -fomit-frame-pointer -pthread "
          "-Wl,-z,now %s %s/sampled.c -o twin/full && %s-strip twin/full -o board/sampled",
          target->triplet, build->flags, PROGRAMS, target->triplet);
    struct gv_bytes output = shell("%s board/sampled %d /opt/sampled", emulator, SAMPLES);
    run->snapshots = gv_cursor_over(output.data, output.size);

    open_host(&run->twin, build, run, "twin");
    open_host(&run->stripped, build, run, "board");
    open_host(&run->empty, build, run, NULL);
    for (;;) {
        struct snapshot_mapping found;
        gv_cursor_copy(&run->snapshots, &found, sizeof(found));
        if (!found.length)
            break;
        if (found.path[0] != '/')
            continue;
        const char *file = strcmp(found.path, "/opt/sampled") == 0
                               ? "board/sampled"
                               : shell_text("printf %s%s", run->sysroot, found.path);
        struct gv_symbols_mapping mapping = {
            0, PID, found.start, found.length, found.offset, {found.path, build_id_of(file)}};
        gv_symbols_map(run->twin.symbols, &mapping);
        gv_symbols_map(run->stripped.symbols, &mapping);
        gv_symbols_map(run->empty.symbols, &mapping);
    }
}

static void finish(struct run *run)
{
    struct host *hosts[] = {&run->twin, &run->stripped, &run->empty};
    for (size_t i = 0; i < GV_LENGTH(hosts); i++) {
        gv_symbols_free(hosts[i]->symbols);
        GV_RELEASE(&hosts[i]->places.debug_dirs);
    }
}

static bool next(struct run *run)
{
    gv_cursor_copy(&run->snapshots, &run->snapshot, sizeof(run->snapshot));
    uint64_t count = run->snapshot.register_count;
    run->sample = (struct gv_stack_input){
        .pid = PID,
        .abi = count == 16 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
        .register_mask = (1ULL << count) - 1,
        .registers = run->snapshot.registers,
        .stack = gv_cursor_bytes(&run->snapshots, run->snapshot.stack_size),
    };
    return !run->snapshots.failed;
}

/* In a prologue or an epilogue, a function is running and has not said so. */
static bool agrees(const struct gv_stack *stack, const char *said)
{
    char calls[64] = "";
    size_t count = 0;
    bool has_main = false;
    for (size_t i = stack->depth; i-- > 0 && count < sizeof(calls) - 1;) {
        const char *name = stack->frames[i].location->function->name;
        has_main |= strcmp(name, "main") == 0;
        if (strncmp(name, "step_", 5) == 0)
            calls[count++] = name[strlen(name) - 1];
    }
    size_t length = strlen(said);
    return !stack->cut && has_main == (said[0] != 't') && strncmp(calls, said, length) == 0 &&
           count <= length + 1;
}

static bool same_addresses(const struct gv_stack *a, const struct gv_stack *b)
{
    bool same = a->depth == b->depth && a->cut == b->cut;
    for (size_t i = 0; same && i < a->depth; i++)
        same = a->frames[i].address == b->frames[i].address;
    return same;
}

static void show(const char *label, const struct gv_stack *stack)
{
    print_message("# %s (%s):", label, gv_cut_text(stack->cut));
    for (size_t i = 0; i < stack->depth; i++)
        print_message(" %s", stack->frames[i].location->function->name);
    print_message("\n");
}

static void test_stacks_are_right(void **state)
{
    struct run run = {0};
    start(&run, *state);
    int total = 0, wrong = 0, different = 0, in_handler = 0, in_callback = 0;
    for (; next(&run); total++) {
        const struct gv_stack *full = gv_symbols_stack(run.twin.symbols, &run.sample);
        const struct gv_stack *bare = gv_symbols_stack(run.stripped.symbols, &run.sample);
        if (!agrees(full, run.snapshot.calls)) {
            if (wrong++ < 5)
                show(run.snapshot.calls, full);
            continue;
        }
        if (!same_addresses(full, bare) && different++ < 5)
            show("stripped", bare);
        in_handler += strchr(run.snapshot.calls, 'h') != NULL;
        in_callback += strchr(run.snapshot.calls, 'q') != NULL;
    }
    finish(&run);
    print_message("# %d stacks: %d wrong, %d more when stripped\n", total, wrong, different);
    assert_true(total >= SAMPLES);
    assert_true(in_handler > 0 && in_callback > 0);
    /* The compiler's own tables are off for an instruction or two of some epilogues. */
    assert_in_range(wrong + different, 0, total / 100);
}

static void test_cut_stacks_say_why(void **state)
{
    struct run run = {0};
    start(&run, *state);
    int checked = 0;
    while (next(&run)) {
        const struct gv_stack *whole = gv_symbols_stack(run.twin.symbols, &run.sample);
        if (!strstr(run.snapshot.calls, "wrrrrr") || whole->cut)
            continue;
        checked++;
        assert_int_equal(gv_symbols_stack(run.empty.symbols, &run.sample)->cut, GV_CUT_NO_FILE);
        run.sample.stack.size = 24;
        const struct gv_stack *cut = gv_symbols_stack(run.twin.symbols, &run.sample);
        assert_int_equal(cut->cut, GV_CUT_STACK);
        assert_in_range(cut->depth, 1, whole->depth - 1);
        for (size_t i = 0; i < cut->depth; i++)
            assert_ptr_equal(cut->frames[i].location, whole->frames[i].location);
    }
    finish(&run);
    assert_true(checked > 0);
}

static void test_damaged_samples_end(void **state)
{
    struct run run = {0};
    start(&run, *state);
    unsigned seed = 1;
    int cut = 0;
    while (next(&run)) {
        /* Words of the stack itself make the most convincing damage. */
        uint8_t *bytes = (uint8_t *)run.sample.stack.data;
        size_t words = GV_MIN(run.sample.stack.size / 8, 64);
        for (int i = 0; words && i < 16; i++)
            memmove(bytes + 8 * (rand_r(&seed) % words), bytes + 8 * (rand_r(&seed) % words), 8);
        run.snapshot.registers[rand_r(&seed) % 33] += (uint64_t)(rand_r(&seed) % 2048) * 2;
        const struct gv_stack *stack = gv_symbols_stack(run.stripped.symbols, &run.sample);
        assert_in_range(stack->depth, 1, 1024);
        cut += stack->cut != GV_CUT_NONE;
    }
    finish(&run);
    assert_true(cut > SAMPLES / 10);
}

/* How far one of readelf's decoded instructions moves the stack pointer. */
static int32_t movement(const char *line)
{
    const char *sum = strstr(line, "vsp = vsp "), *list = strstr(line, "pop {");
    if (sum)
        return (int32_t)strtol(sum + 12, NULL, 10) * (sum[10] == '-' ? -1 : 1);
    if (!list)
        return 0;
    if (list[5] == 'D') {
        char *end;
        long first = strtol(list + 6, &end, 10);
        return 8 * (int32_t)(*end == '-' ? strtol(end + 2, NULL, 10) - first + 1 : 1);
    }
    int32_t size = 0;
    for (; *list; list++)
        size += *list == 'r' ? 4 : 0;
    return size;
}

static void test_exidx_reads_as_readelf_does(void **state)
{
    require("arm-linux-gnueabihf-gcc");
    const char *path = "/usr/arm-linux-gnueabihf/lib/libc.so.6";
    GV_AUTO(gv_elf_free) struct gv_elf *file = gv_elf_open(path);
    int checked = 0;
    for (char *entry = (char *)shell_text("readelf -u %s", path); entry;) {
        char *text = entry;
        entry = strstr(entry, "\n\n0x");
        if (entry) {
            *entry = '\0';
            entry += 2;
        }
        struct gv_rule_draft draft = {0};
        bool found = gv_rule_from_exidx(file, (uint32_t)strtoul(text, NULL, 16), &draft);
        if (strstr(text, "cantunwind"))
            assert_false(found);
        if (!strstr(text, "Compact model"))
            continue;
        struct gv_step cfa = {.base = GV_ARM_SP};
        for (char *line; (line = strsep(&text, "\n"));) {
            const char *base = strstr(line, "vsp = r");
            if (base)
                cfa = (struct gv_step){.base = (uint8_t)strtol(base + 7, NULL, 10)};
            cfa.offset += movement(line);
        }
        assert_true(found);
        assert_int_equal(draft.rule.cfa.base, cfa.base);
        assert_int_equal(draft.rule.cfa.offset, cfa.offset);
        checked++;
    }
    assert_true(checked > 300);
}

#define CASE(name, test, ...)                                                  \
    {                                                                          \
        name ": " #test, test, workshop_enter, workshop_leave, &(struct build) \
        {                                                                      \
            __VA_ARGS__                                                        \
        }                                                                      \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
#ifdef __x86_64__
        CASE("x86-64", test_stacks_are_right, &x86_64, ""),
        CASE("x86-64 at a fixed address", test_stacks_are_right, &x86_64, "-no-pie -O0"),
        CASE("x86-64", test_cut_stacks_say_why, &x86_64, ""),
        CASE("x86-64", test_damaged_samples_end, &x86_64, ""),
#endif
        CASE("arm64", test_stacks_are_right, &arm64, ""),
        CASE("arm64, signed", test_stacks_are_right, &arm64, "-mbranch-protection=pac-ret+leaf"),
        CASE("Thumb, no tables", test_stacks_are_right, &armhf, "-mthumb"),
        CASE("Thumb, exidx", test_stacks_are_right, &armhf, "-mthumb -funwind-tables"),
        CASE("Thumb, -O0, on arm64", test_stacks_are_right, &armhf, "-mthumb -O0", "aarch64"),
        CASE("ARM, no tables", test_stacks_are_right, &armhf, "-marm"),
        CASE("ARM, exidx", test_stacks_are_right, &armhf, "-marm -funwind-tables"),
        CASE("armhf", test_exidx_reads_as_readelf_does, &armhf),
        CASE("Thumb", test_cut_stacks_say_why, &armhf, "-mthumb"),
        CASE("Thumb", test_damaged_samples_end, &armhf, "-mthumb -funwind-tables"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
