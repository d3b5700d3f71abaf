#include "daemon/names/details.h"

#include "common/clock.h"
#include "common/file.h"

enum {
    MOST_WAITING = 32768,
    LONGEST_TEXT = 4096,
};

void gv_detail_reader_clear(struct gv_detail_reader *details)
{
    gv_tids_clear(&details->waiting);
    gv_tids_clear(&details->working);
    gv_buffer_clear(&details->packed);
}

/*
 * Finds the path in a hierarchy's line of /proc/PID/cgroup. It is empty for the root, which is also
 * what version 1 shows of any process that is exiting.
 */
static ProtobufCBinaryData find_cgroup(char *text, const char *hierarchy)
{
    char *path = strstr(text, hierarchy);
    if (!path)
        return (ProtobufCBinaryData){0};
    path = strchr(path, '/');
    size_t length = strcspn(path, "\n");
    return (ProtobufCBinaryData){length > 1 ? length : 0, (uint8_t *)path};
}

static void read_process(struct gv_buffer *packed, pid_t pid, bool with_arguments)
{
    char cgroups[LONGEST_TEXT], arguments[LONGEST_TEXT];
    Gv__TaskRecord record = GV__TASK_RECORD__INIT;
    record.kind = GV__TASK_RECORD__KIND__DETAILS;
    record.time = gv_now();
    record.pid = pid;
    if (with_arguments) {
        snprintf(arguments, sizeof(arguments), "/proc/%d/cmdline", pid);
        GV_SCOPED(gv_close) int fd = open(arguments, O_RDONLY | O_CLOEXEC);
        ssize_t size = fd >= 0 ? read(fd, arguments, sizeof(arguments)) : 0;
        record.arguments = (ProtobufCBinaryData){(size_t)GV_MAX(size, 0), (uint8_t *)arguments};
    }
    gv_file_text(cgroups, sizeof(cgroups), "/proc/%d/cgroup", pid);
    record.cgroup = find_cgroup(cgroups, "::/");
    if (!record.cgroup.len)
        record.cgroup = find_cgroup(cgroups, ":name=systemd:/");
    if (record.cgroup.len || record.arguments.len)
        gv_side_band_add_task(packed, &record);
}

/* The newest come first, since they are the likeliest to be alive. */
static void run_read(struct gv_job *job)
{
    struct gv_detail_reader *details = GV_CONTAINER(job, struct gv_detail_reader, errand.job);
    GV_SCOPED(gv_tids_clear) struct gv_tids members = {0};
    bool everyone = details->arguments && !gv_scope_narrows(details->arguments);
    if (details->arguments && !everyone)
        details->packed.failed |= !gv_scope_processes(details->arguments, &members);
    while (details->working.list.count && details->packed.size < GV_SIDE_BAND_FULL) {
        pid_t pid = details->working.list.items[--details->working.list.count];
        read_process(&details->packed, pid, everyone || gv_tids_has(&members, pid));
    }
}

static void on_read(struct gv_job *job);

static void start(struct gv_detail_reader *details)
{
    if (details->errand.running)
        return;
    if (!details->working.list.count) {
        struct gv_tids empty = details->working;
        details->working = details->waiting;
        details->waiting = empty;
    }
    if (details->working.list.count)
        gv_errand_start(&details->errand, (struct gv_job){run_read, on_read});
}

static void on_read(struct gv_job *job)
{
    struct gv_detail_reader *details = GV_CONTAINER(job, struct gv_detail_reader, errand.job);
    if (details->packed.size || details->packed.failed)
        gv_journal_buffer(details->errand.owner->journal, GV_FRAME_SIDE_BAND, &details->packed);
    details->errand.running = false;
    start(details);
    gv_errand_deliver(&details->errand);
}

void gv_detail_reader_add(struct gv_detail_reader *details, pid_t pid)
{
    struct gv_tids *waiting = &details->waiting;
    bool repeats = waiting->list.count && GV_LAST(&waiting->list) == pid;
    if (details->errand.owner && pid > 0 && !repeats && waiting->list.count < MOST_WAITING &&
        GV_PUSH(&waiting->list, pid))
        start(details);
}
