#include "daemon/system/board.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/free_memory.h"
#include "daemon/system/time_namespace.h"
#include "daemon/system/topology.h"
#include "protocol/message.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

Gv__Clocks gv_board_clocks(void)
{
    Gv__Clocks clocks = GV__CLOCKS__INIT;
    /* Being preempted between the readings would look like a suspend. */
    for (int attempt = 0; attempt < 8; attempt++) {
        clocks.monotonic = gv_now();
        clocks.boottime =
            gv_clock_read(CLOCK_BOOTTIME) - (uint64_t)gv_time_namespace_own().boottime;
        clocks.realtime = gv_clock_read(CLOCK_REALTIME);
        if (gv_now() - clocks.monotonic < 200 * GV_MICROSECOND)
            break;
    }
    return clocks;
}

bool gv_board_in_pid_namespace(void)
{
    const ino_t outermost = 0xeffffffc;
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != outermost;
}

bool gv_board_has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[capability / 32].effective >> capability % 32 & 1;
}

static bool read_pmus(Gv__Summary *summary, struct gv_arena *arena)
{
    GV_AUTO(closedir) DIR *folder = opendir(PMU_FOLDER);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int64_t type = gv_file_number(-1, PMU_FOLDER "/%s/type", entry->d_name);
        if (type < 0)
            continue;
        char cpus[4096];
        if (!gv_file_text(cpus, sizeof(cpus), PMU_FOLDER "/%s/cpus", entry->d_name))
            gv_file_text(cpus, sizeof(cpus), PMU_FOLDER "/%s/cpumask", entry->d_name);
        Gv__Pmu *pmu = GV_MESSAGE_ADD(summary, pmus, &gv__pmu__descriptor, arena);
        if (!pmu || !gv_message_set_text(&pmu->name, entry->d_name, arena) ||
            !gv_message_set_text(&pmu->cpus, cpus, arena))
            return false;
        pmu->type = (uint32_t)type;
    }
    return true;
}

int gv_board_describe(Gv__Summary *summary, struct gv_arena *arena, struct gv_error *error)
{
    struct utsname system = {0};
    char board[256], boot_id[64];
    uname(&system);
    if (!gv_file_text(board, sizeof(board), "/sys/firmware/devicetree/base/model"))
        gv_file_text(board, sizeof(board), "/sys/class/dmi/id/product_name");
    gv_file_text(boot_id, sizeof(boot_id), "/proc/sys/kernel/random/boot_id");

    summary->page_size = (uint32_t)sysconf(_SC_PAGESIZE);
    summary->memory = gv_memory_line("/proc/meminfo", "MemTotal");
    summary->daemon_version = GV_VERSION;
    summary->daemon_pid = getpid();
    summary->daemon_word_size = sizeof(long);
    summary->pid_namespace = gv_board_in_pid_namespace();
    if (!gv_message_set_text(&summary->hostname, system.nodename, arena) ||
        !gv_message_set_text(&summary->kernel, system.release, arena) ||
        !gv_message_set_text(&summary->machine, system.machine, arena) ||
        !gv_message_set_text(&summary->board, board, arena) ||
        !gv_message_set_text(&summary->boot_id, boot_id, arena) || !read_pmus(summary, arena))
        return gv_fail_memory(error);
    return gv_topology_read(summary, arena, error);
}
