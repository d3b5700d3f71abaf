#include "tools/perf_data/records.h"

#include "common/memory.h"
#include "protocol/codec.h"
#include "tools/model/batch.h"

static void *block_of(const struct gv_side_record *record)
{
    return record->task ? (void *)record->task : (void *)record->mapping;
}

void gv_perf_records_clear(struct gv_perf_records *records)
{
    GV_EACH (record, &records->side_band.list)
        free(block_of(record));
    gv_side_records_clear(&records->side_band);
    GV_RELEASE(&records->gaps);
    GV_RELEASE(&records->lanes);
    GV_RELEASE(&records->losses);
}

void gv_perf_records_number(struct gv_perf_records *records)
{
    if (!records->numbered)
        records->switch_type = gv_perf_header_number(records->header);
    records->numbered = true;
}

void gv_perf_records_gap(struct gv_perf_records *records, uint32_t cpu, Gv__Gap__Reason reason,
                         uint64_t from, uint64_t to, const char *detail)
{
    Gv__Gap gap = GV__GAP__INIT;
    gap.cpu = (int32_t)cpu;
    gap.reason = reason;
    gap.from = from;
    gap.to = to;
    gap.detail = (char *)(detail ?: "");
    GV_PUSH(&records->gaps, gap);
}

void gv_perf_records_narrow(struct gv_perf_records *records, const struct gv_perf_event *event)
{
    if (event->type == GV_PERF_NO_TYPE)
        return;
    GV_LAST(&records->gaps).events = (uint32_t *)&event->type;
    GV_LAST(&records->gaps).n_events = 1;
}

/* perf sees to it that all events have their id in the same place. NULL if there is none. */
static inline struct gv_perf_id *find_id(const struct gv_perf_header *header,
                                         const struct gv_perf_record *record)
{
    const struct perf_event_attr *first = &header->events.items[0]->attr;
    uint64_t type = first->sample_type;
    bool sample = record->type == PERF_RECORD_SAMPLE;
    if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) || (!sample && !first->sample_id_all))
        return NULL;
    uint64_t between = sample
                           ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
                           : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    size_t distance =
        type & PERF_SAMPLE_IDENTIFIER ? 0 : (size_t)__builtin_popcountll(type & between) * 8;
    if (gv_cursor_left(&record->body) < distance + 8)
        return NULL;
    return gv_map_get(&header->ids, gv_load_u64(sample ? record->body.at + distance
                                                       : record->body.end - distance - 8));
}

static inline struct gv_perf_lane *lane_of(struct gv_perf_records *records, uint32_t cpu)
{
    size_t lane = (uint32_t)(cpu + 1);
    GV_EXTEND(&records->lanes, lane + 1);
    return &records->lanes.items[lane];
}

static inline void pass_time(struct gv_perf_records *records, const struct gv_sample *sample)
{
    if (!sample->time)
        return;
    struct gv_perf_lane *lane = lane_of(records, sample->cpu);
    lane->time = GV_MAX(lane->time, sample->time);
    records->latest = GV_MAX(records->latest, sample->time);
    if (GV_UNLIKELY(!records->earliest || (sample->time < records->earliest && !records->released)))
        records->earliest = sample->time;
}

static inline void add_sample(struct gv_perf_records *records, struct gv_batch *batch,
                              const struct gv_sample *sample)
{
    if (GV_UNLIKELY(!records->released) && (!records->start || sample->time < records->start))
        records->start = sample->time;
    records->weight += gv_sample_weight(sample);
    gv_batch_keep(batch, sample);
}

