#include "tools/model/naming.h"

#include <linux/perf_event.h>

#define VDSO "[vdso]"

enum {
    MOST_ANCESTORS = 64,
    NO_PROCESS = -1,
};

struct gv_naming_process {
    size_t mappings;
    size_t execs;
    bool born;
};

void gv_naming_clear(struct gv_naming *naming)
{
    gv_symbols_free(GV_TAKE(naming->symbols));
    GV_RELEASE(&naming->places.debug_dirs);
    GV_RELEASE(&naming->processes);
    GV_RELEASE(&naming->register_masks);
    GV_RELEASE(&naming->words);
}

static int add_debug_dir(void *field, const char *value, struct gv_error *error)
{
    struct gv_places *places = field;
    GV_PUSH(&places->debug_dirs, value);
    return 0;
}

#define FIELD(name) offsetof(struct gv_places, name)

struct gv_option_group gv_naming_group(struct gv_naming *naming)
{
    static const struct gv_option table[] = {
        {"sysroot", 0, "DIR", "a copy of the board's root file system", gv_set_string,
         FIELD(sysroot)},
        {"debug-dir", 0, "PATH", "unstripped or debug files, at any depth; may repeat",
         add_debug_dir, 0},
        {"vmlinux", 0, "FILE", "the kernel's ELF file, for its lines", gv_set_string,
         FIELD(vmlinux)},
        {"trust-paths", 0, NULL, "match by path where there is no build id", gv_set_flag,
         FIELD(trust_paths)},
        {0},
    };
    return (struct gv_option_group){table, &naming->places, "Names", .common = "sysroot debug-dir"};
}

void gv_naming_borrow(struct gv_naming *naming, const struct gv_places *places)
{
    GV_RELEASE(&naming->places.debug_dirs);
    naming->places = *places;
    memset(&naming->places.debug_dirs, 0, sizeof(naming->places.debug_dirs));
    GV_EACH (folder, &places->debug_dirs)
        GV_PUSH(&naming->places.debug_dirs, *folder);
}

int gv_naming_bind(struct gv_naming *naming, const struct gv_model *model, struct gv_error *error)
{
    naming->model = model;
    naming->symbols = gv_symbols_new(&naming->places, model->summary->machine);
    GV_RESERVE(&naming->words, 2 * (size_t)GV_MAX_PART_WORDS);
    char hostname[256] = "";
    gethostname(hostname, sizeof(hostname) - 1);
    if (!model->summary->daemon_pid && strcmp(model->summary->hostname, hostname) == 0)
        gv_symbols_use_own_jit_maps(naming->symbols);
    GV_EACH (type, &model->types) {
        struct perf_event_attr attr = {0};
        if (type->message->attr.len)
            memcpy(&attr, type->message->attr.data, GV_MIN(type->message->attr.len, sizeof(attr)));
        GV_PUSH(&naming->register_masks, attr.sample_regs_user);
    }
    return 0;
}

static struct gv_bytes bytes_of(ProtobufCBinaryData data)
{
    return (struct gv_bytes){data.data, data.len};
}

static const char *text_of(ProtobufCBinaryData data, struct gv_arena *arena)
{
    return gv_arena_copy(arena, data.data, data.len);
}

static uint64_t device_of(uint32_t major, uint32_t minor)
{
    return (uint64_t)major << 32 | minor;
}

/* A 64-bit kernel has a second vDSO for 32-bit processes, and no record says which is mapped. */
static struct gv_file_identity vdso_identity(uint32_t word_size)
{
    return (struct gv_file_identity){VDSO, .device = word_size};
}

struct gv_file_identity gv_mapping_identity(const struct gv_mapping *mapping)
{
    if (!mapping->build_id.size && strcmp(mapping->path, VDSO) == 0)
        return vdso_identity(mapping->start >> 32 ? 8 : 4);
    return (struct gv_file_identity){
        mapping->path, gv_build_id_from(mapping->build_id.data, mapping->build_id.size),
        device_of(mapping->device_major, mapping->device_minor), mapping->inode};
}

static void take_named_file(struct gv_naming *naming, const Gv__NamedFile *message,
                            struct gv_arena *arena)
{
    struct gv_file_identity file = {text_of(message->path, arena),
                                    gv_build_id_from(message->build_id.data, message->build_id.len),
                                    device_of(message->device_major, message->device_minor),
                                    message->inode};
    for (size_t i = 0; i < message->n_offsets; i++) {
        const Gv__NamedOffset *named = message->offsets[i];
        struct gv_carried_source *sources =
            gv_arena_alloc(arena, named->n_sources * sizeof(*sources));
        for (size_t j = 0; j < named->n_sources; j++)
            sources[j] = (struct gv_carried_source){text_of(named->sources[j]->function, arena),
                                                    text_of(named->sources[j]->file, arena),
                                                    named->sources[j]->line};
        gv_symbols_add_names(naming->symbols, message->path.len ? &file : NULL, named->offset,
                             sources, named->n_sources);
    }
}

static void take_kernel(struct gv_naming *naming, const Gv__Kernel *kernel)
{
    struct gv_build_id id = gv_build_id_from(kernel->build_id.data, kernel->build_id.len);
    if (kernel->max_frames)
        gv_symbols_set_depth_limit(naming->symbols, kernel->max_frames);
    gv_symbols_set_kernel(naming->symbols, &id, naming->model->summary->kernel, kernel->text);
}

