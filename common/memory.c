#include "common/memory.h"

#include <string.h>

#include "common/error.h"

static bool exits;

void gv_memory_exit_on_failure(void)
{
    exits = true;
}

void *gv_memory_checked(void *memory)
{
    return exits ? gv_must_exist(memory) : memory;
}

void *gv_must_exist(void *memory)
{
    if (memory)
        return memory;
    struct gv_error error;
    gv_fail_memory(&error);
    exit(gv_error_report(&error));
}

void *gv_zalloc(size_t count, size_t size)
{
    return gv_must_exist(calloc(count ?: 1, size ?: 1));
}

void *gv_resize(void *memory, size_t count, size_t size)
{
    return gv_must_exist(reallocarray(memory, count ?: 1, size ?: 1));
}

char *gv_strdup(const char *text)
{
    return gv_must_exist(strdup(text));
}