static void add_riders(struct gv_perf_records *records, struct gv_batch *batch,
                       const struct perf_event_attr *leader, struct gv_sample sample)
{
    struct gv_sample_extra extra = *sample.extra;
    struct gv_words values = extra.values;
    size_t first = 1 + !!(leader->read_format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
                   !!(leader->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    size_t each = 2 + !!(leader->read_format & GV_PERF_FORMAT_LOST);
    extra.values = (struct gv_words){0};
    sample.extra = &extra;
    sample.raw = (struct gv_bytes){0};
    for (size_t at = first; at + each <= values.count; at += each) {
        uint64_t count = gv_word(values, at);
        struct gv_perf_id *id = gv_map_get(&records->header->ids, gv_word(values, at + 1));
        if (!id || !id->event->rides)
            continue;
        sample.event = (uint16_t)id->event->type;
        sample.period = count - GV_MIN(count, id->count);
        id->count = count;
        if (sample.period)
            add_sample(records, batch, &sample);
    }
}

/* In a PID namespace, a tracepoint's common_pid is not the id that the sample has. */
static inline void look_for_namespace(struct gv_perf_records *records,
                                      const struct perf_event_attr *attr,
                                      const struct gv_sample *sample)
{
    /* The id 0 is that of a task outside the namespace, and on Linux 4.9 of a reaped one too. */
    bool may_be_reaped = sample->tid < 0 || (sample->tid == 0 && records->saw_exit);
    if (attr->type == PERF_TYPE_TRACEPOINT && !may_be_reaped && sample->raw.size >= 8)
        records->pid_namespace |= (int32_t)gv_load_u32(sample->raw.data + 4) != sample->tid;
}

/* What perf makes up from /proc has no time. */
static void add_side_band(struct gv_perf_records *records, struct gv_side_record record)
{
    record.arrival = records->side_band_arrivals++;
    GV_PUSH(&records->side_band.list, record);
}

/* One block with a message and, after it, the bytes of two of its fields. */
static void *copy_message(const void *message, size_t size, size_t field_at, size_t other_at)
{
    const size_t places[] = {field_at, other_at};
    size_t count = other_at ? 2 : 1, total = size;
    for (size_t i = 0; i < count; i++)
        total += ((const ProtobufCBinaryData *)((const char *)message + places[i]))->len + 1;
    uint8_t *block = gv_zalloc(1, total);
    memcpy(block, message, size);
    for (size_t i = 0; i < count; i++) {
        ProtobufCBinaryData *field = (ProtobufCBinaryData *)(block + places[i]);
        if (field->len)
            memcpy(block + size, field->data, field->len);
        field->data = block + size;
        size += field->len + 1;
    }
    return block;
}

static void take_task(struct gv_perf_records *records, Gv__TaskRecord *task, uint64_t time)
{
    enum {
        KTHREADD = 2
    };
    task->time = time;
    records->saw_exit |= task->kind == GV__TASK_RECORD__KIND__EXIT && task->tid > 0;
    if (!time && task->kind != GV__TASK_RECORD__KIND__EXIT) {
        task->kind = GV__TASK_RECORD__KIND__FOUND;
        task->kernel = task->pid == KTHREADD || task->parent_pid == KTHREADD;
        task->parent_tid = 0;
    }
    if (task->tid > 0)
        add_side_band(records, (struct gv_side_record){
                                   time, .task = copy_message(task, sizeof(*task),
                                                              offsetof(Gv__TaskRecord, comm), 0)});
}

static void take_mapping(struct gv_perf_records *records, Gv__Mapping *mapping, uint16_t misc,
                         uint64_t time)
{
    uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (misc & PERF_RECORD_MISC_MMAP_DATA || mode > PERF_RECORD_MISC_USER)
        return;
    mapping->time = time;
    mapping->found = !time;
    add_side_band(records, (struct gv_side_record){
                               time, .mapping = copy_message(mapping, sizeof(*mapping),
                                                             offsetof(Gv__Mapping, path),
                                                             offsetof(Gv__Mapping, build_id))});
}

static void take_lost(struct gv_perf_records *records, struct gv_cursor *body,
                      const struct gv_sample *sample)
{
    const struct gv_perf_id *id = gv_map_get(&records->header->ids, gv_cursor_u64(body));
    uint32_t cpu = sample->cpu == GV_NO_CPU && id ? id->cpu : sample->cpu;
    struct gv_perf_lane *lane = lane_of(records, cpu);
    lane->ring_lost += gv_cursor_u64(body);
    if (!sample->time)
        return; /* a total, as an export ends with */
    /* Where samples have no CPU, a ring's last record is known only by its round. */
    uint64_t to = sample->time;
    uint64_t from = sample->cpu == GV_NO_CPU ? records->released : lane->time;
    gv_perf_records_gap(records, cpu, GV__GAP__REASON__LOST, GV_MIN(from, to), to, NULL);
}

static void take_lost_samples(struct gv_perf_records *records, struct gv_perf_record *record,
                              const struct gv_perf_event *event, const struct gv_perf_id *id)
{
    Gv__Account account = GV__ACCOUNT__INIT;
    account.cpu = id ? id->cpu : GV_NO_CPU;
    account.event = (uint32_t)event->type;
    account.lost = gv_cursor_u64(&record->body);
    struct gv_perf_lane *lane = lane_of(records, account.cpu);
    if (record->misc & GV_PERF_MISC_LOST_BY_FILTER)
        return;
    lane->lost += account.lost;
    if (event->type == GV_PERF_NO_TYPE)
        return;
    GV_EACH (known, &records->losses) {
        if (known->cpu == account.cpu && known->event == account.event) {
            known->lost += account.lost;
            return;
        }
    }
    GV_PUSH(&records->losses, account);
}

static void take_throttle(struct gv_perf_records *records, struct gv_perf_record *record,
                          const struct gv_sample *sample)
{
    gv_cursor_take(&record->body, 8);
    struct gv_perf_id *id = gv_map_get(&records->header->ids, gv_cursor_u64(&record->body));
    bool begins = record->type == PERF_RECORD_THROTTLE;
    if (!id || !sample->time || begins == (id->throttled != 0))
        return;
    if (begins && id->cpu == GV_NO_CPU)
        id->cpu = sample->cpu;
    gv_perf_records_gap(records, id->cpu, GV__GAP__REASON__THROTTLED, id->throttled ?: sample->time,
                        begins ? 0 : sample->time, id->event->name);
    /* Recent kernels stop a whole group. */
    if (!records->header->has_groups)
        gv_perf_records_narrow(records, id->event);
    id->throttled = begins ? sample->time : 0;
}

static void take_other(struct gv_perf_records *records, struct gv_perf_record *record,
                       struct gv_sample *sample, struct gv_batch *batch)
{
    Gv__TaskRecord task;
    Gv__Mapping mapping;
    if (record->type == PERF_RECORD_LOST) {
        take_lost(records, &record->body, sample);
    } else if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE) {
        take_throttle(records, record, sample);
    } else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        sample->raw = gv_cursor_bytes(&record->body, gv_cursor_left(&record->body));
        sample->event = (uint16_t)records->switch_type;
        if (records->switch_type != GV_PERF_NO_TYPE)
            add_sample(records, batch, sample);
    } else if (gv_perf_read_task(record, &task)) {
        take_task(records, &task, sample->time);
    } else if (gv_perf_read_mapping(record, &mapping)) {
        take_mapping(records, &mapping, record->misc, sample->time);
    }
}

