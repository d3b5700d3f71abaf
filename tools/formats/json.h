/* Small pieces of JSON. json_writer.h writes them. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "common/error.h"
#include "tools/model/tasks.h"

GV_DEFINE_AUTO(json_t, json_decref)

/* From now on jansson ends the program when memory runs out, as common/memory.h describes. */
void gv_json_exit_on_failure(void);

/* Any bytes, up to a NUL or `length`; those that are not UTF-8 become \xNN. */
json_t *gv_json_bytes(const void *text, size_t length);
/* Both give null for NULL, and the second for an empty text too. */
json_t *gv_json_text(const char *text);
json_t *gv_json_nonempty(const char *text);
/* A number; past what JSON readers hold in 64 signed bits, a hexadecimal string. */
json_t *gv_json_u64(uint64_t value);
json_t *gv_json_hex(uint64_t value);
/* null for GV_NO_CPU. */
json_t *gv_json_cpu(uint32_t cpu);

/* `pid`, `tid` and `comm`, each null if it is not known. */
json_t *gv_json_task(const struct gv_task *task, const char *comm);

/* The same with `birth`, which tells apart threads that had one id; null if it is not known. */
json_t *gv_json_born_task(const struct gv_task *task, const char *comm);

json_t *gv_json_problem(const char *cause, const char *cure);

/* The string that an object has under `key`, or "". */
const char *gv_json_text_at(const json_t *object, const char *key);

/* These take over both arguments, and return the first; or NULL if either is NULL. */
json_t *gv_json_append(json_t *array, json_t *item);
json_t *gv_json_merge(json_t *object, json_t *more);
json_t *gv_json_set(json_t *object, const char *key, json_t *value);

/*
 * Takes `value` over, and returns it with every string and key escaped as for a terminal. A page
 * shows what its JSON holds, so bidi and invisible characters must not reach it as they are.
 */
json_t *gv_json_for_page(json_t *value);
