/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it */
#include "tools/model/expression.h"

#include <ctype.h>

#include "common/buffer.h"

enum {
    MAX_DEPTH = 200,
    MAX_NODES = 8192,
};

struct parser {
    const char *at;
    struct tep_event *event;
    struct gv_arena *arena;
    unsigned depth;
    unsigned nodes;
};

typedef struct gv_expression node;

static node *parse(struct parser *parser, int least_precedence);

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\n");
    return *parser->at;
}

static bool take(struct parser *parser, const char *text)
{
    peek(parser);
    bool found = !strncmp(parser->at, text, strlen(text));
    parser->at += found ? strlen(text) : 0;
    return found;
}

struct word {
    char text[128];
};

static struct word take_word(struct parser *parser)
{
    struct word word = {0};
    peek(parser);
    for (size_t i = 0; isalnum((unsigned char)*parser->at) || *parser->at == '_'; parser->at++)
        if (i + 1 < sizeof(word.text))
            word.text[i++] = *parser->at;
    return word;
}

static node *make(struct parser *parser, node made)
{
    for (size_t i = 0; i < GV_LENGTH(made.operands); i++)
        if (made.operands[i] && made.operands[i]->depth >= made.depth)
            made.depth = made.operands[i]->depth + 1;
    if (made.depth > MAX_DEPTH || ++parser->nodes > MAX_NODES)
        return NULL;
    return gv_arena_copy(parser->arena, &made, sizeof(made));
}

static node *parse_text(struct parser *parser)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    char quote = peek(parser);
    while (peek(parser) == quote) {
        for (parser->at++; *parser->at != quote; parser->at++) {
            bool escaped = *parser->at == '\\';
            char next = *(parser->at += escaped);
            if (!next)
                return NULL;
            gv_buffer_byte(&text, !escaped ? next : next == 'n' ? '\n' : next == 't' ? '\t' : next);
        }
        parser->at++;
    }
    if (quote == '\'')
        return make(parser, (node){GV_EXPRESSION_NUMBER, .number = text.size ? *text.data : 0});
    const char *kept = gv_arena_copy(parser->arena, text.data ?: (uint8_t *)"", text.size);
    return make(parser, (node){GV_EXPRESSION_TEXT, .text = kept});
}

static node *parse_field(struct parser *parser)
{
    const struct tep_format_field *field =
        tep_find_any_field(parser->event, take_word(parser).text);
    return field ? make(parser, (node){GV_EXPRESSION_FIELD, .field = field}) : NULL;
}

/* Takes a type's name and the parenthesis after it. Any that it does not know has 8 bytes. */
static bool take_type(struct parser *parser, node *cast)
{
    static const char *const sized[] = {" char bool u8 s8 __u8 __s8 ",
                                        " short u16 s16 __u16 __s16 ",
                                        " int unsigned u32 s32 __u32 __s32 pid_t gfp_t "};
    *cast = (node){GV_EXPRESSION_CAST, .is_signed = true, .number = 8};
    bool has_size = false;
    for (struct word word; *(word = take_word(parser)).text;) {
        char spaced[sizeof(word.text) + 2];
        snprintf(spaced, sizeof(spaced), " %s ", word.text);
        if (!strcmp(word.text, "REC") || isdigit((unsigned char)*word.text))
            return false;
        for (size_t i = 0; !has_size && i < GV_LENGTH(sized); i++)
            cast->number = strstr(sized[i], spaced) ? 1U << i : cast->number;
        if (!strcmp(word.text, "long"))
            cast->number = 8;
        has_size |= strstr(" char short long ", spaced) != NULL;
        cast->is_signed &=
            word.text[strspn(word.text, "_")] != 'u' && strcmp(word.text, "gfp_t") != 0;
    }
    while (take(parser, "*"))
        *cast = (node){GV_EXPRESSION_CAST, .number = 8};
    return take(parser, ")");
}

/* Returns the first of a list that runs up to `end`. */
static node *parse_list(struct parser *parser, char end)
{
    node *first = parse(parser, 0), *last = first;
    while (last && take(parser, ",") && peek(parser) != end) {
        node *next = parse(parser, 0);
        last->next = next;
        last = next;
    }
    if (!last || peek(parser) != end)
        return NULL;
    parser->at += end != '\0';
    return first;
}

static node *make_of_list(struct parser *parser, enum gv_expression_kind kind, const node *list)
{
    node made = {kind};
    for (size_t i = 0; list && i < GV_LENGTH(made.operands); i++, list = list->next)
        made.operands[i] = list;
    return made.operands[0] ? make(parser, made) : NULL;
}

