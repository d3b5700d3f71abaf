#include "daemon/bpf/switch_rings.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "common/file.h"

#define NAME "gavial_switch"

static size_t ring_size(const struct gv_switch_rings *rings)
{
    return sizeof(struct gv_switch_ring) + rings->slots * sizeof(struct gv_switch_slot);
}

void gv_switch_rings_free(struct gv_switch_rings *rings)
{
    if (!rings)
        return;
    gv_close(&rings->link);
    gv_close(&rings->event);
    if (rings->memory)
        munmap(rings->memory, rings->cpus * ring_size(rings));
    gv_close(&rings->maps.rings);
    gv_close(&rings->maps.gates);
    gv_close(&rings->maps.bells);
    free(rings);
}

static int make_maps(struct gv_switch_rings *rings, struct gv_error *error)
{
    struct gv_switch_maps *maps = &rings->maps;
    uint32_t cpus = rings->cpus;
    if ((maps->gates = gv_bpf_map_new(BPF_MAP_TYPE_PERF_EVENT_ARRAY, cpus, sizeof(int), 0)) < 0 ||
        (maps->bells = gv_bpf_map_new(BPF_MAP_TYPE_PERF_EVENT_ARRAY, cpus, sizeof(int), 0)) < 0 ||
        (maps->rings = gv_bpf_map_new(BPF_MAP_TYPE_ARRAY, cpus, (uint32_t)ring_size(rings),
                                      BPF_F_MMAPABLE)) < 0) {
        gv_fail_errno(error, errno, "cannot make a BPF map");
        return gv_cure(error, "that takes CONFIG_BPF_SYSCALL, and root or CAP_BPF");
    }
    void *memory =
        mmap(NULL, cpus * ring_size(rings), PROT_READ | PROT_WRITE, MAP_SHARED, maps->rings, 0);
    if (memory == MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
        return gv_fail_errno(error, errno, "cannot map the rings of a BPF program");
    rings->memory = memory;
    return 0;
}

static int load(const struct gv_switch_rings *rings, struct tep_event *format,
                const struct gv_switch_types *types, struct gv_error *error)
{
    struct gv_bpf_code code = {0};
    if (!gv_switch_program_write(&code, format, types, rings->maps, rings->slots))
        return gv_fail(error, "the kernel's sched_switch has fields that the BPF program lacks");
    GV_SCOPED(gv_close) int program = gv_bpf_load(&code, NAME, types ? types->tracepoint : 0);
    if (program < 0) {
        gv_fail_errno(error, errno, "cannot load a BPF program");
        return gv_cure(error, "that takes Linux 5.18, built with CONFIG_BPF_EVENTS");
    }
    if (gv_bpf_is_compiled(program))
        return gv_take_fd(&program);
    gv_fail(error, "the kernel would interpret a BPF program, which is slower");
    return gv_cure(error, "set net.core.bpf_jit_enable=1");
}

/* No other user of the tracepoint can tell that a program is on the raw one. */
static int attach_raw(struct gv_switch_rings *rings, struct tep_event *format,
                      struct gv_error *error)
{
    struct gv_switch_types types;
    GV_SCOPED(gv_close) int btf = open(GV_KERNEL_BTF, O_RDONLY | O_CLOEXEC);
    if (btf < 0 || !gv_btf_find_switch_types(btf, &types)) {
        gv_fail(error, "on a kernel that preempts, a BPF program needs BTF");
        return gv_cure(error, "build the kernel with CONFIG_DEBUG_INFO_BTF");
    }
    GV_SCOPED(gv_close) int program = load(rings, format, &types, error);
    if (program < 0)
        return -1;
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.raw_tracepoint.prog_fd = (uint32_t)program;
    rings->link = gv_bpf(BPF_RAW_TRACEPOINT_OPEN, &attr);
    return rings->link < 0 ? gv_fail_errno(error, errno, "cannot attach a BPF program") : 0;
}

/*
 * While a system call on any BPF map is under way on a CPU, a classic tracepoint that has a program
 * drops its events there, for every user of perf. Only preemption can cause a switch at that time.
 */
static int attach_classic(const struct gv_switch_rings *rings, struct tep_event *format, int event,
                          struct gv_error *error)
{
    struct utsname system;
    if (uname(&system) < 0 || strstr(system.version, "PREEMPT"))
        return -1;
    GV_SCOPED(gv_close) int program = load(rings, format, NULL, error);
    if (program < 0)
        return -1;
    return ioctl(event, PERF_EVENT_IOC_SET_BPF, program) < 0
               ? gv_fail_errno(error, errno, "cannot attach a BPF program")
               : 0;
}

struct gv_switch_rings *gv_switch_rings_new(struct tep_event *format, int event, uint32_t cpus,
                                            uint32_t slots, struct gv_error *error)
{
    GV_AUTO(gv_switch_rings_free) struct gv_switch_rings *rings = malloc(sizeof(*rings));
    if (!rings) {
        gv_fail_memory(error);
        return NULL;
    }
    *rings = (struct gv_switch_rings){
        .maps = {-1, -1, -1}, .link = -1, .event = -1, .cpus = cpus, .slots = slots};
    bool attached =
        make_maps(rings, error) == 0 &&
        (attach_raw(rings, format, error) == 0 || attach_classic(rings, format, event, error) == 0);
    rings->event = attached ? event : -1;
    return attached ? GV_TAKE(rings) : NULL;
}

static bool put_event(int map, uint32_t cpu, int event)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.map_fd = (uint32_t)map;
    attr.key = (uintptr_t)&cpu;
    attr.value = (uintptr_t)&event;
    return gv_bpf(BPF_MAP_UPDATE_ELEM, &attr) == 0;
}

struct gv_switch_ring *gv_switch_rings_connect(const struct gv_switch_rings *rings, uint32_t cpu,
                                               int gate, int bell, struct gv_error *error)
{
    if (put_event(rings->maps.bells, cpu, bell) && put_event(rings->maps.gates, cpu, gate))
        return (struct gv_switch_ring *)(rings->memory + cpu * ring_size(rings));
    gv_fail_errno(error, errno, "cannot connect the BPF program for switches");
    gv_cure(error, "record with --no-bpf");
    return NULL;
}
