#include "common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/text.h"

static enum gv_log_level threshold = GV_LOG_INFO;

void gv_log_set_level(enum gv_log_level level)
{
    threshold = level;
}

/* systemd names the stream that it connected to the journal, which reads "<level>" prefixes. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    char *end;
    return strtoull(stream, &end, 10) == status.st_dev && *end == ':' &&
           strtoull(end + 1, NULL, 10) == status.st_ino;
}

static void put_line(enum gv_log_level level, const char *label, const char *text)
{
    if (level > threshold)
        return;
    char safe[2048];
    gv_text_escape(safe, sizeof(safe), text, SIZE_MAX, GV_TEXT_TERMINAL);
    if (stderr_is_journal())
        fprintf(stderr, "<%d>%s%s\n", level, label, safe);
    else
        fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, label, safe);
}

void gv_log_problem(enum gv_log_level level, const char *cause, const char *cure)
{
    put_line(level,
             level == GV_LOG_ERROR     ? "error: "
             : level == GV_LOG_WARNING ? "warning: "
                                       : "",
             cause);
    if (cure && *cure)
        put_line(level, "hint: ", cure);
}

void gv_log(enum gv_log_level level, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    gv_log_problem(level, text, NULL);
}
