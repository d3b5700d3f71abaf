#include "daemon/names/names.h"

#include "common/anonymous.h"

static void watch_if_generated(struct gv_names *names, const Gv__Mapping *mapping)
{
    if (!mapping->build_id.len &&
        gv_path_is_anonymous((const char *)mapping->path.data, mapping->path.len))
        gv_jit_maps_watch(&names->jit, mapping->pid);
}

int gv_names_begin(struct gv_names *names, struct gv_errand_owner owner,
                   const struct gv_scope *scope, struct gv_error *error)
{
    names->owner = owner;
    names->kernel.errand.owner = names->identifier.errand.owner = names->jit.errand.owner =
        names->scoped.errand.owner = &names->owner;
    names->scoped.scope = gv_scope_narrows(scope) ? scope : NULL;
    names->identifier.files = names->files = gv_mapped_files_new();
    if (!names->files)
        return gv_fail_memory(error);

    struct gv_bytes image = gv_own_vdso();
    Gv__Vdso vdso = GV__VDSO__INIT;
    Gv__Names message = GV__NAMES__INIT;
    vdso.word_size = sizeof(void *);
    vdso.image = (ProtobufCBinaryData){image.size, (uint8_t *)image.data};
    message.vdso = &vdso;
    if (image.size)
        gv_journal_message(owner.journal, GV_FRAME_NAMES, &message.base);
    return 0;
}

void gv_names_clear(struct gv_names *names)
{
    gv_kernel_names_clear(&names->kernel);
    gv_identifier_clear(&names->identifier);
    gv_detail_reader_clear(&names->details);
    gv_jit_maps_clear(&names->jit);
    gv_scoped_mappings_clear(&names->scoped);
    gv_mapped_files_release(GV_TAKE(names->files));
}

bool gv_names_busy(const struct gv_names *names)
{
    return names->kernel.errand.running || names->identifier.errand.running ||
           names->jit.errand.running || names->scoped.errand.running ||
           names->details.errand.running;
}

uint64_t gv_names_oldest_pending(const struct gv_names *names)
{
    const uint64_t times[] = {names->identifier.waiting.since, names->identifier.working.since,
                              names->scoped.waiting.since, names->scoped.working.since};
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < GV_LENGTH(times); i++)
        oldest = GV_MIN(oldest, times[i] ?: UINT64_MAX);
    return oldest;
}

void gv_names_task(struct gv_names *names, const Gv__TaskRecord *task)
{
    gv_scoped_mappings_task(&names->scoped, task);
    gv_identifier_add_task(&names->identifier, task);
}

void gv_names_mapping(struct gv_names *names, const Gv__Mapping *mapping)
{
    watch_if_generated(names, mapping);
    gv_identifier_add(&names->identifier, mapping);
}

void gv_names_scan(struct gv_names *names)
{
    if (names->scoped.scope)
        gv_scoped_mappings_restart(&names->scoped);
}

void gv_names_scanned(struct gv_names *names, struct gv_bytes packed)
{
    Gv__SideBand *message = gv__side_band__unpack(NULL, packed.size, packed.data);
    for (size_t i = 0; message && i < message->n_tasks; i++)
        if (message->tasks[i]->pid == message->tasks[i]->tid && !message->tasks[i]->kernel)
            gv_detail_reader_add(&names->details, message->tasks[i]->pid);
    for (size_t i = 0; message && names->files && i < message->n_mappings; i++) {
        watch_if_generated(names, message->mappings[i]);
        gv_mapped_files_add(names->files, message->mappings[i]);
    }
    gv__side_band__free_unpacked(message, NULL);
}

void gv_names_chain(struct gv_names *names, struct gv_words chain)
{
    if (!chain.count || gv_word(chain, 0) != PERF_CONTEXT_KERNEL)
        return;
    /* A return address may lie just past its function, so the byte before it is what counts. */
    for (size_t i = 1; i < chain.count && gv_word(chain, i) < GV_FIRST_STACK_MARKER; i++)
        gv_kernel_names_hit(&names->kernel, gv_word(chain, i) - (i > 1));
}

void gv_names_release(struct gv_names *names)
{
    if (names->files)
        gv_identifier_release(&names->identifier);
}

void gv_names_flush(struct gv_names *names, bool last)
{
    if (!names->files)
        return;
    gv_kernel_names_flush(&names->kernel, last);
    gv_scoped_mappings_flush(&names->scoped);
    gv_identifier_flush(&names->identifier);
    gv_jit_maps_poll(&names->jit, last);
}
