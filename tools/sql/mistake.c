/* Says where a query is wrong, and what was likely meant. */
#include <ctype.h>

#include "common/text.h"
#include "tools/sql/private.h"

enum {
    AROUND = 30, /* bytes of the query on each side of a mistake */
};

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

int gv_sql_fail_at(const char *text, size_t offset, const char *cause, struct gv_error *error)
{
    size_t line = 1, column = 1, start = 0;
    for (size_t i = 0; i < offset; i++) {
        line += text[i] == '\n';
        column = text[i] == '\n' ? 1 : column + !continues_character(text[i]);
        start = text[i] == '\n' ? i + 1 : start;
    }
    start = GV_MAX(start, offset - GV_MIN(offset, AROUND));
    while (start < offset && (continues_character(text[start]) || isspace((uint8_t)text[start])))
        start++;
    size_t after = GV_MIN(strcspn(text + offset, "\r\n"), AROUND);
    while (continues_character(text[offset + after]))
        after++;
    return gv_fail_usage(error, "line %zu, column %zu: %.300s, at: %.*s>>>%.*s", line, column,
                         cause, (int)(offset - start), text + start, (int)after, text + offset);
}

int gv_sql_fail_to_write(struct gv_error *error)
{
    gv_fail_usage(error, "a query can only read");
    return gv_cure(error, "begin it with SELECT or WITH; gavial export --format sqlite writes a "
                          "database that you can change");
}

static bool is_in_name(char byte)
{
    return isalnum((uint8_t)byte) || byte == '_';
}

/* Where `name` first stands as a whole word, or NULL. */
static const char *find_word(const char *text, const char *name)
{
    for (const char *at = text; *name && (at = strcasestr(at, name)); at++)
        if ((at == text || !is_in_name(at[-1])) && !is_in_name(at[strlen(name)]))
            return at;
    return NULL;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static int cure_name(const struct gv_sql *sql, const char *text, const char *name, bool is_table,
                     struct gv_error *error)
{
    struct gv_nearest nearest = {strrchr(name, '.') ? strrchr(name, '.') + 1 : name};
    GV_EACH (table, &sql->tables.list) {
        if (is_table)
            gv_nearest_offer(&nearest, table->name);
        for (size_t i = 0; !is_table && find_word(text, table->name) && i < table->column_count;
             i++)
            gv_nearest_offer(&nearest, table->columns[i].name);
    }
    if (nearest.best && strcmp(nearest.best, nearest.wanted) != 0)
        return gv_cure(error, "did you mean %s?", nearest.best);
    return gv_cure(error, "%s; gavial sql SOURCE lists the tables and their columns",
                   is_table ? "a tracepoint has a table only if it was recorded"
                            : "a string goes in single quotes");
}

int gv_sql_fail_mistake(const struct gv_sql *sql, const char *text, struct gv_error *error)
{
    const char *cause = sqlite3_errmsg(sql->db);
    const char *table = after_prefix(cause, "no such table: ");
    const char *name = table ?: after_prefix(cause, "no such column: ");
    if (sqlite3_errcode(sql->db) == SQLITE_AUTH || strstr(cause, "may not be"))
        return gv_sql_fail_to_write(error);
    int offset = sqlite3_error_offset(sql->db);
    const char *at = offset >= 0 ? text + GV_MIN((size_t)offset, strlen(text))
                     : name      ? find_word(text, name)
                     : !strcmp(cause, "incomplete input") ? text + strlen(text)
                                                          : NULL;
    if (at)
        gv_sql_fail_at(text, (size_t)(at - text), cause, error);
    else
        gv_fail_usage(error, "%s", cause);
    return name ? cure_name(sql, text, name, table, error)
                : gv_cure(error,
                          "a query is one SELECT of SQLite's; gavial sql --help has examples");
}
