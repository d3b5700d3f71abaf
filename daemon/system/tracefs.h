#pragma once

#include "common/buffer.h"
#include "common/error.h"

/*
 * Returns a descriptor of tracefs's top folder. If it is mounted nowhere, it is mounted where
 * no one else sees it, for as long as the descriptor is open. It may block.
 */
int gv_tracefs_open(struct gv_error *error);

/* Reads the format file of `name`, such as "sched:sched_switch". */
int gv_tracefs_format(int tracefs, const char *name, struct gv_buffer *format,
                      struct gv_error *error);

/* The size of the kernel's `long`, which need not be ours. `tracefs` may be -1. */
uint32_t gv_kernel_word_size(int tracefs);
