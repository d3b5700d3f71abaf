/* perf calls each optional section of its header a feature. */
#include <stdio.h>

#include "common/memory.h"
#include "common/units.h"
#include "tools/perf_data/header.h"

/* A text can stand for many CPUs or events, and a pipe can repeat a section, so a small file could
 * otherwise ask for any amount of memory. */
#define MAX_DESCRIBED (32 * GV_MIB)
#define LONGEST_CPU_MODEL 256

static const char *take_string(struct gv_cursor *body)
{
    struct gv_bytes bytes = gv_cursor_bytes(body, gv_cursor_u32(body));
    struct gv_cursor text = gv_cursor_over(bytes.data, bytes.size);
    return gv_cursor_string(&text);
}

/* Counts `size` more bytes. False once they are too many, and the file is then refused. */
static bool has_room(struct gv_perf_header *header, size_t size)
{
    header->described += GV_MIN(size, MAX_DESCRIBED + 1);
    header->described = GV_MIN(header->described, MAX_DESCRIBED + 1);
    return header->described <= MAX_DESCRIBED;
}

static char *keep(struct gv_perf_header *header, const char *text)
{
    char *kept = "";
    size_t size = has_room(header, 1) ? strlen(text) : 0;
    if (size && has_room(header, size)) {
        gv_message_set_text(&kept, text, &header->arena);
        has_room(header, strlen(kept) - size); /* what escapes have added */
    }
    return kept;
}

/* Text that has its length before it, and no NUL. The caller frees it. */
static char *take_sized_text(struct gv_cursor *body)
{
    struct gv_bytes bytes = gv_cursor_bytes(body, gv_cursor_u64(body));
    char *text = gv_zalloc(bytes.size + 1, 1);
    return bytes.size ? memcpy(text, bytes.data, bytes.size) : text;
}

/* A format file begins "name: sched_switch\nID: 316\n". */
static void take_formats(struct gv_perf_header *header, const char *system, struct gv_cursor *body)
{
    for (uint32_t count = gv_cursor_u32(body); count && !body->failed; count--) {
        GV_AUTO(free) char *format = take_sized_text(body);
        const char *id_line = strstr(format, "\nID: ");
        if (strncmp(format, "name: ", 6) != 0 || !id_line)
            continue;
        char name[256];
        snprintf(name, sizeof(name), "%s:%.*s", system, (int)strcspn(format + 6, "\n"), format + 6);
        uint64_t id = strtoull(id_line + 5, NULL, 10);
        GV_EACH (event, &header->events) {
            if ((*event)->attr.type != PERF_TYPE_TRACEPOINT || (*event)->attr.config != id ||
                (*event)->format)
                continue;
            (*event)->name = keep(header, name);
            (*event)->format = keep(header, format);
        }
    }
}

static void take_tracing_data(struct gv_perf_header *header, struct gv_cursor *body)
{
    gv_cursor_take(body, strlen(GV_PERF_TRACING_MAGIC));
    gv_cursor_string(body);
    gv_cursor_take(body, 6); /* byte order, perf's own word size, page size */
    gv_cursor_string(body);
    /* A page's "commit" is a word of the kernel, which may be wider than perf's. */
    GV_AUTO(free) char *page = take_sized_text(body);
    const char *commit = strstr(page, "commit;"), *size = commit ? strstr(commit, "size:") : NULL;
    if (size)
        header->kernel_word_size = size[5] == '4' ? 4 : 8;
    gv_cursor_string(body);
    gv_cursor_take(body, gv_cursor_u64(body));
    take_formats(header, "ftrace", body);
    for (uint32_t count = gv_cursor_u32(body); count && !body->failed; count--)
        take_formats(header, gv_cursor_string(body), body);
}

static void take_names(struct gv_perf_header *header, struct gv_cursor *body)
{
    uint32_t count = gv_cursor_u32(body), attr_size = gv_cursor_u32(body);
    for (size_t i = 0; count == header->events.count && i < count; i++) {
        gv_cursor_take(body, attr_size);
        uint64_t ids = gv_cursor_u32(body);
        const char *name = take_string(body);
        gv_cursor_take(body, ids * 8);
        if (*name && !header->events.items[i]->name)
            header->events.items[i]->name = keep(header, name);
    }
}

