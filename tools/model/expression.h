/*
 * The C expressions in a tracepoint's print format. The format and the record both come from a
 * board, so each read is checked, depth and count are limited, and no operator can trap.
 */
#pragma once

#include "common/arena.h"
#include "protocol/tracepoint.h"

#define GV_OPERATOR(first, second) ((first) | (second) << 8)

enum gv_expression_kind {
    GV_EXPRESSION_UNKNOWN, /* a name that only the kernel knows */
    GV_EXPRESSION_NUMBER,
    GV_EXPRESSION_TEXT,
    GV_EXPRESSION_FIELD,
    GV_EXPRESSION_OPERATOR, /* `number` is its characters; a unary one lacks operands[0] */
    GV_EXPRESSION_CHOICE,
    GV_EXPRESSION_CAST, /* to `number` bytes */
    GV_EXPRESSION_LENGTH,
    /* These are text, which print_format.c makes. */
    GV_EXPRESSION_FLAGS,  /* the value, the separator, and entries */
    GV_EXPRESSION_SYMBOL, /* the value, and entries */
    GV_EXPRESSION_ENTRY,  /* a number and its name */
    GV_EXPRESSION_HEX,    /* bytes, and how many */
    GV_EXPRESSION_HEX_STRING,
    GV_EXPRESSION_ARRAY,         /* bytes, how many elements, and their size */
    GV_EXPRESSION_DYNAMIC_ARRAY, /* bytes, and the size of an element */
    GV_EXPRESSION_BIT_MASK,
    GV_EXPRESSION_CPU_MASK,
};

struct gv_expression {
    enum gv_expression_kind kind;
    uint16_t depth;
    bool is_signed;
    union {
        uint64_t number;
        const char *text;
        const struct tep_format_field *field;
    };
    const struct gv_expression *operands[3];
    const struct gv_expression *next; /* in a list */
};

/* Parses what follows "print fmt:" into a list in `arena`. NULL if it is beyond this parser. */
const struct gv_expression *gv_expressions_parse(const char *text, struct tep_event *event,
                                                 struct gv_arena *arena);

struct gv_operand {
    bool known;
    bool is_signed;
    uint64_t number;
    struct gv_bytes bytes;               /* of text or an array; else `data` is NULL */
    const struct gv_expression *printer; /* set if it is one of those that are made into text */
};

/* `expression` may be NULL, which is not known. */
struct gv_operand gv_expression_value(const struct gv_expression *expression, struct gv_bytes raw);
