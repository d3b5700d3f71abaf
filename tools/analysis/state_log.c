#include "tools/analysis/state_log.h"

#include "common/file.h"
#include "common/memory.h"

enum {
    MOST_IN_MEMORY = 1 << 18,
    PAGE_ENTRIES = 256,
    PAGES = 512,
};

/* A part of the file that was read back. */
struct gv_state_page {
    uint64_t number; /* plus one, or 0 */
    struct gv_state_entry entries[PAGE_ENTRIES];
};

void gv_state_log_clear(struct gv_state_log *log)
{
    GV_RELEASE(&log->threads);
    GV_RELEASE(&log->newest);
    if (log->spilled)
        close(log->file);
    free(log->pages);
    *log = (struct gv_state_log){0};
}

static int fail_file(int code, struct gv_error *error)
{
    gv_fail_errno(error, code, "cannot keep the threads' states in %s", gv_temporary_folder());
    return gv_cure(error, "set TMPDIR to a folder with more room");
}

static int spill(struct gv_state_log *log, struct gv_error *error)
{
    if (!log->spilled && (log->file = gv_file_temporary(error)) < 0)
        return -1;
    size_t count = log->newest.count;
    log->spilled += count;
    log->newest.count = 0;
    int result = gv_file_write(log->file, log->newest.items, count * sizeof(*log->newest.items));
    return result < 0 ? fail_file(-result, error) : 0;
}

int gv_state_log_add(struct gv_state_log *log, const struct gv_interval *interval,
                     struct gv_error *error)
{
    GV_EXTEND(&log->threads, (size_t)interval->task->index + 1);
    struct gv_logged_thread *thread = &log->threads.items[interval->task->index];
    if (!thread->to || thread->entry.state != interval->state || thread->entry.waker) {
        if (thread->to)
            GV_PUSH(&log->newest, thread->entry);
        thread->entry = (struct gv_state_entry){
            .from = interval->from,
            .previous = thread->to ? log->spilled + log->newest.count : 0,
            .state = interval->state,
        };
    }
    thread->to = interval->to;
    return log->newest.count == MOST_IN_MEMORY ? spill(log, error) : 0;
}

void gv_state_log_wake(struct gv_state_log *log, const struct gv_task *task, uint64_t time,
                       const struct gv_task *waker)
{
    if (task->index < log->threads.count && log->threads.items[task->index].to == time)
        log->threads.items[task->index].entry.waker = waker->index + 1;
}

static int read_entry(struct gv_state_log *log, uint64_t place, struct gv_state_entry *entry,
                      struct gv_error *error)
{
    if (place >= log->spilled) {
        *entry = log->newest.items[place - log->spilled];
        return 0;
    }
    log->pages = log->pages ?: gv_zalloc(PAGES, sizeof(*log->pages));
    uint64_t number = place / PAGE_ENTRIES;
    struct gv_state_page *page = &log->pages[number % PAGES];
    if (page->number != number + 1) {
        size_t size = sizeof(page->entries);
        ssize_t got = pread(log->file, page->entries, size, (off_t)(number * size));
        if (got != (ssize_t)size)
            return fail_file(got < 0 ? errno : EIO, error);
        page->number = number + 1;
    }
    *entry = page->entries[place % PAGE_ENTRIES];
    return 0;
}

int gv_state_log_before(struct gv_state_log *log, const struct gv_task *task, uint64_t time,
                        const struct gv_logged_thread **found, struct gv_error *error)
{
    if (task->index >= log->threads.count || !log->threads.items[task->index].to)
        return 0;
    struct gv_logged_thread *thread = &log->threads.items[task->index];
    while (thread->entry.from >= time && thread->entry.previous) {
        thread->to = thread->entry.from;
        if (read_entry(log, thread->entry.previous - 1, &thread->entry, error) < 0)
            return -1;
    }
    *found = thread;
    return thread->entry.from < time;
}
