#include "tools/formats/json_writer.h"

#include "common/memory.h"

static void break_line(const struct gv_json_writer *writer)
{
    size_t indent = writer->flags & JSON_MAX_INDENT;
    if (indent)
        putc_unlocked('\n', writer->file);
    for (size_t i = 0; i < indent * writer->depth; i++)
        putc_unlocked(' ', writer->file);
}

static void begin_value(struct gv_json_writer *writer, const char *key)
{
    if (!writer->depth)
        return;
    if (!writer->empty)
        putc_unlocked(',', writer->file);
    break_line(writer);
    if (key)
        fprintf(writer->file, "\"%s\":%s", key, writer->flags & JSON_COMPACT ? "" : " ");
}

static void end_value(struct gv_json_writer *writer)
{
    writer->empty = false;
    if (!writer->depth)
        putc_unlocked('\n', writer->file);
}

static int write_piece(const char *text, size_t size, void *context)
{
    const struct gv_json_writer *writer = context;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\n')
            break_line(writer);
        else if (text[i] == 0x7f) /* the one control character that jansson writes as it is */
            fputs("\\u007F", writer->file);
        else
            putc_unlocked(text[i], writer->file);
    }
    return 0;
}

void gv_json_put(struct gv_json_writer *writer, const char *key, json_t *value)
{
    GV_AUTO(json_decref) json_t *shown = writer->for_page ? gv_json_for_page(value) : value;
    begin_value(writer, key);
    json_dump_callback(shown ?: json_null(), write_piece, writer,
                       writer->flags | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    end_value(writer);
}

void gv_json_put_members(struct gv_json_writer *writer, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        gv_json_put(writer, json_object_iter_key(at), json_incref(json_object_iter_value(at)));
    json_decref(object);
}

void gv_json_open(struct gv_json_writer *writer, const char *key, char bracket)
{
    begin_value(writer, key);
    putc_unlocked(bracket, writer->file);
    writer->depth++;
    writer->empty = true;
}

void gv_json_close(struct gv_json_writer *writer, char bracket)
{
    writer->depth--;
    if (!writer->empty)
        break_line(writer);
    putc_unlocked(bracket, writer->file);
    end_value(writer);
}

char *gv_json_dump(json_t *value, size_t flags)
{
    char *text = NULL;
    size_t size = 0;
    struct gv_json_writer writer = {gv_must_exist(open_memstream(&text, &size)), flags};
    gv_json_put(&writer, NULL, json_incref(value));
    gv_must_exist(fclose(writer.file) == 0 ? text : NULL);
    text[size - 1] = '\0';
    return text;
}

void gv_json_print(json_t *value)
{
    gv_json_put(&(struct gv_json_writer){stdout, JSON_INDENT(2)}, NULL, value);
}