static void take_names(struct gv_naming *naming, const Gv__Names *names)
{
    struct gv_symbols *symbols = naming->symbols;
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    if (names->kernel)
        take_kernel(naming, names->kernel);
    if (names->vdso) {
        struct gv_file_identity file = vdso_identity(names->vdso->word_size);
        gv_symbols_add_image(symbols, &file, bytes_of(names->vdso->image));
    }
    for (size_t i = 0; i < names->n_kernel_symbols; i++) {
        const Gv__KernelSymbol *symbol = names->kernel_symbols[i];
        gv_symbols_add_kernel_symbol(symbols, symbol->start, symbol->size,
                                     text_of(symbol->name, &arena),
                                     text_of(symbol->module, &arena));
    }
    for (size_t i = 0; i < names->n_jit_lines; i++)
        gv_symbols_add_jit_map(symbols, (uint32_t)names->jit_lines[i]->pid,
                               bytes_of(names->jit_lines[i]->text));
    for (size_t i = 0; i < names->n_files; i++)
        take_named_file(naming, names->files[i], &arena);
}

static void take_new_names(struct gv_naming *naming)
{
    while (naming->names_seen < naming->model->names.count)
        take_names(naming, naming->model->names.items[naming->names_seen++]);
}

void gv_naming_settle(struct gv_naming *naming)
{
    take_new_names(naming);
    gv_symbols_settle(naming->symbols);
}

static void take_process(struct gv_naming *naming, const struct gv_process *process)
{
    GV_EXTEND(&naming->processes, (size_t)process->index + 1);
    struct gv_naming_process *told = &naming->processes.items[process->index];
    struct gv_symbols *symbols = naming->symbols;
    uint32_t pid = (uint32_t)process->pid;
    if (!told->born && (process->forked || process->earlier)) {
        told->born = true;
        if (process->forked)
            gv_symbols_fork(symbols, process->birth, pid, (uint32_t)process->parent->pid);
        else
            gv_symbols_exec(symbols, process->birth, pid);
    }
    while (told->execs < process->execs.count)
        gv_symbols_exec(symbols, process->execs.items[told->execs++], pid);
    while (told->mappings < process->mappings.count) {
        const struct gv_mapping *mapping = &process->mappings.items[told->mappings++];
        gv_symbols_map(symbols, &(struct gv_symbols_mapping){mapping->time, pid, mapping->start,
                                                             mapping->length, mapping->offset,
                                                             gv_mapping_identity(mapping)});
    }
}

static const uint64_t *aligned(struct gv_words words, uint64_t *room)
{
    if ((uintptr_t)words.data % sizeof(uint64_t) == 0)
        return words.data;
    return memcpy(room, words.data, words.count * sizeof(uint64_t));
}

/* Most processes are never sampled, so each is passed on only when it is. */
static void prepare(struct gv_naming *naming, const struct gv_event *event,
                    struct gv_stack_input *input)
{
    const struct gv_sample *sample = event->sample;
    const struct gv_process *process = event->task ? event->task->process : NULL;
    *input = (struct gv_stack_input){
        .time = event->time,
        .pid = (uint32_t)(process ? process->pid : NO_PROCESS),
        .in_kernel = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER,
        .ip = sample->ip,
    };
    for (int i = 0; process && i < MOST_ANCESTORS; i++) {
        take_process(naming, process);
        bool inherits = !process->execs.count || process->execs.items[0] > event->time;
        process = inherits ? process->parent : NULL;
    }

    const struct gv_sample_extra *extra = sample->extra;
    if (extra && extra->stack.count <= GV_MAX_PART_WORDS)
        input->chain =
            (struct gv_chain){aligned(extra->stack, naming->words.items), extra->stack.count};
    uint64_t mask = naming->register_masks.items[event->type->index];
    if (extra && extra->registers.count == 1 + (size_t)__builtin_popcountll(mask)) {
        input->registers = aligned(extra->registers, naming->words.items + GV_MAX_PART_WORDS) + 1;
        input->abi = input->registers[-1];
        input->register_mask = mask;
        input->stack = extra->user_stack;
    }
    take_new_names(naming);
}

const char *gv_naming_variable(struct gv_naming *naming, const struct gv_task *task, uint64_t time,
                               uint64_t address)
{
    /* A binary's data follows its code, so only the nearest code below can be its own. */
    uint64_t code = 0;
    const struct gv_process *process = task->process;
    for (int i = 0; process && i < MOST_ANCESTORS; i++) {
        take_process(naming, process);
        size_t execs = process->execs.count;
        while (execs && process->execs.items[execs - 1] > time)
            execs--;
        uint64_t since = execs ? process->execs.items[execs - 1] : 0;
        GV_EACH (mapping, &process->mappings)
            if (mapping->start <= address && mapping->time >= since &&
                (mapping->time <= time || mapping->found))
                code = GV_MAX(code, mapping->start);
        process = execs ? NULL : process->parent;
    }
    return code ? gv_symbols_variable(naming->symbols, (uint32_t)task->process->pid, time, code,
                                      address)
                : NULL;
}

const struct gv_stack *gv_naming_stack(struct gv_naming *naming, const struct gv_event *event)
{
    struct gv_stack_input input;
    prepare(naming, event, &input);
    return gv_symbols_stack(naming->symbols, &input);
}

struct gv_chain gv_naming_chain(struct gv_naming *naming, const struct gv_event *event)
{
    struct gv_stack_input input;
    prepare(naming, event, &input);
    return gv_symbols_chain(naming->symbols, &input);
}