static void take_cpu_count(struct gv_perf_header *header, struct gv_cursor *body)
{
    Gv__Summary *summary = &header->summary;
    uint32_t count = gv_cursor_u32(body);
    while (count <= GV_HIGHEST_CPU + 1 && summary->n_cpus < count &&
           has_room(header, sizeof(Gv__Cpu))) {
        Gv__Cpu *cpu = GV_MESSAGE_ADD(summary, cpus, &gv__cpu__descriptor, &header->arena);
        cpu->cpu = (uint32_t)summary->n_cpus - 1;
        cpu->online = true;
        cpu->package = cpu->cluster = cpu->core = -1;
    }
}

/* The members of a list of CPUs, as far as the machine has them. */
static void parse_cpus(const struct gv_perf_header *header, const char *list, struct gv_cpuset *set)
{
    struct gv_error ignored;
    if (gv_cpuset_parse(set, list, &ignored) < 0 ||
        gv_cpuset_next(set, (int)header->summary.n_cpus) >= 0)
        gv_cpuset_clear(set);
}

static void take_topology(struct gv_perf_header *header, struct gv_cursor *body)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset set = {0};
    Gv__Cpu **cpus = header->summary.cpus;
    for (uint32_t packages = gv_cursor_u32(body); packages && !body->failed; packages--)
        take_string(body);
    uint32_t cores = gv_cursor_u32(body);
    if (cores > header->summary.n_cpus)
        return;
    for (uint32_t i = 0; i < cores && !body->failed && has_room(header, 0); i++) {
        const char *list = take_string(body);
        parse_cpus(header, list, &set);
        GV_EACH_CPU (cpu, &set)
            cpus[cpu]->core_cpus = keep(header, list);
    }
    for (size_t cpu = 0; cores && !body->failed && cpu < header->summary.n_cpus; cpu++) {
        cpus[cpu]->online = *cpus[cpu]->core_cpus != '\0';
        if (gv_cursor_left(body) >= 8) {
            cpus[cpu]->core = (int32_t)gv_cursor_u32(body);
            cpus[cpu]->package = (int32_t)gv_cursor_u32(body);
        }
    }
}

static void take_caches(struct gv_perf_header *header, struct gv_cursor *body)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset set = {0};
    uint32_t version = gv_cursor_u32(body), count = gv_cursor_u32(body);
    for (; version == 1 && count && !body->failed && has_room(header, 0); count--) {
        Gv__Cache cache = GV__CACHE__INIT;
        struct gv_error ignored;
        cache.level = gv_cursor_u32(body);
        gv_cursor_take(body, 12); /* line size, sets and ways */
        cache.type = keep(header, take_string(body));
        if (gv_parse_size(take_string(body), &cache.size, &ignored) < 0)
            cache.size = 0;
        cache.cpus = keep(header, take_string(body));
        parse_cpus(header, cache.cpus, &set);
        size_t size = sizeof(cache) + strlen(cache.type) + strlen(cache.cpus);
        GV_EACH_CPU (cpu, &set)
            if (has_room(header, size))
                *(Gv__Cache *)GV_MESSAGE_ADD(header->summary.cpus[cpu], caches,
                                             &gv__cache__descriptor, &header->arena) = cache;
    }
}

static void take_pmus(struct gv_perf_header *header, struct gv_cursor *body)
{
    for (uint32_t count = gv_cursor_u32(body);
         count && gv_cursor_left(body) >= 8 && has_room(header, sizeof(Gv__Pmu)); count--) {
        Gv__Pmu *pmu = GV_MESSAGE_ADD(&header->summary, pmus, &gv__pmu__descriptor, &header->arena);
        pmu->type = gv_cursor_u32(body);
        pmu->name = keep(header, take_string(body));
    }
}