bool gv_perf_records_take(struct gv_perf_records *records, struct gv_perf_record *record,
                          struct gv_batch *batch)
{
    const struct gv_perf_header *header = records->header;
    if (GV_UNLIKELY(!header->events.count))
        return false;
    gv_perf_records_number(records);
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    const struct gv_perf_id *id = find_id(header, record);
    if (GV_UNLIKELY(is_sample && !id && header->events.count > 1))
        return false;
    const struct gv_perf_event *event = id ? id->event : header->events.items[0];
    const struct perf_event_attr *attr = &event->attr;
    struct gv_sample sample = {.pid = -1, .tid = -1, .cpu = id ? id->cpu : GV_NO_CPU};
    struct gv_sample_extra extra;
    if (!(is_sample ? gv_perf_read_sample(record, attr, &sample, &extra)
                    : gv_perf_read_trailer(record, attr, &sample)) ||
        (sample.cpu > GV_HIGHEST_CPU && sample.cpu != GV_NO_CPU))
        return false;
    if (GV_UNLIKELY(sample.time > INT64_MAX))
        sample.time = 0;
    if (GV_UNLIKELY(!(attr->sample_type & PERF_SAMPLE_TIME) || (is_sample && !sample.time)))
        sample.time = GV_MAX(records->latest, 1) + 1;

    if (record->type == PERF_RECORD_LOST_SAMPLES) {
        take_lost_samples(records, record, event, id);
    } else if (!is_sample) {
        take_other(records, record, &sample, batch);
    } else if (event->type != GV_PERF_NO_TYPE && !event->rides) {
        sample.event = (uint16_t)event->type;
        if (GV_UNLIKELY(!records->released))
            look_for_namespace(records, attr, &sample);
        add_sample(records, batch, &sample);
        if (GV_UNLIKELY(header->has_riders) && gv_perf_reads_group(attr))
            add_riders(records, batch, attr, sample);
    }
    pass_time(records, &sample);
    return !record->body.failed;
}

void gv_perf_side_band_clear(struct gv_perf_side_band *part)
{
    GV_EACH (task, &part->tasks)
        free(*task);
    GV_EACH (mapping, &part->mappings)
        free(*mapping);
    GV_RELEASE(&part->tasks);
    GV_RELEASE(&part->mappings);
}

bool gv_perf_records_take_side_band(struct gv_perf_records *records, uint64_t time,
                                    struct gv_perf_side_band *part)
{
    struct gv_side_record *list = records->side_band.list.items;
    size_t count = records->side_band.list.count, done = 0, size = 0;
    for (; done < count && list[done].time <= time && size < GV_SIDE_BAND_FULL; done++) {
        /* What was found must come before an exec that is the first record. */
        uint64_t when = list[done].time ?: records->earliest - 1;
        if (list[done].task) {
            Gv__TaskRecord *task = block_of(&list[done]);
            task->time = when;
            task->kernel &= !records->pid_namespace;
            size += sizeof(*task) + task->comm.len;
            GV_PUSH(&part->tasks, task);
            continue;
        }
        Gv__Mapping *mapping = block_of(&list[done]);
        mapping->time = when;
        if (!mapping->build_id.len) {
            struct gv_bytes id =
                gv_perf_header_build_id(records->header, (char *)mapping->path.data);
            mapping->build_id = (ProtobufCBinaryData){id.size, (uint8_t *)id.data};
        }
        size += sizeof(*mapping) + mapping->path.len;
        GV_PUSH(&part->mappings, mapping);
    }
    if (done)
        memmove(list, list + done, (count - done) * sizeof(*list));
    records->side_band.list.count -= done;
    return size >= GV_SIDE_BAND_FULL;
}
