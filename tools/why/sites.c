#include "tools/why/sites.h"

#include <string.h>
#include <xxhash.h>

#include "tools/symbols/blocking.h"

enum {
    ANY_DEPTH = 1000,
    USER_FRAMES = 3, /* beyond these, a stack without frame pointers is noise */
};

/* It holds if the name of one of the innermost `depth` frames contains one of the words. */
struct rule {
    enum gv_blocker blocker;
    size_t depth;
    const char *words;
};

/* The first that holds counts, so a lock comes before the work that it was taken for. */
static const struct rule kernel_rules[] = {
    {GV_BLOCKER_STOP, 3, "do_signal_stop ptrace_stop"},
    {GV_BLOCKER_FREEZE, 1, "do_freezer_trap refrigerator get_signal"},
    {GV_BLOCKER_YIELD, ANY_DEPTH, "sched_yield"},
    {GV_BLOCKER_FILE_LOCK, 3, "lock_inode_wait fcntl_setlk do_lock_file_wait sys_flock"},
    {GV_BLOCKER_USER_LOCK, 4, "futex_lock_pi"},
    {GV_BLOCKER_FUTEX, 4, "futex_wait futex_do_wait"},
    {GV_BLOCKER_KERNEL_LOCK, 1, "rwsem rwbase mutex_lock rt_mutex rtlock __down __lock_sock"},
    {GV_BLOCKER_RECLAIM, ANY_DEPTH,
     "try_to_free_pages try_to_free_mem_cgroup try_to_compact_pages reclaim_throttle "
     "handle_over_high alloc_pages_slowpath shrink_node"},
    {GV_BLOCKER_MAJOR_FAULT, ANY_DEPTH, "filemap_fault do_swap_page"},
    {GV_BLOCKER_WRITEBACK, ANY_DEPTH,
     "balance_dirty_pages wait_writeback wait_on_page_writeback wb_wait_for_completion sync_file "
     "fsync fdatasync ksys_sync log_wait_commit"},
    {GV_BLOCKER_DISK, ANY_DEPTH,
     "io_schedule wait_for_completion_io submit_bio blk_ jbd2 wait_transaction_locked"},
    {GV_BLOCKER_FULL, 3,
     "pipe_write sk_stream_wait_memory sock_alloc_send_pskb unix_wait_for_peer n_tty_write "
     "mq_timedsend"},
    {GV_BLOCKER_ROUTINE, 5,
     "vfork kernel_clone _do_fork synchronize_rcu synchronize_srcu wait_rcu_gp rcu_barrier msleep "
     "usleep_range call_usermodehelper"},
};

/* The callers that take mmap_lock themselves. */
static const char mmap_lock_users[] =
    "page_fault user_addr_fault lock_mm_and_find_vma vm_mmap_pgoff vm_munmap mprotect sys_brk "
    "mremap madvise dup_mmap dup_mm copy_process mm_populate mlock exit_mm access_remote_vm "
    "m_start";
static const char lock_functions[] =
    "rwsem rwbase rt_mutex down_read down_write mmap_read mmap_write";

static const struct rule user_rules[] = {
    {GV_BLOCKER_USER_LOCK, 1,
     "lll_lock_wait mutex_lock mutex_timedlock mutex_clocklock rwlock lock_contended "
     "read_contended write_contended runtime.lock"},
    {GV_BLOCKER_CONDITION, 1,
     "cond_wait cond_timedwait cond_clockwait sem_wait sem_timedwait sem_clockwait _join "
     "barrier_wait park Condvar notesleep notetsleep"},
};

static bool contains_one(const char *name, const char *words)
{
    size_t size = strlen(name);
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (memmem(name, size, words, length))
            return true;
    }
    return false;
}

static bool frame_has(const struct gv_stack_frame *frame, const char *words)
{
    const struct gv_function *function = frame->location->function;
    return function->known && contains_one(function->name, words);
}

static bool any_has(const struct gv_stack *stack, size_t first, size_t end, const char *words)
{
    for (size_t i = first; i < end; i++)
        if (frame_has(&stack->frames[i], words))
            return true;
    return false;
}

static enum gv_blocker kernel_blocker(const struct gv_stack *stack, size_t end)
{
    size_t call = gv_blocking_call(stack);
    for (const struct rule *rule = kernel_rules; rule < kernel_rules + GV_LENGTH(kernel_rules);
         rule++) {
        if (!any_has(stack, rule->depth == ANY_DEPTH ? 0 : call, GV_MIN(call + rule->depth, end),
                     rule->words))
            continue;
        if (rule->blocker != GV_BLOCKER_KERNEL_LOCK)
            return rule->blocker;
        size_t caller = call;
        while (caller < end && frame_has(&stack->frames[caller], lock_functions))
            caller++;
        return caller > call && any_has(stack, caller, GV_MIN(caller + 1, end), mmap_lock_users)
                   ? GV_BLOCKER_MMAP_LOCK
                   : GV_BLOCKER_KERNEL_LOCK;
    }
    return GV_BLOCKER_OTHER;
}

static enum gv_blocker futex_blocker(const struct gv_stack *stack, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        for (size_t rule = 0; rule < GV_LENGTH(user_rules); rule++)
            if (frame_has(&stack->frames[i], user_rules[rule].words))
                return user_rules[rule].blocker;
    return GV_BLOCKER_FUTEX;
}

static enum gv_library library_of(const struct gv_stack *stack, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (strstr(stack->frames[i].location->module->name, "libglib-"))
            return GV_LIBRARY_GLIB;
    const char *module = first < end ? stack->frames[first].location->module->name : "";
    if (strstr(module, "musl") || !strcmp(module, "libc.so"))
        return GV_LIBRARY_MUSL;
    return contains_one(module, "libc.so.6 libc-2. libpthread") &&
                   !frame_has(&stack->frames[first], "syscall")
               ? GV_LIBRARY_GLIBC
               : GV_LIBRARY_UNKNOWN;
}

struct gv_site gv_site_of(const struct gv_stack *stack)
{
    struct gv_site site = {0};
    size_t user = 0;
    for (; user < stack->depth && stack->frames[user].location->module->kind == GV_MODULE_KERNEL;
         user++) {
        const struct gv_function *function = stack->frames[user].location->function;
        site.place = XXH3_64bits_withSeed(&function->id, sizeof(function->id), site.place);
    }
    size_t end = GV_MIN(user + USER_FRAMES, stack->depth);
    if (user && user < end)
        site.place =
            XXH3_64bits_withSeed(&stack->frames[user].address, sizeof(uint64_t), site.place);
    enum gv_blocker blocker = kernel_blocker(stack, user);
    site.blocker = blocker == GV_BLOCKER_FUTEX ? futex_blocker(stack, user, end) : blocker;
    site.library = library_of(stack, user, end);
    return site;
}
