#include "daemon/names/jit.h"

#include <ctype.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"

enum {
    FIELD_JIT_LINES = 4,
    MOST_PROCESSES = 128,
};

#define POLL_TIME GV_SECOND
#define CHUNK_SIZE (256 * GV_KIB)
#define MOST_BYTES (256 * GV_MIB) /* of each process */

void gv_jit_maps_clear(struct gv_jit_maps *maps)
{
    GV_EACH (process, &maps->processes)
        gv_close(&process->folder);
    GV_RELEASE(&maps->processes);
    GV_RELEASE(&maps->newcomers);
    gv_buffer_clear(&maps->packed);
}

void gv_jit_maps_watch(struct gv_jit_maps *maps, pid_t pid)
{
    GV_EACH (known, &maps->newcomers)
        if (*known == pid)
            return;
    if (maps->newcomers.count < MOST_PROCESSES)
        GV_PUSH(&maps->newcomers, pid);
}

/* The last number on the line of /proc/PID/status that starts so. */
static long status_field(const char *status, const char *name, long otherwise)
{
    const char *line = strstr(status, name);
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return tab ? strtol(tab, NULL, 10) : otherwise;
}

/* Of a process that is gone already, we can only guess that it shared our /tmp and our user. */
static void meet(struct gv_jit_process *process)
{
    char status[4096], path[48];
    gv_file_text(status, sizeof(status), "/proc/%d/status", process->pid);
    process->inner_pid = (pid_t)status_field(status, "\nNSpid:", process->pid);
    process->owner = (uid_t)status_field(status, "\nUid:", geteuid());
    snprintf(path, sizeof(path), "/proc/%d/root/tmp", process->pid);
    process->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (process->folder < 0)
        process->folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Whatever is not "START SIZE NAME" stays on the board: the file could be any of that user's. */
static size_t keep_symbols(char *text, size_t size)
{
    size_t kept = 0;
    for (size_t at = 0, length; at < size; at += length) {
        length = (size_t)((char *)memchr(text + at, '\n', size - at) - text) - at + 1;
        char *rest = text + at + (strncmp(text + at, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
        bool good = true;
        for (int i = 0; i < 2 && good; i++) {
            rest += strspn(rest, " \t");
            good = isxdigit((unsigned char)*rest);
            rest += strspn(rest, "0123456789abcdefABCDEFxX");
            good &= *rest == ' ' || *rest == '\t';
        }
        if (good) {
            memmove(text + kept, text + at, length);
            kept += length;
        }
    }
    return kept;
}

static int open_map(struct gv_jit_process *process, struct stat *status)
{
    char name[32];
    snprintf(name, sizeof(name), "perf-%d.map", process->inner_pid);
    if (fstatat(process->folder, name, status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status->st_mode))
        return -1;
    GV_SCOPED(gv_close)
    int fd = openat(process->folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 || fstat(fd, status) < 0 || status->st_uid != process->owner)
        return -1;
    return gv_take_fd(&fd);
}

/* Returns whether there is more to read. */
static bool read_lines(struct gv_jit_maps *maps, struct gv_jit_process *process)
{
    struct stat status;
    GV_SCOPED(gv_close) int fd = open_map(process, &status);
    if (fd < 0 || process->total >= MOST_BYTES)
        return false;
    if (status.st_ino != process->inode || status.st_size < process->offset)
        process->offset = 0;
    process->inode = status.st_ino;
    GV_AUTO(free) char *text = status.st_size > process->offset ? malloc(CHUNK_SIZE + 1) : NULL;
    ssize_t size = text ? pread(fd, text, CHUNK_SIZE, process->offset) : 0;
    if (size <= 0)
        return false;
    text[size] = '\0';
    const char *last = memrchr(text, '\n', (size_t)size);
    size_t whole = last ? (size_t)(last - text) + 1 : 0;
    bool full = (size_t)size == CHUNK_SIZE;
    size_t used = whole || !full ? whole : CHUNK_SIZE;
    process->offset += (off_t)used;
    process->total += used;

    Gv__JitLines lines = GV__JIT_LINES__INIT;
    lines.pid = process->pid;
    lines.text = (ProtobufCBinaryData){keep_symbols(text, whole), (uint8_t *)text};
    if (lines.text.len)
        gv_message_append_field(&maps->packed, FIELD_JIT_LINES, &lines.base);
    return full;
}

/* Reads a chunk of each process's map in turn, so that no map can keep the others waiting. */
static void run_poll(struct gv_job *job)
{
    struct gv_jit_maps *maps = GV_CONTAINER(job, struct gv_jit_maps, errand.job);
    if (!maps->unvisited) {
        maps->unvisited = maps->processes.count;
        maps->more = false;
    }
    while (maps->unvisited && maps->packed.size < CHUNK_SIZE) {
        struct gv_jit_process *process = &maps->processes.items[--maps->unvisited];
        char path[32];
        snprintf(path, sizeof(path), "/proc/%d", process->pid);
        bool gone = access(path, F_OK) < 0;
        if (!process->inner_pid)
            meet(process);
        bool more = read_lines(maps, process);
        if (gone && !more) {
            gv_close(&process->folder);
            *process = maps->processes.items[--maps->processes.count];
        }
        maps->more |= more;
    }
    /* A pass in several jobs is followed by another, which has what was added meanwhile. */
    maps->more |= maps->unvisited > 0;
}

static void on_polled(struct gv_job *job)
{
    struct gv_jit_maps *maps = GV_CONTAINER(job, struct gv_jit_maps, errand.job);
    bool news = maps->packed.size && !maps->packed.failed;
    if (news)
        gv_journal_packed(maps->errand.owner->journal, GV_FRAME_NAMES,
                          gv_buffer_bytes(&maps->packed));
    gv_buffer_clear(&maps->packed);
    maps->errand.running = false;
    gv_jit_maps_poll(maps, maps->closing);
    if (news || maps->closing)
        gv_errand_report(&maps->errand);
}

static void admit_newcomers(struct gv_jit_maps *maps)
{
    GV_EACH (pid, &maps->newcomers) {
        bool known = false;
        GV_EACH (process, &maps->processes)
            known |= process->pid == *pid;
        if (!known && maps->processes.count < MOST_PROCESSES) {
            GV_PUSH(&maps->processes, (struct gv_jit_process){*pid, .folder = -1});
            maps->next_poll = 0;
        }
    }
    maps->newcomers.count = 0;
}

void gv_jit_maps_poll(struct gv_jit_maps *maps, bool last)
{
    maps->closing = last;
    if (maps->errand.running)
        return;
    admit_newcomers(maps);
    bool due = maps->more || (last ? !maps->closed : gv_now() >= maps->next_poll);
    if (!maps->processes.count || !due)
        return;
    maps->closed = last;
    maps->next_poll = gv_now() + POLL_TIME;
    gv_errand_start(&maps->errand, (struct gv_job){run_poll, on_polled});
}
