#include "common/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"

static bool exits;
static void (*undo_on_failure)(void);

void gv_memory_exit_on_failure(void)
{
    exits = true;
#ifdef __GLIBC__
    /* With a heap for each thread, what one has freed would be of no use to the others. */
    mallopt(M_ARENA_MAX, 1);
#endif
}

void gv_memory_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

void gv_memory_undo_on_failure(void (*undo)(void))
{
    undo_on_failure = undo;
}

void gv_out_of_memory(void)
{
    /* Other threads may still run, so only one reports, and no library is torn down under them. */
    static pthread_mutex_t ending = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&ending);
    if (undo_on_failure)
        undo_on_failure();
    fflush(stdout);
    struct gv_error error;
    gv_fail_memory(&error);
    _exit(gv_error_report(&error));
}

void *gv_memory_checked(void *memory)
{
    return exits ? gv_must_exist(memory) : memory;
}

void *gv_must_exist(void *memory)
{
    if (!memory)
        gv_out_of_memory();
    return memory;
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

char *gv_strndup(const void *bytes, size_t size)
{
    return gv_must_exist(strndup(size ? bytes : "", size));
}
