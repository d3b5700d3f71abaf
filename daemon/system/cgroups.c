#include "daemon/system/cgroups.h"

#include <limits.h>

#include "common/cgroup_tree.h"
#include "common/clock.h"
#include "common/file.h"
#include "protocol/signals.h"

enum {
    MOST_QUOTAS = 256,
    MOST_FOLDERS = 4096,
    MOST_THREADS = 4096,
};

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
