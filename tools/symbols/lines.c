#include "tools/symbols/lines.h"

#include <dwarf.h>

#include "common/arena.h"
#include "common/memory.h"
#include "common/search.h"

enum {
    DEEPEST_SCOPE = 256,
    /* Any number of functions can share one long list of ranges. Those past this have no lines. */
    MOST_RANGES = 1 << 22,
};

struct range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
    struct unit *unit;
};

typedef GV_VECTOR(struct range) range_list;

struct unit {
    Dwarf_Die root;
    Dwarf_Die tree; /* the same, or the split unit in a .dwo file */
    range_list functions;
    bool indexed;
};

struct gv_lines {
    range_list units;
    size_t range_count; /* of all units and functions */
    struct gv_arena arena;
};

static int by_start(const void *a, const void *b)
{
    return GV_COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

static void add_ranges(struct gv_lines *lines, range_list *list, Dwarf_Die *die, struct unit *unit)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; lines->range_count < MOST_RANGES &&
                           (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        /* The linker leaves what it threw away at address zero. */
        if (start <= 1 || start >= end)
            continue;
        GV_PUSH(list, (struct range){start, end, *die, unit});
        lines->range_count++;
    }
}

static struct range *find_range(range_list *list, uint64_t address)
{
    size_t after = GV_COUNT_UP_TO(list, start, address);
    return after && address < list->items[after - 1].end ? &list->items[after - 1] : NULL;
}

void gv_lines_free(struct gv_lines *lines)
{
    if (!lines)
        return;
    GV_EACH (range, &lines->units)
        GV_RELEASE(&range->unit->functions);
    GV_RELEASE(&lines->units);
    gv_arena_clear(&lines->arena);
    free(lines);
}

struct gv_lines *gv_lines_new(Dwarf *dwarf)
{
    struct gv_lines *lines = GV_NEW(struct gv_lines);
    Dwarf_Die root, split;
    uint8_t type;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, &type, &root, &split) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        struct unit *unit = gv_arena_alloc(&lines->arena, sizeof(*unit));
        *unit = (struct unit){root, type == DW_UT_skeleton && split.addr ? split : root};
        add_ranges(lines, &lines->units, &root, unit);
    }
    GV_SORT(&lines->units, by_start);
    return lines;
}

static void index_functions(struct gv_lines *lines, struct unit *unit, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    if (depth > DEEPEST_SCOPE || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(lines, &unit->functions, &die, unit);
        /* A lambda's code lies in a class in a block in a function. */
        if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_lexical_block)
            index_functions(lines, unit, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* Replaces `scope` with its child that holds the address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die die;
    if (dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            dwarf_haspc(&die, address) > 0) {
            *scope = die;
            return true;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

const char *gv_die_symbol(Dwarf_Die *die)
{
    const char *name = string_of(die, DW_AT_linkage_name);
    if (!name)
        name = string_of(die, DW_AT_MIPS_linkage_name);
    return name ? name : string_of(die, DW_AT_name);
}

static void find_call_site(Dwarf_Die *inlined, struct gv_source_frame *caller)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) == 0)
        caller->line = (uint32_t)number;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_diecu(inlined, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, NULL) == 0)
        caller->file = dwarf_filesrc(files, number, NULL, NULL);
}

/* The unit that holds an address, with its functions indexed; or NULL. */
static struct unit *find_unit(struct gv_lines *lines, uint64_t address)
{
    struct range *range = find_range(&lines->units, address);
    struct unit *unit = range ? range->unit : NULL;
    if (unit && !unit->indexed) {
        index_functions(lines, unit, &unit->tree, 0);
        GV_SORT(&unit->functions, by_start);
        unit->indexed = true;
    }
    return unit;
}

bool gv_lines_function(struct gv_lines *lines, uint64_t address, Dwarf_Die *function)
{
    struct unit *unit = find_unit(lines, address);
    const struct range *range = unit ? find_range(&unit->functions, address) : NULL;
    if (range)
        *function = range->die;
    return range;
}

size_t gv_lines_find(struct gv_lines *lines, uint64_t address,
                     struct gv_source_frame frames[GV_DEEPEST_INLINING])
{
    struct unit *unit = find_unit(lines, address);
    if (!unit)
        return 0;
    Dwarf_Die calls[GV_DEEPEST_INLINING];
    size_t count = 0;
    const struct range *range = find_range(&unit->functions, address);
    if (range) {
        Dwarf_Die scope = calls[count++] = range->die;
        for (int i = 0; i < DEEPEST_SCOPE && count < GV_LENGTH(calls) && descend(&scope, address);
             i++)
            if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
                calls[count++] = scope;
    }

    const char *folder = string_of(&unit->root, DW_AT_comp_dir);
    frames[0] = (struct gv_source_frame){.folder = folder};
    Dwarf_Line *row = dwarf_getsrc_die(&unit->root, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        frames[0].file = dwarf_linesrc(row, NULL, NULL);
        frames[0].line = (uint32_t)line;
    }
    for (size_t i = 0; i < count; i++) {
        if (i > 0) {
            frames[i] = (struct gv_source_frame){.folder = folder};
            find_call_site(&calls[count - i], &frames[i]);
        }
        frames[i].function = gv_die_symbol(&calls[count - 1 - i]);
    }
    return GV_MAX(count, 1);
}
