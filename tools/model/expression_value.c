/* NOLINTBEGIN(misc-no-recursion): the depth of an expression is limited */
#include "tools/model/expression.h"
#include "tools/model/types.h"

static uint64_t divide(uint64_t left, uint64_t right, bool is_signed)
{
    if (!is_signed)
        return left / right;
    return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
}

static uint64_t compute(uint64_t characters, uint64_t left, uint64_t right, bool is_signed)
{
    int order = is_signed ? GV_COMPARE((int64_t)left, (int64_t)right) : GV_COMPARE(left, right);
    uint64_t sign = is_signed && left >> 63 ? UINT64_MAX : 0;
    /* clang-format off */
    switch (characters) {
    case GV_OPERATOR('|', '|'): return left || right;
    case GV_OPERATOR('&', '&'): return left && right;
    case GV_OPERATOR('=', '='): return order == 0;
    case GV_OPERATOR('!', '='): return order != 0;
    case GV_OPERATOR('<', '='): return order <= 0;
    case GV_OPERATOR('>', '='): return order >= 0;
    case GV_OPERATOR('<', '<'): return right < 64 ? left << right : 0;
    case GV_OPERATOR('>', '>'): return right < 64 ? (left ^ sign) >> right ^ sign : sign;
    case '<': return order < 0;
    case '>': return order > 0;
    case '|': return left | right;
    case '^': return left ^ right;
    case '&': return left & right;
    case '+': return left + right;
    case '-': return left - right;
    case '*': return left * right;
    case '/': return divide(left, right, is_signed);
    case '%': return left - divide(left, right, is_signed) * right;
    case '~': return ~right;
    default: return !right;
    }
    /* clang-format on */
}

static struct gv_operand element(const struct gv_expression *array, struct gv_bytes bytes,
                                 uint64_t index)
{
    while (array->kind == GV_EXPRESSION_CAST)
        array = array->operands[1];
    size_t size = array->kind == GV_EXPRESSION_FIELD ? array->field->elementsize : 0;
    if (!size || size > 8 || index >= bytes.size / size)
        return (struct gv_operand){0};
    bool is_signed = array->field->flags & TEP_FIELD_IS_SIGNED;
    return (struct gv_operand){
        true, is_signed,
        gv_field_number((struct gv_bytes){bytes.data + index * size, size}, is_signed)};
}

static struct gv_operand operate(const struct gv_expression *expression, struct gv_bytes raw)
{
    uint64_t characters = expression->number;
    struct gv_operand left = {true, true},
                      right = gv_expression_value(expression->operands[1], raw);
    if (expression->operands[0])
        left = gv_expression_value(expression->operands[0], raw);
    if (!left.known || !right.known || ((characters == '/' || characters == '%') && !right.number))
        return (struct gv_operand){0};
    if (characters == '[' && expression->operands[0])
        return element(expression->operands[0], left.bytes, right.number);
    bool shifts = characters == GV_OPERATOR('<', '<') || characters == GV_OPERATOR('>', '>');
    bool is_signed = left.is_signed && (right.is_signed || shifts);
    return (struct gv_operand){true, is_signed,
                               compute(characters, left.number, right.number, is_signed)};
}

static struct gv_operand read_field(const struct tep_format_field *field, struct gv_bytes raw)
{
    struct gv_bytes bytes = gv_field_bytes(field, raw);
    bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;
    if (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) || !field->size ||
        bytes.size > 8)
        return (struct gv_operand){bytes.data, .number = 1, .bytes = bytes};
    return (struct gv_operand){bytes.data, is_signed, gv_field_number(bytes, is_signed)};
}

struct gv_operand gv_expression_value(const struct gv_expression *expression, struct gv_bytes raw)
{
    struct gv_operand value;
    switch (expression ? expression->kind : GV_EXPRESSION_UNKNOWN) {
    case GV_EXPRESSION_UNKNOWN:
    case GV_EXPRESSION_ENTRY:
        return (struct gv_operand){0};
    case GV_EXPRESSION_NUMBER:
        return (struct gv_operand){true, expression->is_signed, expression->number};
    case GV_EXPRESSION_TEXT:
        return (struct gv_operand){
            true, .number = 1,
            .bytes = {(const uint8_t *)expression->text, strlen(expression->text)}};
    case GV_EXPRESSION_FIELD:
        return read_field(expression->field, raw);
    case GV_EXPRESSION_OPERATOR:
        return operate(expression, raw);
    case GV_EXPRESSION_CHOICE:
        value = gv_expression_value(expression->operands[0], raw);
        return value.known ? gv_expression_value(expression->operands[value.number ? 1 : 2], raw)
                           : value;
    case GV_EXPRESSION_CAST:
        value = gv_expression_value(expression->operands[1], raw);
        value.is_signed = expression->is_signed;
        value.number = gv_field_number(
            (struct gv_bytes){(const uint8_t *)&value.number, expression->number}, value.is_signed);
        return value;
    case GV_EXPRESSION_LENGTH:
        value = gv_expression_value(expression->operands[0], raw);
        return (struct gv_operand){value.known, false, value.bytes.size};
    default:
        return (struct gv_operand){true, .printer = expression};
    }
}
/* NOLINTEND(misc-no-recursion) */
