#include "daemon/system/procfs.h"

#include "common/clock.h"
#include "common/file.h"
#include "daemon/system/board.h"
#include "daemon/system/mapped.h"
#include "daemon/system/time_namespace.h"
#include "protocol/sample.h"
#include "protocol/side_band.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_THREADS = 20,
    STAT_START = 22,
    KERNEL_THREAD_FLAG = 0x200000,
    MAX_MESSAGES = 256,
};

struct scanner {
    struct gv_scan *scan;
    struct gv_buffer file;
    struct gv_file_ids ids;
    uint64_t tick;
    /* How far start times are ahead of the capture's clock: by the time spent in suspend, and by
     * the boottime offset of our time namespace. A negative start time wraps at 64 bits. */
    uint64_t ahead;
    struct gv_buffer packed;
    bool partial;
    bool failed;
};

static void end_message(struct scanner *scanner)
{
    if (scanner->packed.failed || !GV_PUSH(&scanner->scan->messages, scanner->packed)) {
        scanner->failed = true;
        gv_buffer_clear(&scanner->packed);
    }
    scanner->packed = (struct gv_buffer){0};
}

static bool make_room(struct scanner *scanner)
{
    if (scanner->packed.size >= GV_SIDE_BAND_FULL)
        end_message(scanner);
    bool room = scanner->scan->messages.count < MAX_MESSAGES;
    scanner->partial |= !room;
    return room;
}

/* A task that is gone or hidden is no fault of ours; running out of something is. */
static void note_failure(struct scanner *scanner, int code)
{
    scanner->partial |= code == EMFILE || code == ENFILE || code == ENOMEM || code == EFBIG;
}

/* /proc lengthens a worker's name with what it last did; tracepoints do not. */
static size_t comm_length(const char *comm, bool kernel)
{
    bool worker = kernel && !strncmp(comm, "kworker/", 8) && comm[8] != 'R';
    size_t length = worker ? strcspn(comm, "-+") : strlen(comm);
    return GV_MIN(length, GV_COMM_SIZE - 1);
}

/* Returns whether it is a user's task. */
static bool read_task(struct scanner *scanner, pid_t pid, pid_t tid)
{
    char text[1024];
    if (!gv_file_text(text, sizeof(text), "/proc/%d/task/%d/stat", pid, tid))
        note_failure(scanner, errno);
    char *comm = strchr(text, '('), *rest = strrchr(text, ')');
    if (!comm || !rest || !rest[1])
        return false;
    *rest = '\0';
    rest += 2;
    char state = *rest;
    uint64_t fields[STAT_START + 1] = {0};
    for (size_t i = STAT_STATE; i < GV_LENGTH(fields) && rest; i++)
        fields[i] = strtoull(strsep(&rest, " "), NULL, 10);
    if (state == 'X' || (state == 'Z' && fields[STAT_THREADS] <= 1) || !make_room(scanner))
        return false;

    Gv__TaskRecord task = GV__TASK_RECORD__INIT;
    int64_t start = (int64_t)(fields[STAT_START] * scanner->tick - scanner->ahead);
    task.kind = GV__TASK_RECORD__KIND__FOUND;
    task.time = gv_now();
    task.pid = pid;
    task.tid = tid;
    task.parent_pid = (int32_t)fields[STAT_PARENT];
    task.birth = start > 0 ? (uint64_t)start : 0;
    task.kernel = (fields[STAT_FLAGS] & KERNEL_THREAD_FLAG) != 0;
    task.comm = (ProtobufCBinaryData){comm_length(comm + 1, task.kernel), (uint8_t *)comm + 1};
    gv_side_band_add_task(&scanner->packed, &task);
    return !task.kernel;
}

