#include "tools/formats/json.h"

#include <inttypes.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

static void *allocate(size_t size)
{
    return gv_must_exist(malloc(size));
}

void gv_json_exit_on_failure(void)
{
    json_set_alloc_funcs(allocate, free);
}

static json_t *escaped(const char *text, size_t length, enum gv_text_use use)
{
    GV_AUTO(free) char *valid = allocate(length * 4 + 1);
    return json_string(gv_text_escape(valid, length * 4 + 1, text, length, use));
}

json_t *gv_json_bytes(const void *text, size_t length)
{
    return escaped(length ? text : "", length ? strnlen(text, length) : 0, GV_TEXT_UTF8);
}

json_t *gv_json_text(const char *text)
{
    return text ? gv_json_bytes(text, strlen(text)) : json_null();
}

json_t *gv_json_nonempty(const char *text)
{
    return gv_json_text(text && *text ? text : NULL);
}

json_t *gv_json_hex(uint64_t value)
{
    return json_sprintf("0x%" PRIx64, value);
}

json_t *gv_json_u64(uint64_t value)
{
    return value > INT64_MAX ? gv_json_hex(value) : json_integer((json_int_t)value);
}

json_t *gv_json_problem(const char *cause, const char *cure)
{
    return json_pack("{s:o,s:o}", "cause", gv_json_text(cause), "cure", gv_json_text(cure));
}

const char *gv_json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

json_t *gv_json_cpu(uint32_t cpu)
{
    return cpu == GV_NO_CPU ? json_null() : json_integer(cpu);
}

json_t *gv_json_task(const struct gv_task *task, const char *comm)
{
    json_t *pid = task && task->process   ? json_integer(task->process->pid)
                  : gv_task_is_idle(task) ? json_integer(0)
                                          : json_null();
    json_t *object =
        json_pack("{s:o,s:o,s:o}", "pid", pid, "tid", task ? json_integer(task->tid) : json_null(),
                  "comm", *comm ? gv_json_text(comm) : json_null());
    return task && task->outside ? gv_json_set(object, "outside_namespace", json_true()) : object;
}

json_t *gv_json_born_task(const struct gv_task *task, const char *comm)
{
    return gv_json_set(gv_json_task(task, comm), "birth",
                       task->birth ? gv_json_u64(task->birth) : json_null());
}

static json_t *unless_failed(json_t *value, int result)
{
    if (result == 0)
        return value;
    json_decref(value);
    return NULL;
}

json_t *gv_json_append(json_t *array, json_t *item)
{
    return unless_failed(array, json_array_append_new(array, item));
}

json_t *gv_json_merge(json_t *object, json_t *more)
{
    return unless_failed(object, json_object_update_new(object, more));
}

json_t *gv_json_set(json_t *object, const char *key, json_t *value)
{
    return unless_failed(object, json_object_set_new(object, key, value));
}

static bool is_printable_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

/* Returns a new reference, and leaves `value` as it is, since its parts may be shared. */
static json_t *shown(json_t *value)
{
    if (json_is_string(value) && !is_printable_ascii(json_string_value(value)))
        return escaped(json_string_value(value), json_string_length(value), GV_TEXT_TERMINAL);
    if (json_is_array(value)) {
        json_t *array = json_array();
        for (size_t i = 0; i < json_array_size(value); i++)
            array = gv_json_append(array, shown(json_array_get(value, i)));
        return array;
    }
    if (!json_is_object(value))
        return json_incref(value);
    json_t *object = json_object();
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *key = json_object_iter_key(at);
        bool plain = is_printable_ascii(key);
        GV_AUTO(json_decref)
        json_t *safe = plain ? NULL : escaped(key, strlen(key), GV_TEXT_TERMINAL);
        object = gv_json_set(object, plain ? key : json_string_value(safe),
                             shown(json_object_iter_value(at)));
    }
    return object;
}

json_t *gv_json_for_page(json_t *value)
{
    json_t *safe = shown(value);
    json_decref(value);
    return safe;
}
