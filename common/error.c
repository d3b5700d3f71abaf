#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/log.h"

static const char *usual_cure(int code)
{
    switch (code) {
    case ENOSPC:
    case EDQUOT:
        return "free some space, or write to another disk";
    case EFBIG:
        return "raise the file size limit (ulimit -f), or write to another file system";
    case EROFS:
        return "choose a place that can be written, such as /tmp";
    case EMFILE:
        return "raise the limit on open files (ulimit -n, or LimitNOFILE= in the unit)";
    case ENOENT:
    case ENOTDIR:
        return "check the path";
    case EISDIR:
        return "name a file, not a folder";
    case EACCES:
        return "check its owner and permissions";
    default:
        return "";
    }
}

static void append(char *text, size_t size, const char *more)
{
    size_t used = strlen(text);
    snprintf(text + used, size - used, ": %.*s", (int)size, more);
}

void gv_error_set(struct gv_error *error, bool usage, int code, const char *format, ...)
{
    struct gv_error fresh = {.usage = usage, .code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.cause, sizeof(fresh.cause), format, arguments);
    va_end(arguments);
    if (code)
        append(fresh.cause, sizeof(fresh.cause), strerror(code));
    snprintf(fresh.cure, sizeof(fresh.cure), "%s", usual_cure(code));
    *error = fresh;
}

void gv_error_set_cure(struct gv_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->cure, sizeof(error->cure), format, arguments);
    va_end(arguments);
}

void gv_error_add_context(struct gv_error *error, const char *format, ...)
{
    char cause[sizeof(error->cause)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    append(cause, sizeof(cause), error->cause);
    memcpy(error->cause, cause, sizeof(cause));
}

int gv_error_report(const struct gv_error *error)
{
    gv_log_problem(GV_LOG_ERROR, error->cause, error->cure);
    return error->usage ? GV_EXIT_USAGE : GV_EXIT_ERROR;
}
