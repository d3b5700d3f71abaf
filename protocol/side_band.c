#include "protocol/side_band.h"

enum {
    TASKS_FIELD = 1,
    MAPPINGS_FIELD = 2,
};

void gv_side_band_add_task(struct gv_buffer *packed, const Gv__TaskRecord *task)
{
    gv_message_append_field(packed, TASKS_FIELD, &task->base);
}

void gv_side_band_add_mapping(struct gv_buffer *packed, const Gv__Mapping *mapping)
{
    gv_message_append_field(packed, MAPPINGS_FIELD, &mapping->base);
}

void gv_side_band_end_scan(struct gv_buffer *packed, uint64_t scan_time, bool partial)
{
    Gv__SideBand message = GV__SIDE_BAND__INIT;
    message.scan_time = scan_time;
    message.partial = partial;
    gv_message_append(packed, &message.base);
}

void gv_side_records_clear(struct gv_side_records *records)
{
    GV_RELEASE(&records->list);
}

bool gv_side_records_add(struct gv_side_records *records, const Gv__SideBand *message)
{
    size_t count = records->list.count;
    if (!GV_RESERVE(&records->list, count + message->n_tasks + message->n_mappings))
        return false;
    for (size_t i = 0; i < message->n_tasks; i++, count++)
        records->list.items[count] =
            (struct gv_side_record){message->tasks[i]->time, count, .task = message->tasks[i]};
    for (size_t i = 0; i < message->n_mappings; i++, count++)
        records->list.items[count] = (struct gv_side_record){message->mappings[i]->time, count,
                                                             .mapping = message->mappings[i]};
    records->list.count = count;
    return true;
}

static int by_time(const void *left, const void *right)
{
    const struct gv_side_record *a = left, *b = right;
    return a->time != b->time ? GV_COMPARE(a->time, b->time) : GV_COMPARE(a->arrival, b->arrival);
}

void gv_side_records_sort(struct gv_side_records *records)
{
    GV_SORT(&records->list, by_time);
}
