#include "common/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"
#include "common/typed.h"

#define MAX_SIZE (256 * GV_KIB)

struct parser {
    struct gv_ini *ini;
    struct gv_error *error;
    char *rest;        /* of the file */
    const char *value; /* of the line; NULL if it is a bare name */
    bool failed;       /* in that line */
};

/* Returns where a line's comment begins, or its end. Quotes and a heading's brackets hide one. */
static char *find_comment(char *line)
{
    char *start = line + strspn(line, " \t"), *at = start;
    for (; *at; at++) {
        bool begins_word = at == start || isspace((unsigned char)at[-1]);
        if (begins_word && (*at == '#' || *at == ';'))
            break;
        bool quote = (*at == '"' || *at == '\'') && (begins_word || strchr("=:", at[-1]));
        if (quote || (at == start && *at == '['))
            at = strchr(at + 1, quote ? *at : ']') ?: at;
    }
    return at;
}

static char *next_line(struct parser *parser)
{
    char *line = parser->rest, *end = line + strcspn(line, "\r\n");
    parser->rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    parser->ini->line++;
    *end = '\0';
    gv_typed_clean(line);
    *find_comment(line) = '\0';
    /* To inih an indented line would continue the one before. */
    return gv_text_trim(line);
}

/* inih tells of a heading only with its entries, and cuts it short at 49 bytes or the first ]. */
static int tell_heading(struct parser *parser, const char *line)
{
    const char *end = strrchr(line, ']');
    if (*line != '[' || !parser->ini->heading)
        return 0;
    if (!end || !strchr(";", end[1 + strspn(end + 1, " \t")])) {
        gv_fail(parser->error, "this heading does not end in ]");
        return gv_cure(parser->error, "write it in brackets, on a line of its own");
    }
    GV_AUTO(free) char *text = strndup(line + 1, (size_t)(end - line - 1));
    return text ? parser->ini->heading(parser->ini->context, gv_text_trim(text), parser->error)
                : gv_fail_memory(parser->error);
}

/* In another encoding, a glob would look right and match nothing. Comments may be in any. */
static int check_encoding(const char *line, struct gv_error *error)
{
    size_t size = 4 * strlen(line) + 1;
    GV_AUTO(free) char *escaped = malloc(size);
    if (!escaped)
        return gv_fail_memory(error);
    if (!strcmp(gv_text_escape(escaped, size, line, SIZE_MAX, GV_TEXT_UTF8), line))
        return 0;
    gv_fail(error, "this line is not UTF-8: %s", escaped);
    return gv_cure(error, "save the file as UTF-8");
}

static char *feed_inih(char *out, int size, void *context)
{
    struct parser *parser = context;
    if (parser->failed || !*parser->rest)
        return NULL;
    const char *line = next_line(parser);
    /* "NAME" and "NAME VALUE" are as on a command line. inih would split "listen :9797" at the
     * colon. */
    int name_length = (int)strcspn(line, " \t=:");
    const char *after = line + name_length, *next = after + strspn(after, " \t");
    bool separated =
        *next == '=' || *after == ':' || (*next == ':' && isblank((unsigned char)next[1]));
    const char *equals = separated || !*line || *line == '[' ? "" : "=";
    /* inih would end a quoted value at a semicolon. */
    parser->value = *after ? next + separated : NULL;
    if (snprintf(out, (size_t)size, "%.*s%s%s", name_length, line, equals, after) < size - 1) {
        parser->failed = check_encoding(line, parser->error) < 0 || tell_heading(parser, line) < 0;
    } else {
        gv_fail(parser->error, "the line is longer than %d bytes", size - 2);
        parser->failed = gv_cure(parser->error, "shorten it; a key that adds to a list may repeat");
    }
    return parser->failed ? NULL : out;
}

char *gv_ini_fold(char *name)
{
    name += strspn(name, "-");
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    return name;
}

static int on_entry(void *context, const char *section, const char *name, const char *value)
{
    struct parser *parser = context;
    GV_AUTO(free) char *own_name = strdup(name);
    GV_AUTO(free) char *own_value = strdup(parser->value ?: "");
    if (own_name && own_value)
        parser->failed =
            parser->ini->entry(parser->ini->context, section, own_name,
                               parser->value ? gv_typed_unquote(gv_text_trim(own_value)) : NULL,
                               parser->error) < 0;
    else
        parser->failed = gv_fail_memory(parser->error);
    return !parser->failed;
}

static int parse(const char *path, char *text, size_t size, struct parser *parser)
{
    struct gv_error *error = parser->error;
    if (memchr(text, '\0', size)) {
        gv_fail(error, "%s is not plain text", path);
        return gv_cure(error, "save it as UTF-8");
    }
    parser->rest = text;
    /* inih reads on past a line that it cannot parse, and then names the first such. */
    int line = ini_parse_stream(feed_inih, parser, on_entry, parser);
    if (line < 0)
        return gv_fail_memory(error);
    if (parser->failed && (line == 0 || line == parser->ini->line))
        return gv_context(error, "%s:%d", path, parser->ini->line);
    if (line == 0)
        return 0;
    gv_fail(error, "%s:%d: this is neither an option nor a comment", path, line);
    return gv_cure(error, "write NAME = VALUE, or begin the line with #");
}

int gv_ini_read(struct gv_ini *ini, const char *path, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    int result = gv_file_read(AT_FDCWD, path, MAX_SIZE, &text);
    ini->line = 0;
    if (result == -EFBIG)
        gv_fail(error, "%s is over %zu KiB, too large for a %s", path, MAX_SIZE / GV_KIB,
                ini->what);
    else if (result < 0)
        gv_fail_errno(error, -result, "cannot read the %s %s", ini->what, path);
    else
        result = parse(path, (char *)text.data, text.size, &(struct parser){ini, error});
    if (result == 0)
        return 0;
    error->usage = true;
    return -1;
}
