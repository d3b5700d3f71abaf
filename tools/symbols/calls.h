/* What probes need to know of a function: its name, whether it was inlined, and its parameters. */
#pragma once

#include "protocol/probes.h"
#include "tools/symbols/symbols.h"

/* As gv_function_name, but every C++ and Rust name is spelled out. */
bool gv_call_name(const char *symbol, char name[GV_FUNCTION_NAME_SIZE]);
/* Whether a probe's glob matches that name, with or without its template arguments or its
 * parameters; or the symbol itself. */
bool gv_call_matches(const char *glob, const char *symbol, const char *name);

/* Gives `take` each function that matches `glob` and was inlined, with one that it went into. */
void gv_find_inlined_calls(Dwarf *dwarf, const char *glob,
                           void (*take)(void *context, const char *name, const char *outer),
                           void *context);

enum gv_value_kind {
    GV_VALUE_VOID,
    GV_VALUE_SIGNED,
    GV_VALUE_UNSIGNED,
    GV_VALUE_BOOLEAN,
    GV_VALUE_POINTER,
    GV_VALUE_FLOAT,
    GV_VALUE_OTHER, /* a structure, or whatever else does not fit one integer register */
};

struct gv_parameter {
    const char *name; /* NULL if it has none */
    const char *type; /* as C would spell it */
    enum gv_value_kind kind;
    uint8_t size;
    int8_t
        reg; /* the DWARF number of the register that holds it at the entry or the return, or -1 */
    Dwarf_Die enumeration; /* its type, if `addr` is set */
};

enum {
    GV_MOST_PARAMETERS = 24,
};

struct gv_signature {
    struct gv_parameter result;
    size_t count;
    struct gv_parameter parameters[GV_MOST_PARAMETERS];
};

/*
 * Fills `signature` for the function that begins at `address`, as its file was linked. For the
 * kernel, `file` is NULL and the address is the running one. Returns false without DWARF. The texts
 * last as long as `symbols`.
 */
bool gv_symbols_signature(struct gv_symbols *symbols, const struct gv_file_identity *file,
                          uint64_t address, struct gv_signature *signature);
/* The name of an enumeration's value, or NULL. */
const char *gv_parameter_enumerator(const struct gv_parameter *parameter, uint64_t value);