static node *parse_call(struct parser *parser, const char *name)
{
    static const struct {
        const char *name;
        enum gv_expression_kind kind;
    } helpers[] = {
        {"__get_str", GV_EXPRESSION_FIELD},
        {"__get_dynamic_array", GV_EXPRESSION_FIELD},
        {"__get_sockaddr", GV_EXPRESSION_FIELD},
        {"__get_dynamic_array_len", GV_EXPRESSION_LENGTH},
        {"__get_bitmask", GV_EXPRESSION_BIT_MASK},
        {"__get_cpumask", GV_EXPRESSION_CPU_MASK},
        {"__print_flags", GV_EXPRESSION_FLAGS},
        {"__print_flags_u64", GV_EXPRESSION_FLAGS},
        {"__print_symbolic", GV_EXPRESSION_SYMBOL},
        {"__print_symbolic_u64", GV_EXPRESSION_SYMBOL},
        {"__print_hex", GV_EXPRESSION_HEX},
        {"__print_hex_str", GV_EXPRESSION_HEX_STRING},
        {"__print_array", GV_EXPRESSION_ARRAY},
        {"__print_dynamic_array", GV_EXPRESSION_DYNAMIC_ARRAY},
    };
    node cast;
    if (!strcmp(name, "sizeof"))
        return take_type(parser, &cast)
                   ? make(parser, (node){GV_EXPRESSION_NUMBER, .number = cast.number})
                   : NULL;
    if (!strcmp(name, "__builtin_expect")) {
        node *list = parse_list(parser, ')');
        if (list)
            list->next = NULL;
        return list;
    }
    char plain[sizeof(struct word)];
    bool relative = !strncmp(name, "__get_rel_", strlen("__get_rel_"));
    snprintf(plain, sizeof(plain), "%s%s", relative ? "__get_" : "",
             name + (relative ? strlen("__get_rel_") : 0));
    for (size_t i = 0; i < GV_LENGTH(helpers); i++) {
        enum gv_expression_kind kind = helpers[i].kind;
        if (strcmp(helpers[i].name, plain) != 0)
            continue;
        if (plain[2] == 'p' && kind != GV_EXPRESSION_DYNAMIC_ARRAY)
            return make_of_list(parser, kind, parse_list(parser, ')'));
        node *field = parse_field(parser);
        if (field && kind == GV_EXPRESSION_DYNAMIC_ARRAY && take(parser, ","))
            field->next = parse(parser, 0);
        if (!take(parser, ")"))
            return NULL;
        return kind == GV_EXPRESSION_FIELD ? field : make_of_list(parser, kind, field);
    }
    return NULL;
}

static node *parse_primary(struct parser *parser)
{
    char first = peek(parser);
    if (first == '"' || first == '\'')
        return parse_text(parser);
    if (take(parser, "REC->") || take(parser, "(REC)->"))
        return parse_field(parser);
    if (take(parser, "{"))
        return take(parser, "}")
                   ? make(parser, (node){GV_EXPRESSION_ENTRY})
                   : make_of_list(parser, GV_EXPRESSION_ENTRY, parse_list(parser, '}'));
    if (take(parser, "(")) {
        node *inner = parse(parser, 0);
        return take(parser, ")") ? inner : NULL;
    }
    struct word word = take_word(parser);
    if (isdigit((unsigned char)first))
        return make(parser, (node){GV_EXPRESSION_NUMBER, .is_signed = !strpbrk(word.text, "uU"),
                                   .number = strtoull(word.text, NULL, 0)});
    if (!*word.text)
        return NULL;
    return take(parser, "(") ? parse_call(parser, word.text) : make(parser, (node){0});
}

enum {
    UNARY_PRECEDENCE = 11,
};

static node *parse_unary(struct parser *parser)
{
    char first = peek(parser);
    const char *start = parser->at;
    node made = {GV_EXPRESSION_OPERATOR, .number = (uint8_t)first};
    bool prefixed =
        take(parser, "-") || take(parser, "+") || take(parser, "~") || take(parser, "!");
    if (!prefixed && take(parser, "(") && take_type(parser, &made)) {
        char next = peek(parser);
        prefixed = isalnum((unsigned char)next) || (next && strchr("(_~\"", next)) ||
                   (next == '-' && !isupper((unsigned char)start[1])) ||
                   (next == '!' && parser->at[1] != '=');
    }
    if (prefixed)
        return (made.operands[1] = parse(parser, UNARY_PRECEDENCE)) ? make(parser, made) : NULL;
    parser->at = start;
    node *left = parse_primary(parser);
    if (!left || !take(parser, "["))
        return left;
    made = (node){GV_EXPRESSION_OPERATOR, .number = '[', .operands = {left, parse(parser, 0)}};
    return made.operands[1] && take(parser, "]") ? make(parser, made) : NULL;
}

/* Returns its precedence, or 0 if none comes next that binds tightly enough. */
static int take_operator(struct parser *parser, int least_precedence, uint64_t *characters)
{
    static const struct {
        char text[3];
        uint8_t precedence;
    } operators[] = {{"||", 1}, {"&&", 2}, {"==", 6}, {"!=", 6}, {"<=", 7}, {">=", 7},
                     {"<<", 8}, {">>", 8}, {"|", 3},  {"^", 4},  {"&", 5},  {"<", 7},
                     {">", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};
    const char *start = parser->at;
    for (size_t i = 0; i < GV_LENGTH(operators); i++) {
        if (!take(parser, operators[i].text))
            continue;
        *characters = (uint64_t)GV_OPERATOR(operators[i].text[0], operators[i].text[1]);
        if (operators[i].precedence >= least_precedence)
            return operators[i].precedence;
        break;
    }
    parser->at = start;
    return 0;
}

static node *parse(struct parser *parser, int least_precedence)
{
    node *left = ++parser->depth <= MAX_DEPTH ? parse_unary(parser) : NULL;
    node made = {GV_EXPRESSION_OPERATOR};
    for (int found; left && (found = take_operator(parser, least_precedence, &made.number));) {
        made.operands[0] = left;
        made.operands[1] = parse(parser, found + 1);
        left = made.operands[1] ? make(parser, made) : NULL;
    }
    if (left && !least_precedence && take(parser, "?")) {
        made = (node){GV_EXPRESSION_CHOICE, .operands = {left, parse(parser, 0)}};
        made.operands[2] = made.operands[1] && take(parser, ":") ? parse(parser, 0) : NULL;
        left = made.operands[2] ? make(parser, made) : NULL;
    }
    parser->depth--;
    return left;
}

const struct gv_expression *gv_expressions_parse(const char *text, struct tep_event *event,
                                                 struct gv_arena *arena)
{
    return parse_list(&(struct parser){text, event, arena}, '\0');
}

/* NOLINTEND(misc-no-recursion) */
