#include "daemon/system/topology.h"

#include <errno.h>

#include "common/file.h"
#include "common/text.h"
#include "common/units.h"
#include "protocol/message.h"

#define CPU_FOLDER GV_SYSFS_CPU "/cpu%u/"
#define CACHE_FOLDER CPU_FOLDER "cache/index%u/"

int gv_topology_cpus(const char *which, struct gv_cpuset *set, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer list = {0};
    char path[64];
    snprintf(path, sizeof(path), GV_SYSFS_CPU "/%s", which);
    int result = gv_file_read(AT_FDCWD, path, GV_MIB, &list);
    if (result == 0)
        return gv_cpuset_parse(set, (const char *)list.data, error);
    gv_fail_errno(error, -result, "cannot read %s", path);
    return result == -ENOENT ? gv_cure(error, "mount sysfs: mount -t sysfs sysfs /sys") : -1;
}

/* ARM cores are known by their MIDR's implementer and part. */
static const char *arm_core(unsigned long implementer, unsigned long part)
{
    static const struct {
        uint16_t part;
        const char *name;
    } cores[] = {
        {0xb76, "ARM1176"},      {0xc05, "Cortex-A5"},   {0xc07, "Cortex-A7"},
        {0xc08, "Cortex-A8"},    {0xc09, "Cortex-A9"},   {0xc0d, "Cortex-A12"},
        {0xc0e, "Cortex-A17"},   {0xc0f, "Cortex-A15"},  {0xd01, "Cortex-A32"},
        {0xd03, "Cortex-A53"},   {0xd04, "Cortex-A35"},  {0xd05, "Cortex-A55"},
        {0xd07, "Cortex-A57"},   {0xd08, "Cortex-A72"},  {0xd09, "Cortex-A73"},
        {0xd0a, "Cortex-A75"},   {0xd0b, "Cortex-A76"},  {0xd0c, "Neoverse-N1"},
        {0xd0d, "Cortex-A77"},   {0xd40, "Neoverse-V1"}, {0xd41, "Cortex-A78"},
        {0xd42, "Cortex-A78AE"}, {0xd44, "Cortex-X1"},   {0xd46, "Cortex-A510"},
        {0xd47, "Cortex-A710"},  {0xd48, "Cortex-X2"},   {0xd49, "Neoverse-N2"},
        {0xd4d, "Cortex-A715"},  {0xd4e, "Cortex-X3"},   {0xd4f, "Neoverse-V2"},
        {0xd80, "Cortex-A520"},  {0xd81, "Cortex-A720"},
    };
    for (size_t i = 0; implementer == 0x41 && i < GV_LENGTH(cores); i++)
        if (cores[i].part == part)
            return cores[i].name;
    return NULL;
}

static Gv__Cpu *find_cpu(const Gv__Summary *summary, unsigned long number)
{
    for (size_t i = 0; i < summary->n_cpus; i++)
        if (summary->cpus[i]->cpu == number)
            return summary->cpus[i];
    return NULL;
}

static bool read_models(Gv__Summary *summary, struct gv_arena *arena)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer content = {0};
    if (gv_file_read(AT_FDCWD, "/proc/cpuinfo", 64 * GV_MIB, &content) < 0)
        return true;
    Gv__Cpu *cpu = NULL;
    unsigned long implementer = 0;
    for (char *rest = (char *)content.data, *value; (value = strsep(&rest, "\n"));) {
        const char *key = gv_text_trim(strsep(&value, ":")), *model = NULL;
        char numbers[64];
        if (!value)
            continue;
        if (!strcmp(key, "processor")) {
            cpu = find_cpu(summary, strtoul(value, NULL, 10));
        } else if (!strcmp(key, "model name") || !strcmp(key, "uarch")) {
            model = gv_text_trim(value);
        } else if (!strcmp(key, "CPU implementer")) {
            implementer = strtoul(value, NULL, 16);
        } else if (!strcmp(key, "CPU part")) {
            unsigned long part = strtoul(value, NULL, 16);
            snprintf(numbers, sizeof(numbers), "implementer %#lx part %#lx", implementer, part);
            model = arm_core(implementer, part) ?: numbers;
        }
        if (cpu && model && !gv_message_set_text(&cpu->model, model, arena))
            return false;
    }
    return true;
}

