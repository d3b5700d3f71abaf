/* Progress, warnings and errors, on standard error. Control characters are escaped. */
#pragma once

#include "common/macros.h"

/* The numbers are syslog's. */
enum gv_log_level {
    GV_LOG_ERROR = 3,
    GV_LOG_WARNING = 4,
    GV_LOG_INFO = 6,
};

/* Lines less severe than `level` are left out. Call it before any thread starts. */
void gv_log_set_level(enum gv_log_level level);

void gv_log(enum gv_log_level level, const char *format, ...) GV_PRINTF(2, 3);
/* `cure` may be NULL or empty. */
void gv_log_problem(enum gv_log_level level, const char *cause, const char *cure);
