#include <time.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/outfile.h"
#include "common/units.h"
#include "tools/cli/command.h"
#include "tools/client/snapshots.h"
#include "tools/engine/binaries.h"
#include "tools/formats/firing_format.h"
#include "tools/formats/json_writer.h"
#include "tools/formats/table.h"

struct snapshot {
    struct gv_args args;
    const char *path;
    bool save;
    uint64_t before;
    uint64_t after;
    uint32_t id;
    bool list;
    const char *fetch;
    bool stop;
    bool json;
    struct gv_binaries binaries;
    struct gv_link *link;
    struct gv_arena arena;
};

static void clear(struct snapshot *snapshot)
{
    gv_binaries_clear(&snapshot->binaries);
    gv_link_free(snapshot->link);
    gv_arena_clear(&snapshot->arena);
    gv_args_clear(&snapshot->args);
}

static void print_recorder(const Gv__CaptureStatus *recorder)
{
    if (!recorder) {
        puts("No flight recorder is running.");
        return;
    }
    printf("The flight recorder is capture %u. It has run for %s, and holds the last %s in %s.\n",
           recorder->capture_id, gv_format_time(recorder->age_ns).text,
           gv_format_time(recorder->history_ns).text, gv_format_size(recorder->history_size).text);
    for (size_t i = 0; i < recorder->n_triggers; i++) {
        const Gv__TriggerStatus *trigger = recorder->triggers[i];
        gv_print_line("  %s has fired %s time%s", trigger->text,
                      gv_format_count(trigger->fired).text, trigger->fired == 1 ? "" : "s");
    }
    if (recorder->threads_left_out)
        gv_log(GV_LOG_WARNING, "its triggers match more threads than it can watch");
}

static void print_saves(const Gv__SnapshotReply *reply)
{
    if (reply->pending)
        printf("%u snapshot%s still to be saved.\n", reply->pending,
               reply->pending == 1 ? " is" : "s are");
    if (reply->disk_full)
        gv_print_line("The disk of %s is full, so older snapshots make room for new ones.",
                      reply->folder);
    if (!reply->last_unsaved)
        return;
    gv_print_line("%s snapshot%s could not be saved. The last time, %s.",
                  gv_format_count(reply->unsaved).text, reply->unsaved == 1 ? "" : "s",
                  reply->last_unsaved->cause);
    if (*reply->last_unsaved->cure)
        gv_print_line("  %s", reply->last_unsaved->cure);
}

static void print_list(const Gv__SnapshotReply *reply)
{
    static const struct gv_table_column columns[] = {
        {"Name", true}, {"Time", true}, {"Size"}, {"Cause", true}, {0}};
    print_recorder(reply->recorder);
    print_saves(reply);
    if (!reply->n_saved) {
        gv_print_line("There are no snapshots in %s.", reply->folder);
        return;
    }
    gv_print_heading("Snapshots");
    GV_TABLE (table, columns)
        for (size_t i = 0; i < reply->n_saved; i++) {
            const Gv__SavedSnapshot *saved = reply->saved[i];
            char when[32] = "-";
            struct tm parts;
            if (saved->realtime &&
                localtime_r(&(time_t){(time_t)(saved->realtime / GV_SECOND)}, &parts))
                strftime(when, sizeof(when), "%F %T", &parts);
            gv_table_cell(&table, "%s", saved->name);
            gv_table_cell(&table, "%s", when);
            gv_table_cell(&table, "%s", gv_format_size(saved->size).text);
            gv_table_cell(&table, "%s",
                          saved->cause ? gv_firing_describe(saved->cause).text
                                       : "it cannot be read");
        }
}

static int write_held(struct snapshot *snapshot, const Gv__SnapshotReply *held,
                      struct gv_error *error)
{
    const char *path = snapshot->path ?: held->name;
    if (!snapshot->path && (strchr(path, '/') || *path < '0' || *path > '9'))
        return gv_fail(error, "the board gave the snapshot a name that is none");
    GV_SCOPED(gv_outfile_clear) struct gv_outfile file = {.path = path};
    if (gv_outfile_open(&file, error) < 0 ||
        gv_snapshot_copy(&snapshot->link, held, file.fd, error) < 0 ||
        gv_outfile_finish(&file, error) < 0)
        return -1;
    gv_log(GV_LOG_INFO, "wrote %s to %s", gv_format_size(held->size).text, path);
    gv_binaries_note_file(&snapshot->binaries, path);
    gv_binaries_fetch(&snapshot->binaries, snapshot->link, path);
    return 0;
}

