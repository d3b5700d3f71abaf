#include "daemon/names/scoped_mappings.h"

#include "common/clock.h"
#include "daemon/names/names.h"
#include "daemon/system/procfs.h"

enum {
    MOST_PIDS = 1 << 22, /* the kernel's PID_MAX_LIMIT */
    /* A process past this waits for its next sample. */
    MOST_WAITING = 1024,
};

static void sightings_clear(struct gv_sightings *sightings)
{
    GV_RELEASE(&sightings->list);
    gv_map_clear(&sightings->pids);
    *sightings = (struct gv_sightings){0};
}

static void clear_work(struct gv_scoped_mappings *scoped)
{
    sightings_clear(&scoped->working);
    GV_EACH (message, &scoped->messages)
        gv_buffer_clear(message);
    GV_RELEASE(&scoped->messages);
}

void gv_scoped_mappings_clear(struct gv_scoped_mappings *scoped)
{
    GV_RELEASE(&scoped->known);
    sightings_clear(&scoped->waiting);
    clear_work(scoped);
}

static void set_known(struct gv_scoped_mappings *scoped, pid_t pid, bool known)
{
    size_t byte = (uint32_t)pid / 8;
    if (known != gv_scoped_mappings_knows(scoped, pid) && (uint32_t)pid < MOST_PIDS &&
        GV_EXTEND(&scoped->known, byte + 1))
        scoped->known.items[byte] ^= (uint8_t)(1 << (uint32_t)pid % 8);
}

void gv_scoped_mappings_restart(struct gv_scoped_mappings *scoped)
{
    GV_RELEASE(&scoped->known);
    scoped->waiting.all = true;
    scoped->waiting.since = scoped->waiting.since ?: scoped->errand.owner->journal->round_time;
    gv_scoped_mappings_flush(scoped);
}

void gv_scoped_mappings_sampled(struct gv_scoped_mappings *scoped, pid_t pid, uint64_t time)
{
    struct gv_sightings *waiting = &scoped->waiting;
    if (pid <= 0 || gv_scoped_mappings_knows(scoped, pid) || waiting->list.count >= MOST_WAITING ||
        gv_map_get(&waiting->pids, (uint32_t)pid))
        return;
    if (gv_map_put(&waiting->pids, (uint32_t)pid, scoped) &&
        GV_PUSH(&waiting->list, (struct gv_sighting){.pid = pid, .time = time}))
        waiting->since = GV_MIN(waiting->since ?: time, time);
}

void gv_scoped_mappings_task(struct gv_scoped_mappings *scoped, const Gv__TaskRecord *task)
{
    if (scoped->scope && task->kind == GV__TASK_RECORD__KIND__FORK && task->pid != task->parent_pid)
        set_known(scoped, task->pid, gv_scoped_mappings_knows(scoped, task->parent_pid));
}

void gv_scoped_mappings_forget(struct gv_scoped_mappings *scoped, pid_t pid)
{
    set_known(scoped, pid, false);
}

static bool is_newer_process(const Gv__SideBand *message, struct gv_sighting sighting)
{
    for (size_t i = 0; i < message->n_tasks; i++)
        if (message->tasks[i]->tid == sighting.pid && message->tasks[i]->birth > sighting.time)
            return true;
    return false;
}

/* Adds a process's threads and mappings, unless its id has gone to another since the sighting.
 * Returns false when out of memory. */
static bool read_process(struct gv_scoped_mappings *scoped, struct gv_sighting sighting)
{
    GV_SCOPED(gv_scan_clear) struct gv_scan scan = {.only = sighting.pid, .mappings = true};
    if (gv_scan_run(&scan, &(struct gv_error){0}) < 0)
        return false;
    bool reused = false;
    GV_EACH (bytes, &scan.messages) {
        Gv__SideBand *message = gv__side_band__unpack(NULL, bytes->size, bytes->data);
        if (!message)
            return false;
        reused |= is_newer_process(message, sighting);
        /* With a scan's time, readers would take every task that it does not list to be gone. */
        message->scan_time = 0;
        bytes->size = 0;
        gv_message_append(bytes, &message->base);
        gv__side_band__free_unpacked(message, NULL);
        if (reused)
            return true;
        if (bytes->failed || !GV_PUSH(&scoped->messages, *bytes))
            return false;
        *bytes = (struct gv_buffer){0};
    }
    return true;
}

static void run_read(struct gv_job *job)
{
    struct gv_scoped_mappings *scoped = GV_CONTAINER(job, struct gv_scoped_mappings, errand.job);
    struct gv_sightings *working = &scoped->working;
    GV_SCOPED(gv_tids_clear) struct gv_tids members = {0};
    bool can_leave = scoped->scope->cgroup >= 0;
    uint64_t time = gv_now();
    if (working->all || can_leave)
        scoped->failed |= !gv_scope_processes(scoped->scope, &members);
    /* Leave out those that have left the cgroup, and those that `all` is about to add. */
    size_t kept = 0;
    GV_EACH (sighting, &working->list) {
        bool member = gv_tids_has(&members, sighting->pid);
        if (member ? !working->all : !can_leave)
            working->list.items[kept++] = *sighting;
    }
    working->list.count = kept;
    for (size_t i = 0; working->all && i < members.list.count; i++)
        scoped->failed |= !GV_PUSH(
            &working->list, (struct gv_sighting){.pid = members.list.items[i], .time = time});
    GV_EACH (sighting, &working->list)
        scoped->failed |= !read_process(scoped, *sighting);
}

static void on_read(struct gv_job *job)
{
    struct gv_scoped_mappings *scoped = GV_CONTAINER(job, struct gv_scoped_mappings, errand.job);
    struct gv_journal *journal = scoped->errand.owner->journal;
    struct gv_error error;
    if (scoped->failed && gv_fail_memory(&error) < 0)
        gv_journal_fail(journal, &error);
    GV_EACH (message, &scoped->messages) {
        if (message->size)
            gv_journal_packed(journal, GV_FRAME_SIDE_BAND, gv_buffer_bytes(message));
        gv_names_scanned(GV_CONTAINER(scoped, struct gv_names, scoped), gv_buffer_bytes(message));
    }
    GV_EACH (sighting, &scoped->working.list)
        set_known(scoped, sighting->pid, true);
    clear_work(scoped);
    scoped->errand.running = false;
    gv_scoped_mappings_flush(scoped);
    gv_errand_deliver(&scoped->errand);
}

void gv_scoped_mappings_flush(struct gv_scoped_mappings *scoped)
{
    struct gv_sightings *waiting = &scoped->waiting;
    if (scoped->errand.running)
        return;
    /* A child's fork may have come from another CPU's ring since its sample did. */
    size_t kept = 0;
    GV_EACH (sighting, &waiting->list)
        if (!gv_scoped_mappings_knows(scoped, sighting->pid))
            waiting->list.items[kept++] = *sighting;
    waiting->list.count = kept;
    if (!kept && !waiting->all) {
        sightings_clear(waiting);
        return;
    }
    scoped->working = *waiting;
    *waiting = (struct gv_sightings){0};
    gv_errand_start(&scoped->errand, (struct gv_job){.run = run_read, .done = on_read});
}
