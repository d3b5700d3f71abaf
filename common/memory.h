/*
 * What happens when memory runs out. The daemon must live on, so the containers of common/ report
 * it, and the daemon checks each result. The host calls gv_memory_exit_on_failure first. No
 * container fails after that, so its code checks only the sizes that come from input.
 */
#pragma once

#include <stdlib.h>

#include "common/macros.h"

/* From now on, an allocation that fails ends the program with a message and the status of an error.
 */
void gv_memory_exit_on_failure(void);
/* Gives freed memory back to the kernel, where the C library does not do so itself. */
void gv_memory_trim(void);

/* `undo` is called before that message, to give back a terminal as it was. NULL is for nothing. */
void gv_memory_undo_on_failure(void (*undo)(void));
/* Ends the host in the same way. It is for a library that tells of a failed allocation. */
void gv_out_of_memory(void) __attribute__((noreturn));

/* The containers pass each new allocation through this. It returns `memory`, if it returns. */
void *gv_memory_checked(void *memory);

/* These are for the host, and never return NULL. The caller frees what they return. */
void *gv_must_exist(void *memory) __attribute__((returns_nonnull));
void *gv_zalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *gv_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *gv_strdup(const char *text) __attribute__((returns_nonnull));
/* `bytes` may be NULL if `size` is 0. */
char *gv_strndup(const void *bytes, size_t size) __attribute__((returns_nonnull));

/* A new object of that type, all zeroes. */
#define GV_NEW(type) ((type *)gv_zalloc(1, sizeof(type)))
