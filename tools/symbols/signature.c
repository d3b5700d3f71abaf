/* A function's parameters and result, and the registers that hold them, from DWARF. */
#include <dwarf.h>
#include <string.h>

#include "common/buffer.h"
#include "tools/symbols/calls.h"
#include "tools/symbols/lines.h"
#include "tools/symbols/private.h"

#define DEEPEST_TYPE 16

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number);
    return number;
}

/* NULL stands for void. */
static Dwarf_Die *type_of(Dwarf_Die *die, Dwarf_Die *room)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), room);
}

static bool is_c(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static void spell_type(Dwarf_Die *type, struct gv_buffer *out, int depth)
{
    Dwarf_Die inner;
    int tag = type ? dwarf_tag(type) : 0;
    const char *name = type ? dwarf_diename(type) : "void";
    bool refers = tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
    Dwarf_Die unit;
    bool has_keyword =
        tag == DW_TAG_enumeration_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
    if (has_keyword && (!name || (dwarf_diecu(type, &unit, NULL, NULL) && is_c(&unit)))) {
        gv_buffer_printf(out, "%s%s%s",
                         tag == DW_TAG_enumeration_type ? "enum"
                         : tag == DW_TAG_union_type     ? "union"
                                                        : "struct",
                         name ? " " : "", name ?: "");
    } else if (name || depth == DEEPEST_TYPE || tag == DW_TAG_subroutine_type || !type) {
        gv_buffer_printf(out, "%s", name ?: "function");
    } else if (refers || tag == DW_TAG_pointer_type) {
        spell_type(type_of(type, &inner), out, depth + 1);
        gv_buffer_printf(out, "%s%c", out->data[out->size - 1] == '*' ? "" : " ",
                         refers ? '&' : '*');
    } else if (tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
               tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type) {
        Dwarf_Die *qualified = type_of(type, &inner);
        bool is_pointer = qualified && dwarf_tag(qualified) == DW_TAG_pointer_type;
        gv_buffer_printf(out, "%s", tag == DW_TAG_const_type && !is_pointer ? "const " : "");
        spell_type(qualified, out, depth + 1);
    } else {
        gv_buffer_printf(out, "?");
    }
}

static enum gv_value_kind kind_of(Dwarf_Die *type)
{
    Dwarf_Die base;
    switch (dwarf_tag(type)) {
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return GV_VALUE_POINTER;
    case DW_TAG_enumeration_type:
        if (!type_of(type, &base) || dwarf_peel_type(&base, &base) != 0)
            return GV_VALUE_SIGNED;
        type = &base;
        break;
    case DW_TAG_base_type:
        break;
    default:
        return GV_VALUE_OTHER;
    }
    switch (number_of(type, DW_AT_encoding)) {
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return GV_VALUE_SIGNED;
    case DW_ATE_boolean:
        return GV_VALUE_BOOLEAN;
    case DW_ATE_float:
    case DW_ATE_complex_float:
        return GV_VALUE_FLOAT;
    default:
        return GV_VALUE_UNSIGNED;
    }
}

static struct gv_parameter describe(struct gv_symbols *symbols, Dwarf_Die *die, uint8_t word)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer spelled = {0};
    Dwarf_Die room, *type = type_of(die, &room);
    gv_buffer_printf(&spelled, "%s", "");
    spell_type(type, &spelled, 0);
    struct gv_parameter parameter = {.name = dwarf_diename(die),
                                     .type = gv_arena_string(&symbols->arena, (char *)spelled.data),
                                     .reg = -1};
    if (!type || dwarf_peel_type(type, type) != 0)
        return parameter;
    Dwarf_Word size = number_of(type, DW_AT_byte_size) ?: word;
    parameter.kind = kind_of(type);
    parameter.size = (uint8_t)GV_MIN(size, 16);
    if (size > 8 && parameter.kind != GV_VALUE_FLOAT)
        parameter.kind = GV_VALUE_OTHER;
    if (dwarf_tag(type) == DW_TAG_enumeration_type)
        parameter.enumeration = *type;
    return parameter;
}

static bool is_integer(const struct gv_parameter *parameter)
{
    return parameter->kind >= GV_VALUE_SIGNED && parameter->kind <= GV_VALUE_POINTER;
}

/* The register that DWARF puts a parameter in at an address, or its lower half; else -1. */
static int8_t located_register(Dwarf_Die *die, uint64_t address)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    if (dwarf_getlocation_addr(dwarf_attr(die, DW_AT_location, &attribute), address, &steps, &count,
                               1) != 1 ||
        !count || steps->atom < DW_OP_reg0 || steps->atom > DW_OP_reg31)
        return -1;
    return (int8_t)(steps->atom - DW_OP_reg0);
}

