/*
 * A function that can fail returns a negative number or NULL, and fills the caller's gv_error.
 * Expected outcomes (end of input, nothing found) are return values. Only `main` prints an error.
 */
#pragma once

#include <errno.h>

#include "common/macros.h"

enum gv_exit {
    GV_EXIT_DONE = 0,
    GV_EXIT_CHECK_FAILED = 1,
    GV_EXIT_USAGE = 2,
    GV_EXIT_ERROR = 3,
};

struct gv_error {
    bool usage; /* the user asked for something impossible */
    int code;   /* errno, or 0 */
    char cause[512];
    char cure[512];
};

void gv_error_set(struct gv_error *error, bool usage, int code, const char *format, ...)
    GV_PRINTF(4, 5);
void gv_error_set_cure(struct gv_error *error, const char *format, ...) GV_PRINTF(2, 3);
void gv_error_add_context(struct gv_error *error, const char *format, ...) GV_PRINTF(2, 3);

/* Each of these is -1, so that `return gv_fail(...)` reads well and analysers can follow it. */
#define gv_fail(error, ...) (gv_error_set(error, false, 0, __VA_ARGS__), -1)
#define gv_fail_usage(error, ...) (gv_error_set(error, true, 0, __VA_ARGS__), -1)
/* Appends the text of `code`, and suggests the usual cure for it if there is one. */
#define gv_fail_errno(error, code, ...) (gv_error_set(error, false, code, __VA_ARGS__), -1)
#define gv_fail_memory(error) gv_fail_errno(error, ENOMEM, "giving up")
/* Says what to do about the error that was just set. */
#define gv_cure(error, ...) (gv_error_set_cure(error, __VA_ARGS__), -1)
/* Puts "CONTEXT: " before the cause. */
#define gv_context(error, ...) (gv_error_add_context(error, __VA_ARGS__), -1)

/* Logs the cause and the cure, and returns the exit status that goes with them. */
int gv_error_report(const struct gv_error *error);
