#include "common/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"
#include "common/typed.h"

#define MAX_SIZE (256 * GV_KIB)

struct parser {
    struct gv_ini *ini;
    struct gv_error *error;
    char *rest;          /* of the file */
    const char *section; /* within the file's text */
};

/* Returns where a line's comment begins, or its end. Quotes and a heading's brackets hide one. */
static char *find_comment(char *line)
{
    char *start = line + strspn(line, " \t"), *at = start;
    for (; *at; at++) {
        bool begins_word = at == start || isspace((unsigned char)at[-1]);
        if (begins_word && (*at == '#' || *at == ';'))
            break;
        bool quote = (*at == '"' || *at == '\'') && (begins_word || strchr("=:(,", at[-1]));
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
    return gv_text_trim(line);
}

static int take_heading(struct parser *parser, char *line)
{
    char *end = strrchr(line, ']');
    if (!end || !strchr(";", end[1 + strspn(end + 1, " \t")])) {
        gv_fail(parser->error, "this heading does not end in ]");
        return gv_cure(parser->error, "write it in brackets, on a line of its own");
    }
    *end = '\0';
    parser->section = gv_text_trim(line + 1);
    if (!parser->ini->heading)
        return 0;
    GV_AUTO(free) char *text = strdup(parser->section);
    return text ? parser->ini->heading(parser->ini->context, text, parser->error)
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

/* "NAME" and "NAME VALUE" are as on a command line, so "listen :9797" keeps its colon. */
static int take_entry(struct parser *parser, char *line)
{
    char *after = line + strcspn(line, " \t=:"), *next = after + strspn(after, " \t");
    bool separated =
        *next == '=' || *after == ':' || (*next == ':' && isblank((unsigned char)next[1]));
    if (after == line) {
        gv_fail(parser->error, "this is neither an option nor a comment");
        return gv_cure(parser->error, "write NAME = VALUE, or begin the line with #");
    }
    char *value = *after ? gv_typed_unquote(gv_text_trim(next + separated)) : NULL;
    *after = '\0';
    return parser->ini->entry(parser->ini->context, parser->section, line, value, parser->error);
}

char *gv_ini_fold(char *name)
{
    name += strspn(name, "-");
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    return name;
}

static int parse(const char *path, char *text, size_t size, struct parser *parser)
{
    struct gv_error *error = parser->error;
    if (memchr(text, '\0', size)) {
        gv_fail(error, "%s is not plain text", path);
        return gv_cure(error, "save it as UTF-8");
    }
    for (parser->rest = text; *parser->rest;) {
        char *line = next_line(parser);
        if (*line && (check_encoding(line, error) < 0 ||
                      (*line == '[' ? take_heading : take_entry)(parser, line) < 0))
            return gv_context(error, "%s:%d", path, parser->ini->line);
    }
    return 0;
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
        result =
            parse(path, (char *)text.data, text.size, &(struct parser){ini, error, .section = ""});
    if (result == 0)
        return 0;
    error->usage = true;
    return -1;
}
