/* The names by which functions are probed, and the places where they were inlined. */
#include "tools/symbols/calls.h"

#include <dwarf.h>
#include <stdio.h>
#include <string.h>

#include "protocol/name_match.h"
#include "tools/symbols/demangle.h"
#include "tools/symbols/lines.h"

#define DEEPEST_SCOPE 256

bool gv_call_name(const char *symbol, char name[GV_FUNCTION_NAME_SIZE])
{
    if (!gv_function_name(symbol, name))
        return false;
    GV_AUTO(free) char *spelled = gv_demangle(symbol, 0);
    for (char *tag, *end; spelled && (tag = strstr(spelled, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
    if (spelled)
        snprintf(name, GV_FUNCTION_NAME_SIZE, "%s", spelled);
    return true;
}

bool gv_call_matches(const char *glob, const char *symbol, const char *name)
{
    if (gv_text_matches(glob, name) || !strcmp(glob, symbol) ||
        (*glob == '_' && gv_text_matches(glob, symbol)))
        return true;
    if (strchr(glob, '(')) {
        GV_AUTO(free) char *whole = gv_demangle(symbol, DMGL_PARAMS | DMGL_RET_DROP);
        return whole && gv_text_matches(glob, whole);
    }
    char bare[GV_FUNCTION_NAME_SIZE], *end = bare;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += *at == '<';
        if (!depth)
            *end++ = *at;
        depth -= depth && *at == '>';
    }
    *end = '\0';
    return !depth && gv_text_matches(glob, bare);
}

struct inlining {
    const char *glob;
    void (*take)(void *context, const char *name, const char *outer);
    void *context;
    struct gv_map origins; /* the functions that have been looked at, by where their entries lie */
};

static bool name_call(Dwarf_Die *die, char name[GV_FUNCTION_NAME_SIZE])
{
    const char *symbol = gv_die_symbol(die);
    return symbol && gv_call_name(symbol, name);
}

static void take_copy(struct inlining *search, Dwarf_Die *copy, Dwarf_Die *outer)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    char name[GV_FUNCTION_NAME_SIZE], outer_name[GV_FUNCTION_NAME_SIZE];
    if (!dwarf_formref_die(dwarf_attr(copy, DW_AT_abstract_origin, &attribute), &origin) ||
        gv_map_get(&search->origins, (uintptr_t)origin.addr))
        return;
    gv_map_put(&search->origins, (uintptr_t)origin.addr, search);
    if (name_call(&origin, name) && gv_call_matches(search->glob, gv_die_symbol(&origin), name))
        search->take(search->context, name,
                     outer && name_call(outer, outer_name) ? outer_name : "another function");
}

static void walk(struct inlining *search, Dwarf_Die *parent, Dwarf_Die *outer, int depth)
{
    Dwarf_Die die;
    if (depth > DEEPEST_SCOPE || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine)
            take_copy(search, &die, outer);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
            tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
            tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
            walk(search, &die, tag == DW_TAG_subprogram ? &die : outer, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

void gv_find_inlined_calls(Dwarf *dwarf, const char *glob,
                           void (*take)(void *context, const char *name, const char *outer),
                           void *context)
{
    struct inlining search = {.glob = glob, .take = take, .context = context};
    Dwarf_Die root, split;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(dwarf, unit, &unit, NULL, &type, &root, &split) == 0;)
        walk(&search, type == DW_UT_skeleton && split.addr ? &split : &root, NULL, 0);
    gv_map_clear(&search.origins);
}
