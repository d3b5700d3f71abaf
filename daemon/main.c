#include "common/file.h"
#include "common/log.h"
#include "daemon/daemon.h"
#include "daemon/perf/check.h"
#include "daemon/system/time_namespace.h"
#include "protocol/message.h"

/* Returns the exit status. */
static int print_checks(struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    Gv__Status status = GV__STATUS__INIT;
    if (gv_check_run(&status, &arena, error) < 0)
        return -1;
    int result = GV_EXIT_DONE;
    for (size_t i = 0; i < status.n_checks; i++) {
        const Gv__Check *check = status.checks[i];
        printf("%-8s %-15s %s\n",
               gv_enum_name(&gv__check__verdict__descriptor, (int)check->verdict).text, check->name,
               check->detail);
        if (*check->cure)
            printf("%-24s cure: %s\n", "", check->cure);
        if (check->verdict == GV__CHECK__VERDICT__MISSING)
            result = GV_EXIT_CHECK_FAILED;
    }
    return result;
}

static int run(struct gv_settings *settings, struct gv_error *error)
{
    if (settings->args.help) {
        gv_settings_print_help(settings);
        return GV_EXIT_DONE;
    }
    if (settings->version) {
        puts("gaviald " GV_VERSION);
        return GV_EXIT_DONE;
    }
    if (settings->quiet)
        gv_log_set_level(GV_LOG_WARNING);
    if (settings->make_key)
        return gv_access_make_key(settings->make_key, error);
    return settings->check ? print_checks(error) : gv_daemon_run(settings, error);
}

int main(int argc, char **argv)
{
    gv_file_guard_standard();
    gv_time_namespace_init();
    GV_SCOPED(gv_settings_clear) struct gv_settings settings;
    struct gv_error error;
    int result = gv_settings_parse(&settings, argv + (argc > 0), &error);
    if (result == 0)
        result = run(&settings, &error);
    return result < 0 ? gv_error_report(&error) : result;
}
