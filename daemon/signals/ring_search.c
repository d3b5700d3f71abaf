#include "daemon/signals/ring_search.h"

#include "common/clock.h"
#include "common/file.h"
#include "protocol/gavial_mark.h"

#define INTERVAL (5 * GV_SECOND)

enum {
    /* Anyone can take locks, and must not keep the loop busy with them. */
    MAX_FOUND = 1024,
};

/* A process, and the descriptor that it says is its ring. */
struct lock {
    pid_t pid;
    int fd;
};

struct gv_ring_search {
    struct gv_door_owner owner;
    struct gv_workers *workers;
    uint64_t due;
    struct gv_job job;
    bool busy;      /* a worker has `found` */
    bool abandoned; /* while it was busy */
    GV_VECTOR(struct lock) found;
};

static bool next_lock(FILE *locks, struct lock *lock)
{
    for (char line[256]; fgets(line, sizeof(line), locks);) {
        long long byte;
        if (sscanf(line, "%*d: POSIX ADVISORY READ %d %*s %lld", &lock->pid, &byte) == 2 &&
            byte >= GAVIAL_MARK_LOCK && byte <= INT32_MAX) {
            lock->fd = (int)(byte - GAVIAL_MARK_LOCK);
            return true;
        }
    }
    return false;
}

/* Opens a process's descriptor, if it is a ring of our channel. Returns it, or -errno. */
static int open_ring(struct lock lock)
{
    char path[64], name[64], wanted[96], found[96] = "";
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", lock.pid, lock.fd);
    /* Opening some files has effects, so it is pinned first, and then looked at. */
    GV_SCOPED(gv_close) int pinned = open(path, O_PATH | O_CLOEXEC);
    if (pinned < 0)
        return -errno;
    gavial_mark_name(name);
    snprintf(wanted, sizeof(wanted), "/memfd:%s (deleted)", name);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", pinned);
    if (readlink(path, found, sizeof(found) - 1) < 0 || strcmp(found, wanted) != 0)
        return -ENOENT;
    int ring = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    return ring < 0 ? -errno : ring;
}

void gv_ring_search_all(struct gv_door_owner owner, struct gv_error *note)
{
    GV_AUTO(fclose) FILE *locks = fopen("/proc/locks", "re");
    if (!locks) {
        gv_fail_errno(note, errno,
                      "programs that made their first marker before the capture are not heard: "
                      "cannot read /proc/locks");
        gv_cure(note, "build the kernel with CONFIG_FILE_LOCKING");
        return;
    }
    for (struct lock lock; next_lock(locks, &lock);) {
        GV_SCOPED(gv_close) int ring = open_ring(lock);
        if (ring >= 0) {
            owner.offer(owner.context, ring, lock.pid, false);
        } else if (ring != -ENOENT && ring != -ESRCH) {
            gv_fail_errno(note, -ring, "the markers of process %d are not heard", lock.pid);
            gv_cure(note, "run gaviald as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
        }
    }
}

static void find_elsewhere(struct gv_job *job)
{
    struct gv_ring_search *search = GV_CONTAINER(job, struct gv_ring_search, job);
    struct stat own, theirs;
    /* A kernel without network namespaces has no such link. */
    if (stat("/proc/self/ns/net", &own) < 0)
        return;
    GV_AUTO(fclose) FILE *locks = fopen("/proc/locks", "re");
    for (struct lock lock; locks && search->found.count < MAX_FOUND && next_lock(locks, &lock);) {
        char path[64];
        snprintf(path, sizeof(path), "/proc/%d/ns/net", lock.pid);
        if (stat(path, &theirs) == 0 && theirs.st_ino != own.st_ino &&
            !GV_PUSH(&search->found, lock))
            return;
    }
}

static void on_found(struct gv_job *job)
{
    struct gv_ring_search *search = GV_CONTAINER(job, struct gv_ring_search, job);
    for (size_t i = 0; !search->abandoned && i < search->found.count; i++) {
        struct lock lock = search->found.items[i];
        GV_SCOPED(gv_close) int ring = open_ring(lock);
        if (ring >= 0)
            search->owner.offer(search->owner.context, ring, lock.pid, false);
    }
    GV_RELEASE(&search->found);
    search->busy = false;
    if (search->abandoned)
        free(search);
}

struct gv_ring_search *gv_ring_search_new(struct gv_door_owner owner, struct gv_workers *workers)
{
    struct gv_ring_search *search = malloc(sizeof(*search));
    if (search)
        *search =
            (struct gv_ring_search){.owner = owner, .workers = workers, .due = gv_now() + INTERVAL};
    return search;
}

void gv_ring_search_poll(struct gv_ring_search *search)
{
    uint64_t now = gv_now();
    if (search->busy || now < search->due)
        return;
    search->due = now + INTERVAL;
    search->busy = true;
    search->job = (struct gv_job){.run = find_elsewhere, .done = on_found};
    gv_workers_submit(search->workers, &search->job);
}

void gv_ring_search_free(struct gv_ring_search *search)
{
    if (search && search->busy)
        search->abandoned = true;
    else
        free(search);
}
