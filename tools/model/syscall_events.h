/* The names of system calls and of their errors, for the tracepoints that tell of them. */
#pragma once

#include "tools/model/event.h"

/* That of the program, for a system call; else the kernel's. */
uint8_t gv_event_word_size(const struct gv_event *event);
/* NULL unless it is an event of raw_syscalls whose number has a name. */
const char *gv_event_syscall_name(const struct gv_event *event);

/* For the record of a system call's exit: its result, with its sign. */
int64_t gv_syscall_result(const struct gv_event_type *type, struct gv_bytes raw, uint8_t word_size);
/* The errno with which it failed; 0 if it did not, or the type is of another kind. */
int gv_syscall_error(const struct gv_event_type *type, struct gv_bytes raw, uint8_t word_size);
/* Such as "ENOENT", or NULL. It knows those that never leave the kernel too. */
const char *gv_errno_name(int number);