static int act(struct snapshot *snapshot, struct gv_error *error)
{
    Gv__SnapshotRequest request = GV__SNAPSHOT_REQUEST__INIT;
    request.action = snapshot->list   ? GV__SNAPSHOT_REQUEST__ACTION__LIST
                     : snapshot->stop ? GV__SNAPSHOT_REQUEST__ACTION__STOP
                                      : GV__SNAPSHOT_REQUEST__ACTION__TAKE;
    request.capture_id = snapshot->id;
    request.before_ns = snapshot->before;
    request.after_ns = snapshot->after;
    request.save = snapshot->save;
    const Gv__SnapshotReply *reply =
        snapshot->fetch ? gv_snapshot_open(snapshot->link, snapshot->fetch, &snapshot->arena, error)
                        : gv_snapshot_ask(snapshot->link, &request, &snapshot->arena, error);
    if (!reply)
        return -1;
    if (snapshot->list && snapshot->json)
        gv_json_print(gv_json_snapshots(reply));
    else if (snapshot->list)
        print_list(reply);
    if (snapshot->stop)
        gv_log(GV_LOG_INFO, "the flight recorder has stopped");
    if (snapshot->save)
        gv_log(GV_LOG_INFO, "saved %s on the board", reply->name);
    return !snapshot->list && (snapshot->path || snapshot->fetch)
               ? write_held(snapshot, reply, error)
               : 0;
}

static int check(const struct snapshot *snapshot, struct gv_error *error)
{
    bool takes = snapshot->save || snapshot->before || snapshot->after || snapshot->id;
    bool writes = takes || (snapshot->path && !snapshot->fetch);
    if (writes + snapshot->list + snapshot->stop + !!snapshot->fetch > 1) {
        gv_fail_usage(error, "this asks for two things at once");
        return gv_cure(error, "take a snapshot, or give one of --list, --fetch and --stop");
    }
    if (!snapshot->path && !snapshot->save && !snapshot->list && !snapshot->stop &&
        (!snapshot->fetch || !strcasecmp(snapshot->fetch, "now"))) {
        gv_fail_usage(error, "the output file is missing");
        return gv_cure(error, "add -o FILE, or --save to keep the snapshot on the board");
    }
    return snapshot->path ? gv_outfile_check(&(struct gv_outfile){.path = snapshot->path}, error)
                          : 0;
}

#define FIELD(name) offsetof(struct snapshot, name)

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"output", 'o', "FILE", "write here, or to -", gv_set_string, FIELD(path)},
        {"save", 0, NULL, "keep it on the board too", gv_set_flag, FIELD(save)},
        {"before", 0, "TIME", "what it holds before now (all)", gv_set_before, FIELD(before)},
        {"after", 0, "TIME", "what it holds after now (0)", gv_set_after, FIELD(after)},
        {"join", 0, "ID", "take it of this capture in flight mode", gv_set_capture_id, FIELD(id)},
        {"list", 0, NULL, "describe the recorder, and list saved snapshots", gv_set_flag,
         FIELD(list)},
        {"json", 0, NULL, "print that list as JSON", gv_set_flag, FIELD(json)},
        {"fetch", 0, "NAME", "get a saved one: by name, by number, or the last", gv_set_string,
         FIELD(fetch)},
        {"stop", 0, NULL, "end a recorder that gavial record --flight left", gv_set_flag,
         FIELD(stop)},
        {"no-fetch", 0, NULL, "do not fetch the binaries that this host lacks", gv_set_flag,
         FIELD(binaries.naming.places.no_fetch)},
        {0},
    };
    GV_SCOPED(clear) struct snapshot snapshot = {0};
    const struct gv_option_group groups[] = {
        {options, &snapshot, "Options"}, gv_naming_group(&snapshot.binaries.naming), {0}};
    int result =
        gv_command_parse(command, argv, groups, &snapshot.args, 1, 1,
                         "the TARGET (HOST[:PORT], unix:PATH, ssh://HOST or local)", error);
    if (result <= 0)
        return result;
    if (check(&snapshot, error) < 0 || gv_places_check(&snapshot.binaries.naming.places, error) < 0)
        return -1;
    snapshot.link = gv_link_new(snapshot.args.operands.items[0], (struct gv_launch){0}, -1, error);
    return snapshot.link ? act(&snapshot, error) : -1;
}

const struct gv_command gv_snapshot_command = {
    .name = "snapshot",
    .summary = "Save what a board's flight recorder holds, or fetch what it saved",
    .usage = "TARGET -o FILE | --save | --list | --fetch NAME | --stop",
    .examples = "  gavial snapshot my-board -o now.gav --before 10s\n"
                "  gavial snapshot my-board --list\n"
                "  gavial snapshot my-board --fetch last -o late.gav\n",
    .run = run,
};