/* It stands as the capture's command. Nothing else tells that events were kept to a cgroup. */
static void take_command_line(struct gv_perf_header *header, struct gv_cursor *body)
{
    enum {
        MAX_WORDS = 4096
    };
    uint32_t count = gv_cursor_u32(body);
    count = GV_MIN(count, MAX_WORDS);
    if (!has_room(header, count * sizeof(ProtobufCBinaryData)))
        return;
    ProtobufCBinaryData *words = gv_arena_alloc(&header->arena, count * sizeof(*words));
    header->summary.command = words;
    header->summary.n_command = 0;
    for (bool own = true; count && gv_cursor_left(body); count--) {
        const char *word = keep(header, take_string(body));
        words[header->summary.n_command++] = gv_binary_of(word);
        own &= strcmp(word, "--") != 0;
        header->by_cgroup |= own && (!strncmp(word, "-G", 2) || !strncmp(word, "--cgroup", 8));
    }
}

static void take_clocks(struct gv_perf_header *header, struct gv_cursor *body)
{
    Gv__Clocks clocks = GV__CLOCKS__INIT;
    gv_cursor_take(body, 8); /* a version, and which clock */
    clocks.realtime = gv_cursor_u64(body);
    clocks.monotonic = clocks.boottime = gv_cursor_u64(body);
    if (!body->failed && has_room(header, sizeof(clocks)))
        header->summary.clocks = gv_arena_copy(&header->arena, &clocks, sizeof(clocks));
}

int gv_perf_header_feature(struct gv_perf_header *header, uint64_t feature, struct gv_cursor body,
                           struct gv_error *error)
{
    Gv__Summary *summary = &header->summary;
    switch (feature) {
    case GV_PERF_FEATURE_STAT:
        gv_fail(error, "this perf.data is from perf stat record, and holds no samples");
        return gv_cure(error, "perf stat report reads it");
    case GV_PERF_FEATURE_DIRECTORY:
        gv_fail(error, "this is one part of a recording by perf record --threads");
        return gv_cure(error, "record without --threads");
    case GV_PERF_FEATURE_GROUPS:
        header->has_groups = gv_cursor_u32(&body) != 0;
        break;
    case GV_PERF_FEATURE_AUXTRACE:
        header->has_auxtrace = true;
        break;
    case GV_PERF_FEATURE_BUILD_ID:
        for (struct gv_perf_record record; gv_perf_record_next(&body, &record);)
            gv_perf_header_add_build_id(header, &record);
        break;
    case GV_PERF_FEATURE_HOSTNAME:
        summary->hostname = keep(header, take_string(&body));
        break;
    case GV_PERF_FEATURE_OS_RELEASE:
        summary->kernel = keep(header, take_string(&body));
        break;
    case GV_PERF_FEATURE_VERSION:
        header->unfinished |= !strcmp(keep(header, take_string(&body)), GV_PERF_CUT_SHORT);
        break;
    case GV_PERF_FEATURE_ARCH:
        summary->machine = keep(header, take_string(&body));
        break;
    case GV_PERF_FEATURE_CPU_MODEL:
        header->cpu_model = keep(header, take_string(&body));
        /* Every CPU gets a copy. */
        if (strlen(header->cpu_model) > LONGEST_CPU_MODEL)
            header->cpu_model = NULL;
        break;
    case GV_PERF_FEATURE_MEMORY:
        summary->memory = gv_cursor_u64(&body) * GV_KIB;
        break;
    case GV_PERF_FEATURE_TRACING_DATA:
        take_tracing_data(header, &body);
        break;
    case GV_PERF_FEATURE_CPU_COUNT:
        take_cpu_count(header, &body);
        break;
    case GV_PERF_FEATURE_COMMAND_LINE:
        take_command_line(header, &body);
        break;
    case GV_PERF_FEATURE_EVENT_NAMES:
        take_names(header, &body);
        break;
    case GV_PERF_FEATURE_TOPOLOGY:
        take_topology(header, &body);
        break;
    case GV_PERF_FEATURE_PMUS:
        take_pmus(header, &body);
        break;
    case GV_PERF_FEATURE_CACHES:
        take_caches(header, &body);
        break;
    case GV_PERF_FEATURE_CLOCKS:
        take_clocks(header, &body);
        break;
    default:
        break;
    }
    if (has_room(header, 0))
        return 0;
    gv_fail(error, "its description of the machine and the events is larger than %s",
            gv_format_size(MAX_DESCRIBED).text);
    return gv_cure(error, "it is probably damaged; copy or record it again");
}
