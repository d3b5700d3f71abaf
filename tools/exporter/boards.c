#include "tools/exporter/boards.h"

#include <ctype.h>

#include "common/ini_file.h"
#include "common/typed.h"
#include "tools/exporter/board_keys.h"

enum {
    LONGEST_NAME = 63,
};

struct line {
    const char *key;
    const char *value;
};

struct reading {
    struct gv_ini ini;
    struct gv_boards *boards;
    /* The lines before any heading are for every board. They are tried on one that is not listed,
     * so that a mistake is found at its own line. */
    GV_VECTOR(struct line) shared;
    struct gv_board *trial;
};

static void reading_clear(struct reading *reading)
{
    GV_RELEASE(&reading->shared);
    gv_board_free(reading->trial);
}

void gv_boards_clear(struct gv_boards *boards)
{
    GV_EACH (board, &boards->all)
        gv_board_free(*board);
    GV_RELEASE(&boards->all);
    gv_arena_clear(&boards->arena);
}

/* A name stands in URLs as it is. */
static int check_name(const struct gv_boards *boards, const char *name, struct gv_error *error)
{
    bool fit = isalnum((unsigned char)*name) && strlen(name) <= LONGEST_NAME;
    for (const char *at = name; *at; at++)
        fit &= isalnum((unsigned char)*at) || strchr("._-:", *at);
    if (!fit) {
        gv_fail(error, "'%s' cannot be a board's name", name);
        return gv_cure(error,
                       "use up to %d letters, digits and . _ - :, and put its address on a line of "
                       "its own, as target = ADDRESS",
                       LONGEST_NAME);
    }
    GV_EACH (board, &boards->all) {
        if (strcasecmp((*board)->name, name) != 0)
            continue;
        gv_fail(error, "%s is listed twice, first in line %d", name, (*board)->line);
        return gv_cure(error, "put its lines under one heading, or rename one");
    }
    if (boards->all.count == GV_MOST_BOARDS) {
        gv_fail(error, "there are more than %d boards", GV_MOST_BOARDS);
        return gv_cure(error, "share them among several exporters");
    }
    return 0;
}

static int on_heading(void *context, char *text, struct gv_error *error)
{
    struct reading *reading = context;
    struct gv_boards *boards = reading->boards;
    const char *name = gv_arena_string(&boards->arena, gv_typed_unquote(text));
    if (check_name(boards, name, error) < 0)
        return -1;
    GV_AUTO(gv_board_free) struct gv_board *board = gv_board_new(name);
    board->line = reading->ini.line;
    GV_EACH (line, &reading->shared)
        if (gv_board_set(board, line->key, line->value, error) < 0)
            return -1;
    GV_PUSH(&boards->all, GV_TAKE(board));
    return 0;
}

static int on_entry(void *context, const char *section, char *key, char *value,
                    struct gv_error *error)
{
    struct reading *reading = context;
    struct gv_boards *boards = reading->boards;
    struct line line = {gv_arena_string(&boards->arena, gv_ini_fold(key)),
                        value ? gv_arena_string(&boards->arena, value) : NULL};
    if (boards->all.count)
        return gv_board_set(GV_LAST(&boards->all), line.key, line.value, error);
    if (!strcmp(line.key, "target")) {
        gv_fail(error, "this target is of no board");
        return gv_cure(error, "put a heading above it, as [NAME]");
    }
    GV_PUSH(&reading->shared, line);
    return gv_board_set(reading->trial, line.key, line.value, error);
}

int gv_boards_read(struct gv_boards *boards, const char *path, struct gv_error *error)
{
    GV_SCOPED(reading_clear) struct reading reading = {.boards = boards, .trial = gv_board_new("")};
    reading.ini = (struct gv_ini){"boards file", &reading, on_entry, on_heading};
    if (gv_ini_read(&reading.ini, path, error) < 0)
        return -1;
    GV_EACH (board, &boards->all)
        if (gv_board_finish(*board, error) < 0)
            return gv_context(error, "%s:%d", path, (*board)->line);
    if (boards->all.count)
        return 0;
    gv_fail_usage(error, "%s lists no board", path);
    return gv_cure(error, "give each a heading, as [my-board], and under it target = HOST:PORT");
}