static bool read_caches(Gv__Cpu *cpu, struct gv_arena *arena)
{
    for (unsigned index = 0;; index++) {
        int64_t level = gv_file_number(-1, CACHE_FOLDER "level", cpu->cpu, index);
        if (level < 0)
            return true;
        char type[32], size[32], cpus[4096];
        gv_file_text(type, sizeof(type), CACHE_FOLDER "type", cpu->cpu, index);
        gv_file_text(size, sizeof(size), CACHE_FOLDER "size", cpu->cpu, index);
        gv_file_text(cpus, sizeof(cpus), CACHE_FOLDER "shared_cpu_list", cpu->cpu, index);
        Gv__Cache *cache = GV_MESSAGE_ADD(cpu, caches, &gv__cache__descriptor, arena);
        if (!cache || !gv_message_set_text(&cache->type, type, arena) ||
            !gv_message_set_text(&cache->cpus, cpus, arena))
            return false;
        cache->level = (uint32_t)level;
        gv_parse_size(size, &cache->size, &(struct gv_error){0});
    }
}

static bool read_idle_states(Gv__Cpu *cpu, struct gv_arena *arena)
{
    char name[32];
    for (unsigned index = 0;
         gv_file_text(name, sizeof(name), CPU_FOLDER "cpuidle/state%u/name", cpu->cpu, index);
         index++) {
        Gv__IdleState *state = GV_MESSAGE_ADD(cpu, idle_states, &gv__idle_state__descriptor, arena);
        if (!state || !gv_message_set_text(&state->name, name, arena))
            return false;
        state->exit_latency_us =
            (uint32_t)gv_file_number(0, CPU_FOLDER "cpuidle/state%u/latency", cpu->cpu, index);
    }
    return true;
}

static bool read_cpu(Gv__Cpu *cpu, struct gv_arena *arena)
{
    char cluster[4096], core[4096];
    cpu->package = (int32_t)gv_file_number(-1, CPU_FOLDER "topology/physical_package_id", cpu->cpu);
    cpu->cluster = (int32_t)gv_file_number(-1, CPU_FOLDER "topology/cluster_id", cpu->cpu);
    cpu->core = (int32_t)gv_file_number(-1, CPU_FOLDER "topology/core_id", cpu->cpu);
    cpu->capacity = (uint32_t)gv_file_number(0, CPU_FOLDER "cpu_capacity", cpu->cpu);
    cpu->max_khz = (uint32_t)gv_file_number(0, CPU_FOLDER "cpufreq/cpuinfo_max_freq", cpu->cpu);
    gv_file_text(cluster, sizeof(cluster), CPU_FOLDER "topology/cluster_cpus_list", cpu->cpu);
    gv_file_text(core, sizeof(core), CPU_FOLDER "topology/thread_siblings_list", cpu->cpu);
    return gv_message_set_text(&cpu->cluster_cpus, cluster, arena) &&
           gv_message_set_text(&cpu->core_cpus, core, arena) && read_caches(cpu, arena) &&
           read_idle_states(cpu, arena);
}

int gv_topology_read(Gv__Summary *summary, struct gv_arena *arena, struct gv_error *error)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset present = {0};
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset online = {0};
    if (gv_topology_cpus("present", &present, error) < 0 ||
        gv_topology_cpus("online", &online, error) < 0)
        return -1;
    GV_EACH_CPU (number, &present) {
        Gv__Cpu *cpu = GV_MESSAGE_ADD(summary, cpus, &gv__cpu__descriptor, arena);
        if (!cpu)
            return gv_fail_memory(error);
        cpu->cpu = (uint32_t)number;
        cpu->online = gv_cpuset_has(&online, cpu->cpu);
        if (!read_cpu(cpu, arena))
            return gv_fail_memory(error);
    }
    return read_models(summary, arena) ? 0 : gv_fail_memory(error);
}
