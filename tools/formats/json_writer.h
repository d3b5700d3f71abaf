/*
 * Writes a JSON document a piece at a time, so that a long list takes only the memory of one item.
 * The text is printable ASCII, which is safe on a terminal and still gives a parser each name
 * exactly. Write errors are left in the FILE.
 */
#pragma once

#include "tools/formats/json.h"

struct gv_json_writer {
    FILE *file;
    size_t flags;  /* jansson's: JSON_INDENT or JSON_COMPACT, and JSON_REAL_PRECISION */
    bool for_page; /* text is escaped as by gv_json_for_page */

    size_t depth; /* of the lists and objects that are open */
    bool empty;   /* the innermost of those has nothing yet */
};

/*
 * Writes a value, and takes it over. `key` is plain ASCII, or NULL within a list. A value that is
 * in no list or object is a document, and ends its line.
 */
void gv_json_put(struct gv_json_writer *writer, const char *key, json_t *value);
/* Puts each member of an object into the one that is open, and takes it over. */
void gv_json_put_members(struct gv_json_writer *writer, json_t *object);

/* `bracket` is one of "[{" and then one of "]}". */
void gv_json_open(struct gv_json_writer *writer, const char *key, char bracket);
void gv_json_close(struct gv_json_writer *writer, char bracket);

/* The statement that follows puts the contents, and must not leave by break or return. */
#define GV_JSON_LIST(writer, key) GV_JSON_WITHIN(writer, key, '[', ']', list_)
#define GV_JSON_OBJECT(writer, key) GV_JSON_WITHIN(writer, key, '{', '}', object_)
#define GV_JSON_WITHIN(writer, key, opening, closing, inside)              \
    for (bool inside = (gv_json_open(writer, key, opening), true); inside; \
         inside = (gv_json_close(writer, closing), false))

/* The text of a whole value, for the caller to free. */
char *gv_json_dump(json_t *value, size_t flags);
/* Prints a whole document on standard output, and takes it over. */
void gv_json_print(json_t *value);
