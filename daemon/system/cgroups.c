#include "daemon/system/cgroups.h"

#include <limits.h>
#include <mntent.h>

#include "common/clock.h"
#include "common/file.h"
#include "protocol/signals.h"

enum {
    MOST_QUOTAS = 256,
    MOST_FOLDERS = 4096,
    MOST_THREADS = 4096,
};

/* A version 1 tree that has the controller takes it from the unified one. */
int gv_cgroup_tree(const char *controller, char *top, size_t size)
{
    GV_AUTO(fclose) FILE *mounts = fopen("/proc/self/mounts", "re");
    struct mntent entry;
    char strings[4096];
    *top = '\0';
    while (mounts && getmntent_r(mounts, &entry, strings, sizeof(strings))) {
        bool own = !strcmp(entry.mnt_type, "cgroup") && hasmntopt(&entry, controller);
        if (own || (!*top && !strcmp(entry.mnt_type, "cgroup2")))
            snprintf(top, size, "%s", entry.mnt_dir);
        if (own)
            return 1;
    }
    return *top ? 2 : 0;
}

/* A line of /proc/self/cgroup reads "ID:CONTROLLERS:PATH", with no controllers in version 2. */
static void find_own(const char *controller, int version, char *path, size_t size)
{
    char text[4096];
    gv_file_text(text, sizeof(text), "/proc/self/cgroup");
    *path = '\0';
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        for (const char *name; line && (name = strsep(&controllers, ","));)
            if (!strcmp(name, version == 1 ? controller : ""))
                snprintf(path, size, "%s", line);
    }
}

