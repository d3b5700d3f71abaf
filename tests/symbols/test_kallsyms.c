/* The daemon's packed list of kernel symbols, against a plain search of the same lines. */
#include <inttypes.h>

#include "common/file.h"
#include "daemon/names/kallsyms.h"
#include "tests/symbols/workshop.h"

enum {
    SYMBOLS = 2000,
    IN_KERNEL = 1500, /* those are in order, and the modules' are not */
    APART = 64,
};

#define BASE 0xffffffff81000000ULL

static void test_every_address_finds_its_symbol(void **state)
{
    FILE *file = fopen("kallsyms", "w");
    assert_non_null(file);
    fprintf(file, "%016llx T _text\n%016llx D data\n", BASE, BASE + 8);
    for (unsigned line = 0; line < SYMBOLS; line++) {
        unsigned i = line < IN_KERNEL ? line : IN_KERNEL + line * 7 % (SYMBOLS - IN_KERNEL);
        uint64_t start = BASE + (uint64_t)i * APART;
        fprintf(file, "%016" PRIx64 " t __pfx_next\n", start + APART - 16);
        fprintf(file, "%016" PRIx64 " T function_%u%s\n", start, i, i < IN_KERNEL ? "" : "\t[mod]");
    }
    fclose(file);

    GV_SCOPED(gv_kallsyms_clear) struct gv_kallsyms list = {0};
    gv_kallsyms_read(&list, "kallsyms");
    assert_int_equal(list.text, BASE);
    struct gv_kernel_symbol symbol;
    for (uint64_t offset = 0; offset < (uint64_t)SYMBOLS * APART; offset += 21) {
        char name[32];
        snprintf(name, sizeof(name), "function_%" PRIu64, offset / APART);
        assert_true(gv_kallsyms_find(&list, BASE + offset, &symbol));
        assert_string_equal(symbol.name, name);
        assert_string_equal(symbol.module, offset / APART < IN_KERNEL ? "" : "mod");
        assert_int_equal(symbol.start, BASE + offset / APART * APART);
        assert_true(symbol.end == symbol.start + APART || offset / APART == SYMBOLS - 1);
    }
    assert_false(gv_kallsyms_find(&list, BASE - 1, &symbol));
    assert_false(gv_kallsyms_find(&list, BASE + (1 << 24), &symbol));
}

static void test_hidden_addresses_give_no_names(void **state)
{
    shell("printf '0000000000000000 T _text\\n0000000000000000 T read\\n' > kallsyms");
    GV_SCOPED(gv_kallsyms_clear) struct gv_kallsyms list = {0};
    gv_kallsyms_read(&list, "kallsyms");
    assert_false(gv_kallsyms_find(&list, 16, &(struct gv_kernel_symbol){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_address_finds_its_symbol),
        cmocka_unit_test(test_hidden_addresses_give_no_names),
    };
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
