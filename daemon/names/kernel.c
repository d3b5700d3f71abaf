#include "daemon/names/kernel.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/search.h"

enum {
    FIELD_KERNEL_SYMBOLS = 2,
    MOST_STRAYS = 32768,
};

/* Modules and BPF programs come and go, and some code is in no list: so ask ever more rarely. */
#define FIRST_PAUSE (5 * GV_SECOND)
#define LONGEST_PAUSE (600 * GV_SECOND)

void gv_kernel_names_clear(struct gv_kernel_names *names)
{
    gv_kallsyms_clear(&names->list);
    GV_RELEASE(&names->told);
    gv_map_clear(&names->strays);
    gv_buffer_clear(&names->packed);
}

/* Returns whether the address now has a name in the capture. */
static bool tell(struct gv_kernel_names *names, uint64_t address)
{
    size_t after = GV_COUNT_UP_TO(&names->told, start, address);
    if (after && address < names->told.items[after - 1].end)
        return true;
    struct gv_kernel_symbol found;
    if (!gv_kallsyms_find(&names->list, address, &found) ||
        !GV_RESERVE(&names->told, names->told.count + 1))
        return false;
    after = GV_COUNT_UP_TO(&names->told, start, found.start);
    struct gv_kernel_range *place = names->told.items + after;
    memmove(place + 1, place, (names->told.count++ - after) * sizeof(*place));
    *place = (struct gv_kernel_range){found.start, found.end};

    Gv__KernelSymbol symbol = GV__KERNEL_SYMBOL__INIT;
    symbol.start = found.start;
    symbol.size = found.end - found.start;
    symbol.name = gv_binary_of(found.name);
    symbol.module = gv_binary_of(found.module);
    gv_message_append_field(&names->packed, FIELD_KERNEL_SYMBOLS, &symbol.base);
    return true;
}

void gv_kernel_names_look_up(struct gv_kernel_names *names, uint64_t address)
{
    if (gv_map_get(&names->strays, address) || tell(names, address))
        return;
    if (names->strays.count < MOST_STRAYS && gv_map_put(&names->strays, address, names))
        names->new_strays = true;
}

static void run_reading(struct gv_job *job)
{
    struct gv_kernel_names *names = GV_CONTAINER(job, struct gv_kernel_names, errand.job);
    gv_kallsyms_read(&names->fresh, "/proc/kallsyms");
    names->build_id = gv_file_id_of_kernel();
    gv__kernel__init(&names->kernel);
    names->kernel.build_id = (ProtobufCBinaryData){names->build_id.size, names->build_id.bytes};
    names->kernel.text = names->fresh.text;
    names->kernel.max_frames = (uint32_t)gv_file_number(0, "/proc/sys/kernel/perf_event_max_stack");
}

static void write_packed(struct gv_kernel_names *names)
{
    if (names->packed.size && !names->packed.failed)
        gv_journal_packed(names->errand.owner->journal, GV_FRAME_NAMES,
                          gv_buffer_bytes(&names->packed));
    gv_buffer_clear(&names->packed);
}

static void on_read(struct gv_job *job)
{
    struct gv_kernel_names *names = GV_CONTAINER(job, struct gv_kernel_names, errand.job);
    names->errand.running = names->new_strays = false;
    gv_kallsyms_clear(&names->list);
    names->list = names->fresh;
    names->fresh = (struct gv_kallsyms){0};
    if (!names->pause) {
        Gv__Names message = GV__NAMES__INIT;
        message.kernel = &names->kernel;
        gv_message_append(&names->packed, &message.base);
    }
    names->pause = GV_MIN(GV_MAX(4 * names->pause, FIRST_PAUSE), LONGEST_PAUSE);
    names->next_reading = gv_now() + names->pause;

    GV_SCOPED(gv_map_clear) struct gv_map strays = names->strays;
    names->strays = (struct gv_map){0};
    for (size_t i = 0; i < strays.capacity; i++)
        if (strays.slots[i].value && !tell(names, strays.slots[i].key))
            gv_map_put(&names->strays, strays.slots[i].key, names);
    write_packed(names);
    gv_errand_report(&names->errand);
}

void gv_kernel_names_flush(struct gv_kernel_names *names, bool last)
{
    write_packed(names);
    bool hidden = names->pause && !names->list.blocks.count;
    if (!names->new_strays || hidden || names->errand.running ||
        (!last && gv_now() < names->next_reading))
        return;
    if (!names->pause) {
        Gv__Names message = GV__NAMES__INIT;
        message.kernel_pending = true;
        gv_journal_message(names->errand.owner->journal, GV_FRAME_NAMES, &message.base);
    }
    gv_errand_start(&names->errand, (struct gv_job){run_reading, on_read});
}