static uint64_t stat_line(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static uint64_t memory_left(const char *top, const char *path, int version)
{
    /* Past memory.high the kernel kills nobody, but it stalls the whole cgroup. */
    static const char *const limits[] = {"memory.limit_in_bytes", "memory.max", "memory.high"};
    uint64_t limit = UINT64_MAX;
    char text[4096];
    for (size_t i = 0; i < GV_LENGTH(limits); i++) {
        char *end;
        gv_file_text(text, sizeof(text), "%s%s/%s", top, path, limits[i]);
        uint64_t value = strtoull(text, &end, 10);
        limit = end == text ? limit : GV_MIN(limit, value);
    }
    if (limit == UINT64_MAX)
        return limit;
    uint64_t used = (uint64_t)gv_file_number(
        0, "%s%s/%s", top, path, version == 1 ? "memory.usage_in_bytes" : "memory.current");
    gv_file_text(text, sizeof(text), "%s%s/memory.stat", top, path);
    uint64_t cache = stat_line(text, version == 1 ? "\ntotal_inactive_file " : "\ninactive_file ") +
                     stat_line(text, version == 1 ? "\ntotal_active_file " : "\nactive_file ");
    used -= GV_MIN(used, cache);
    return limit - GV_MIN(limit, used);
}

uint64_t gv_cgroup_memory_left(void)
{
    char top[256], path[PATH_MAX];
    int version = gv_cgroup_tree("memory", top, sizeof(top));
    if (!version)
        return UINT64_MAX;
    find_own("memory", version, path, sizeof(path));
    for (uint64_t least = UINT64_MAX;;) {
        uint64_t left = memory_left(top, path, version);
        least = GV_MIN(least, left);
        char *slash = strrchr(path, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

void gv_quotas_clear(struct gv_quotas *quotas)
{
    GV_EACH (quota, &quotas->list)
        free(quota->path);
    GV_RELEASE(&quotas->list);
}

/* Visits a cgroup and those below it, as far as `visit` says to go on. */
static void walk(const struct gv_quotas *quotas, const char *start,
                 bool (*visit)(void *context, const char *path), void *context)
{
    GV_VECTOR(char *) paths = {0};
    char *path = strdup(start);
    if (!GV_PUSH(&paths, path))
        free(path);
    for (size_t i = 0; i < paths.count; i++) {
        GV_AUTO(free) char *parent = paths.items[i];
        char whole[PATH_MAX];
        if (!parent || !visit(context, parent))
            continue;
        snprintf(whole, sizeof(whole), "%s%s", quotas->top, parent);
        GV_AUTO(closedir) DIR *folder = opendir(whole);
        for (const struct dirent *entry; folder && (entry = readdir(folder));)
            if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
                strcmp(entry->d_name, "..") != 0 && paths.count < MOST_FOLDERS &&
                asprintf(&path, "%s/%s", parent, entry->d_name) > 0 && !GV_PUSH(&paths, path))
                free(path);
    }
    GV_RELEASE(&paths);
}

static bool read_throttled(const struct gv_quotas *quotas, const char *path, uint64_t *ns)
{
    char text[1024];
    const char *key = quotas->version == 1 ? "\nthrottled_time " : "\nthrottled_usec ";
    gv_file_text(text, sizeof(text), "%s%s/cpu.stat", quotas->top, path);
    const char *line = strstr(text, key);
    if (line)
        *ns = strtoull(line + strlen(key), NULL, 10) * (quotas->version == 1 ? 1 : GV_MICROSECOND);
    return line;
}

struct listing {
    struct gv_quotas *fresh;
    const struct gv_quotas *old;
};

static bool list_one(void *context, const char *path)
{
    const struct listing *listing = context;
    struct gv_quotas *quotas = listing->fresh;
    char text[64], *end;
    /* Below a cgroup without the controller, none has it. */
    if (!gv_file_text(text, sizeof(text), "%s%s/%s", quotas->top, path,
                      quotas->version == 1 ? "cpu.cfs_quota_us" : "cpu.max"))
        return !*path;
    long long limit = strtoll(text, &end, 10);
    if (limit <= 0 || quotas->list.count == MOST_QUOTAS)
        return true;
    int64_t period = quotas->version == 1
                         ? gv_file_number(0, "%s%s/cpu.cfs_period_us", quotas->top, path)
                         : strtoll(end, NULL, 10);
    struct gv_quota quota = {strdup(path), (uint32_t)GV_MIN(limit, UINT32_MAX), (uint32_t)period,
                             .read_at = listing->old->listed_at};
    if (!quota.read_at) {
        quota.read_at = gv_now();
        read_throttled(quotas, path, &quota.throttled_ns);
    }
    GV_EACH (old, &listing->old->list) {
        if (strcmp(old->path, path) != 0)
            continue;
        quota.throttled_ns = old->throttled_ns;
        quota.read_at = old->read_at;
    }
    if (!quota.path || !GV_PUSH(&quotas->list, quota))
        free(quota.path);
    return true;
}

void gv_quotas_list(struct gv_quotas *quotas)
{
    GV_SCOPED(gv_quotas_clear) struct gv_quotas old = *quotas;
    *quotas = (struct gv_quotas){.listed_at = gv_now()};
    quotas->version = gv_cgroup_tree("cpu", quotas->top, sizeof(quotas->top));
    if (quotas->version)
        walk(quotas, "", list_one, &(struct listing){quotas, &old});
}

struct members {
    const struct gv_quotas *quotas;
    struct gv_buffer *out;
    uint32_t count;
};

static bool add_members(void *context, const char *path)
{
    struct members *members = context;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    char whole[PATH_MAX];
    snprintf(whole, sizeof(whole), "%s%s/%s", members->quotas->top, path,
             members->quotas->version == 1 ? "tasks" : "cgroup.threads");
    if (gv_file_read(AT_FDCWD, whole, GV_MIB, &text) < 0)
        return true;
    for (char *at = (char *)text.data, *end; members->count < MOST_THREADS; at = end) {
        int32_t tid = (int32_t)strtol(at, &end, 10);
        if (end == at)
            break;
        gv_buffer_append(members->out, &tid, sizeof(tid));
        members->count++;
    }
    return members->count < MOST_THREADS;
}

bool gv_quotas_poll(const struct gv_quotas *quotas, struct gv_quota *quota, struct gv_buffer *out)
{
    uint64_t now = gv_now(), total;
    if (!read_throttled(quotas, quota->path, &total))
        return false;
    /* Less than before means a new cgroup of the old name. */
    struct gv_throttle_record record = {
        quota->read_at, total - (total < quota->throttled_ns ? 0 : quota->throttled_ns),
        quota->quota_us, quota->period_us};
    quota->read_at = now;
    quota->throttled_ns = total;
    if (!record.throttled_ns)
        return false;
    size_t start = out->size;
    struct members members = {quotas, out};
    gv_buffer_append(out, &record, sizeof(record));
    walk(quotas, quota->path, add_members, &members);
    const char *name = *quota->path ? quota->path : "/";
    record.thread_count = members.count;
    record.path_size = (uint32_t)strnlen(name, PATH_MAX);
    gv_buffer_append(out, name, record.path_size);
    if (!out->failed)
        memcpy(out->data + start, &record, sizeof(record));
    return !out->failed;
}
