#include <signal.h>

#include "common/file.h"
#include "common/log.h"
#include "protocol/capture_file.h"
#include "tools/cli/aim.h"
#include "tools/cli/progress.h"
#include "tools/client/functions.h"
#include "tools/client/snapshots.h"
#include "tools/engine/recording.h"

enum {
    REDRAW_MS = 250,
};

struct recording {
    struct gv_args args;
    struct gv_aim aim;
    struct gv_capture_file file;
    bool quiet;
    struct gv_link *link;
    struct gv_progress progress;
    bool shows_progress;
    struct gv_binaries binaries;
};

static void clear(struct recording *recording)
{
    gv_progress_erase(&recording->progress);
    gv_capture_file_clear(&recording->file);
    gv_binaries_clear(&recording->binaries);
    gv_link_free(recording->link);
    gv_aim_clear(&recording->aim);
    gv_args_clear(&recording->args);
}

static void on_link_news(const struct gv_link *link, void *progress)
{
    gv_progress_erase(progress);
    gv_link_log_news(link, NULL);
}

static void draw_progress(void *context)
{
    struct recording *recording = context;
    if (recording->shows_progress)
        gv_progress_draw(&recording->progress, &recording->file.outcome, recording->link);
}

static void erase_progress(void *context)
{
    struct recording *recording = context;
    gv_progress_erase(&recording->progress);
}

static int save_frame(void *context, const struct gv_frame *frame, struct gv_error *error)
{
    struct recording *recording = context;
    if (frame->type == GV_FRAME_ATTRS || frame->type == GV_FRAME_GAP)
        erase_progress(recording); /* these may bring warnings */
    if (gv_capture_file_write(&recording->file, frame->whole, error) < 0)
        return -1;
    draw_progress(recording);
    return 0;
}

static int save_frames(struct recording *recording, struct gv_error *error)
{
    /* The line would be mixed up with what a command prints. */
    recording->shows_progress =
        isatty(STDERR_FILENO) && !recording->quiet && !recording->args.command;
    recording->link->on_news = on_link_news;
    recording->link->context = &recording->progress;
    recording->progress.in_flight = recording->aim.options.flight;
    const struct gv_recording loop = {
        .link = recording->link,
        .binaries = &recording->binaries,
        .idle_ms = recording->shows_progress ? REDRAW_MS : -1,
        .save = save_frame,
        .on_idle = draw_progress,
        .before_warning = erase_progress,
        .context = recording,
    };
    enum gv_recording_result result = gv_recording_run(&loop, error);
    erase_progress(recording);
    if (result == GV_RECORDING_LINK_FAILED)
        return gv_capture_file_tell(&recording->file, error);
    return result == GV_RECORDING_ENDED ? gv_capture_file_finish(&recording->file, error) : -1;
}

static int record(struct recording *recording, struct gv_error *error)
{
    const char *target = recording->args.operands.items[0];
    struct gv_launch launch = {recording->args.command,
                               .keep_off_output = gv_file_is_stdout(recording->file.out.path)};
    int wake_fd = gv_catch_interrupts(error);
    if (wake_fd < 0 || gv_places_check(&recording->binaries.naming.places, error) < 0 ||
        gv_outfile_check(&recording->file.out, error) < 0 ||
        gv_sync_check(recording->file.out.path, recording->file.sync, &recording->aim.options,
                      error) < 0)
        return -1;
    signal(SIGXFSZ, SIG_IGN);
    recording->link = gv_link_new(target, launch, wake_fd, error);
    if (!recording->link ||
        gv_link_begin(recording->link, &recording->aim.options, &recording->binaries.naming.places,
                      recording->aim.join, error) < 0)
        return -1;

    if (gv_capture_file_open(&recording->file, error) < 0)
        return -1;
    if (gv_link_is_shared(recording->link))
        gv_log(GV_LOG_INFO, "recording capture %u on %s", recording->link->capture_id, target);
    if (save_frames(recording, error) < 0)
        return -1;
    gv_binaries_fetch(&recording->binaries, recording->link, gv_outfile_name(&recording->file.out));
    const Gv__Problem *problem = recording->file.outcome.end->problem;
    if (!problem)
        return gv_outfile_check_name(&recording->file.out, error);
    gv_fail_problem(error, problem);
    return gv_context(error, "%s", target);
}

static int leave_running(struct recording *recording, struct gv_error *error)
{
    const char *target = recording->args.operands.items[0];
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    Gv__SnapshotRequest request = GV__SNAPSHOT_REQUEST__INIT;
    request.action = GV__SNAPSHOT_REQUEST__ACTION__START;
    Gv__StartRequest start;
    request.start = &start;
    if (gv_aim_check(&recording->aim, &recording->args, error) < 0 ||
        !(recording->link = gv_link_new(target, (struct gv_launch){0}, -1, error)) ||
        gv_link_make_start(recording->link, &recording->aim.options,
                           &recording->binaries.naming.places, &arena, &start, error) < 0)
        return -1;
    const Gv__SnapshotReply *reply = gv_snapshot_ask(recording->link, &request, &arena, error);
    if (!reply)
        return -1;
    gv_warn_of_notes(&(Gv__Attrs){.n_notes = reply->n_notes, .notes = reply->notes});
    gv_log(GV_LOG_INFO, "the flight recorder runs, as capture %u; see gavial snapshot %s --list",
           reply->recorder ? reply->recorder->capture_id : 0, target);
    return 0;
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"output", 'o', "FILE", "write here, or to - ; an earlier FILE becomes FILE.old",
         gv_set_string, offsetof(struct recording, file.out.path)},
        {"sync", 0, "TIME", "force the file to its disk this often, for a power cut", gv_set_sync,
         offsetof(struct recording, file.sync)},
        {"quiet", 'q', NULL, "print only warnings and errors", gv_set_flag,
         offsetof(struct recording, quiet)},
        {"no-fetch", 0, NULL, "do not fetch the binaries that this host lacks", gv_set_flag,
         offsetof(struct recording, binaries.naming.places.no_fetch)},
        {0},
    };
    GV_SCOPED(clear) struct recording recording = {0};
    gv_aim_init(&recording.aim);
    const struct gv_option_group groups[] = {{options, &recording, "Options"},
                                             gv_options_group(&recording.aim.options),
                                             gv_aim_group(&recording.aim),
                                             gv_naming_group(&recording.binaries.naming),
                                             {0}};
    int result =
        gv_command_parse(command, argv, groups, &recording.args, 1, 1,
                         "the TARGET (HOST[:PORT], unix:PATH, ssh://HOST or local)", error);
    if (result <= 0)
        return result;
    if (recording.quiet)
        gv_log_set_level(GV_LOG_WARNING);
    if (!recording.file.out.path && recording.aim.options.flight && !recording.args.command)
        return leave_running(&recording, error);
    if (!recording.file.out.path) {
        gv_fail_usage(error, "the output file is missing");
        return gv_cure(error, "add -o FILE, such as -o run.gav");
    }
    return gv_aim_check(&recording.aim, &recording.args, error) < 0 ? -1
                                                                    : record(&recording, error);
}

const struct gv_command gv_record_command = {
    .name = "record",
    .summary = "Capture a board into a file",
    .usage = "TARGET -o FILE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial record my-board -o run.gav -d 10s\n"
                "  gavial record ssh://root@my-board -o run.gav -- ./my-program\n"
                "  gavial record local -o run.gav -- make\n"
                "  gavial record my-board --flight --trigger wait:audio:2ms -o late.gav\n",
    .run = run,
};