/* Gives out integer registers as the C calling convention does. `*next` is -1 once that is unsure.
 */
static int8_t conventional_register(uint16_t machine, const struct gv_parameter *parameter,
                                    int *next)
{
    static const int8_t x86[] = {5, 4, 1, 2, 8, 9};
    /* Whether 32-bit ARM passes floats in integer registers depends on its ABI. */
    if (!is_integer(parameter) && (parameter->kind != GV_VALUE_FLOAT || machine == EM_ARM))
        *next = -1;
    if (*next < 0 || !is_integer(parameter))
        return -1;
    bool takes_two = machine == EM_ARM && parameter->size == 8;
    int place = takes_two ? (*next + 1) / 2 * 2 : *next;
    *next = place + 1 + takes_two;
    if (machine == EM_X86_64)
        return (int8_t)(place < (int)GV_LENGTH(x86) ? x86[place] : -1);
    return (int8_t)(place < (machine == EM_ARM ? 4 : 8) ? place : -1);
}

static void read_parameters(struct gv_symbols *symbols, Dwarf_Die *function, uint16_t machine,
                            uint64_t address, bool is_conventional, struct gv_signature *signature)
{
    uint8_t word = machine == EM_ARM ? 4 : 8;
    *signature = (struct gv_signature){.result = describe(symbols, function, word)};
    /* A large result is returned through a pointer that comes before the arguments. */
    int next =
        is_conventional && (signature->result.kind != GV_VALUE_OTHER || machine == EM_AARCH64) ? 0
                                                                                               : -1;
    Dwarf_Die die;
    for (int more = dwarf_child(function, &die); more == 0; more = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) != DW_TAG_formal_parameter || signature->count == GV_MOST_PARAMETERS)
            continue;
        struct gv_parameter parameter = describe(symbols, &die, word);
        Dwarf_Attribute attribute;
        bool is_result = false; /* Go lists its results among the parameters */
        dwarf_formflag(dwarf_attr_integrate(&die, DW_AT_variable_parameter, &attribute),
                       &is_result);
        if (is_result && signature->result.kind == GV_VALUE_VOID)
            signature->result = parameter;
        if (is_result)
            continue;
        int8_t usual = conventional_register(machine, &parameter, &next);
        int8_t located = located_register(&die, address);
        if (is_integer(&parameter))
            parameter.reg = (int8_t)(located >= 0 && usual < 0 ? located : usual);
        signature->parameters[signature->count++] = parameter;
    }
    signature->result.reg = is_integer(&signature->result) ? 0 : -1;
}

bool gv_symbols_signature(struct gv_symbols *symbols, const struct gv_file_identity *file,
                          uint64_t address, struct gv_signature *signature)
{
    struct gv_module *module =
        file ? gv_symbols_intern_module(symbols, GV_MODULE_FILE, file, 0) : symbols->kernel;
    struct gv_lines *lines = gv_symbols_lines(symbols, module);
    Dwarf_Die function, unit;
    address -= module->slide;
    if (!lines || !gv_lines_function(lines, address, &function) ||
        !dwarf_diecu(&function, &unit, NULL, NULL))
        return false;
    /* A clone, and a function that the compiler calls in a way of its own, keep no convention. */
    gv_module_read_symbols(module, &symbols->locator);
    const struct gv_symbol *symbol = gv_symbol_table_find(&module->table, address);
    int language = dwarf_srclang(&unit);
    bool is_conventional = symbol && !strchr(symbol->name, '.') && language != DW_LANG_Go &&
                           number_of(&function, DW_AT_calling_convention) <= DW_CC_normal;
    read_parameters(symbols, &function, module->found.debug->machine, address, is_conventional,
                    signature);
    return true;
}

const char *gv_parameter_enumerator(const struct gv_parameter *parameter, uint64_t value)
{
    Dwarf_Die type = parameter->enumeration, die;
    uint64_t mask = UINT64_MAX >> (64 - 8 * GV_MIN(GV_MAX(parameter->size, 1), 8));
    for (int more = type.addr ? dwarf_child(&type, &die) : 1; more == 0;
         more = dwarf_siblingof(&die, &die))
        if (dwarf_tag(&die) == DW_TAG_enumerator &&
            ((number_of(&die, DW_AT_const_value) ^ value) & mask) == 0)
            return dwarf_diename(&die);
    return NULL;
}