/* A line reads "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_mapping(char *line, Gv__Mapping *mapping)
{
    char *at = line;
    mapping->start = strtoull(at, &at, 16);
    if (*at != '-')
        return false;
    mapping->length = strtoull(at + 1, &at, 16) - mapping->start;
    if (strnlen(at, 6) < 6 || at[3] != 'x')
        return false;
    mapping->offset = strtoull(at + 5, &at, 16);
    mapping->device_major = (uint32_t)strtoul(at, &at, 16);
    mapping->device_minor = (uint32_t)strtoul(at + (*at == ':'), &at, 16);
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    mapping->path = gv_binary_of(*at ? at : "//anon"); /* as perf records have it */
    return true;
}

static void read_mappings(struct scanner *scanner, pid_t pid, pid_t tid)
{
    Gv__Mapping mapping = GV__MAPPING__INIT;
    mapping.time = gv_now();
    mapping.pid = pid;
    mapping.found = true;
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/maps", pid, tid);
    int result = gv_file_read(AT_FDCWD, path, 16 * GV_MIB, &scanner->file);
    note_failure(scanner, -result);
    if (result < 0)
        return;
    for (char *rest = (char *)scanner->file.data, *line; (line = strsep(&rest, "\n"));)
        if (parse_mapping(line, &mapping) && make_room(scanner)) {
            gv_file_ids_fill(&scanner->ids, &mapping);
            gv_side_band_add_mapping(&scanner->packed, &mapping);
        }
}

static pid_t next_id(DIR *folder)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            return (pid_t)strtol(entry->d_name, NULL, 10);
    return 0;
}

static void read_process(struct scanner *scanner, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    GV_AUTO(closedir) DIR *tasks = opendir(path);
    note_failure(scanner, tasks ? 0 : errno);
    pid_t user_task = 0; /* the last, since a leader that has exited shows no mappings */
    for (pid_t tid; (tid = next_id(tasks));)
        if (read_task(scanner, pid, tid))
            user_task = tid;
    if (user_task && scanner->scan->mappings)
        read_mappings(scanner, pid, user_task);
}

bool gv_procfs_shows_our_ids(void)
{
    char link[16] = "";
    return readlink("/proc/self", link, sizeof(link) - 1) > 0 && strtol(link, NULL, 10) == getpid();
}

int gv_scan_run(struct gv_scan *scan, struct gv_error *error)
{
    Gv__Clocks clocks = gv_board_clocks();
    struct scanner scanner = {
        .scan = scan,
        .tick = GV_SECOND / (uint64_t)sysconf(_SC_CLK_TCK),
        .ahead = clocks.boottime - clocks.monotonic + (uint64_t)gv_time_namespace_own().boottime,
    };
    GV_AUTO(closedir) DIR *processes = gv_procfs_shows_our_ids() ? opendir("/proc") : NULL;
    note_failure(&scanner, processes ? 0 : errno);
    if (processes && scan->only)
        read_process(&scanner, scan->only);
    for (pid_t pid; !scan->only && (pid = next_id(processes));)
        read_process(&scanner, pid);
    gv_side_band_end_scan(&scanner.packed, clocks.monotonic, scanner.partial);
    end_message(&scanner);
    gv_buffer_clear(&scanner.file);
    gv_file_ids_clear(&scanner.ids);
    return scanner.failed ? gv_fail_memory(error) : 0;
}

void gv_scan_clear(struct gv_scan *scan)
{
    GV_EACH (message, &scan->messages)
        gv_buffer_clear(message);
    GV_RELEASE(&scan->messages);
}

int gv_scan_check(struct gv_error *error)
{
    if (!gv_procfs_shows_our_ids()) {
        gv_fail(error, "/proc is missing or belongs to another PID namespace, so tasks that began "
                       "before the capture lack their process");
        return gv_cure(error, "mount it anew: mount -t proc proc /proc");
    }
    GV_SCOPED(gv_close) int fd = open("/proc/1/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        gv_fail(error, "/proc hides other users' tasks");
        return gv_cure(error, "run gaviald as root, or with CAP_SYS_PTRACE");
    }
    return 0;
}
