#include "protocol/perf_record.h"

#include "protocol/message.h"

uint32_t gv_perf_parts(const struct perf_event_attr *attr)
{
    static const struct {
        uint64_t field;
        uint32_t parts;
    } table[] = {
        {PERF_SAMPLE_TID, GV_PART_IDS},
        {PERF_SAMPLE_IP, GV_PART_IP | GV_PART_MISC},
        {PERF_SAMPLE_PERIOD, GV_PART_PERIOD},
        {PERF_SAMPLE_READ, GV_PART_VALUES},
        {PERF_SAMPLE_CALLCHAIN, GV_PART_STACK},
        {PERF_SAMPLE_RAW, GV_PART_RAW},
        {PERF_SAMPLE_REGS_USER, GV_PART_REGISTERS},
        {PERF_SAMPLE_STACK_USER, GV_PART_USER_STACK},
    };
    uint32_t parts = 0;
    for (size_t i = 0; i < GV_LENGTH(table); i++)
        if (attr->sample_type & table[i].field)
            parts |= table[i].parts;
    return parts;
}

static struct gv_words take_words(struct gv_cursor *body, uint64_t count)
{
    struct gv_bytes bytes =
        gv_cursor_bytes(body, count > GV_MAX_PART_WORDS ? UINT64_MAX : count * 8);
    return (struct gv_words){bytes.data, bytes.size / 8};
}

static uint64_t peek_word(const struct gv_cursor *body)
{
    struct gv_cursor copy = *body;
    return gv_cursor_u64(&copy);
}

static struct gv_words take_values(struct gv_cursor *body, uint64_t format)
{
    uint64_t times =
        !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) + !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    uint64_t each = 1 + !!(format & PERF_FORMAT_ID) + !!(format & GV_PERF_FORMAT_LOST);
    if (!(format & PERF_FORMAT_GROUP))
        return take_words(body, times + each);
    uint64_t members = peek_word(body);
    return take_words(body, 1 + times + GV_MIN(members, GV_MAX_PART_WORDS) * each);
}

static void skip_branches(struct gv_cursor *body, const struct perf_event_attr *attr)
{
    enum {
        HARDWARE_INDEX = 1 << 17,
        WORDS_IN_BRANCH = 3
    };
    uint64_t count = gv_cursor_u64(body);
    take_words(body, GV_MIN(count, GV_MAX_PART_WORDS) * WORDS_IN_BRANCH +
                         !!(attr->branch_sample_type & HARDWARE_INDEX));
}

void gv_perf_read_sample_tail(struct gv_cursor *body, const struct perf_event_attr *attr,
                              struct gv_sample *sample, struct gv_sample_extra *extra)
{
    uint64_t type = attr->sample_type;
    *extra = (struct gv_sample_extra){0};
    sample->extra = extra;
    if (type & PERF_SAMPLE_READ)
        extra->values = take_values(body, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        extra->stack = take_words(body, gv_cursor_u64(body));
    if (type & PERF_SAMPLE_RAW)
        sample->raw = gv_cursor_bytes(body, gv_cursor_u32(body));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(body, attr);
    if (type & PERF_SAMPLE_REGS_USER) {
        bool any = peek_word(body) != PERF_SAMPLE_REGS_ABI_NONE;
        extra->registers =
            take_words(body, 1 + (any ? __builtin_popcountll(attr->sample_regs_user) : 0));
    }
    if (type & PERF_SAMPLE_STACK_USER) {
        extra->user_stack = gv_cursor_bytes(body, gv_cursor_u64(body));
        uint64_t filled = extra->user_stack.size ? gv_cursor_u64(body) : 0;
        extra->user_stack.size = (size_t)GV_MIN(extra->user_stack.size, filled);
    }
}

bool gv_perf_read_trailer(struct gv_perf_record *record, const struct perf_event_attr *attr,
                          struct gv_sample *sample)
{
    uint64_t type = attr->sample_id_all ? attr->sample_type : 0;
    type &= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
            PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    size_t size = (size_t)__builtin_popcountll(type) * 8;
    if (size > gv_cursor_left(&record->body))
        return false;
    record->body.end -= size;
    struct gv_perf_record trailer = {.misc = record->misc,
                                     .body = gv_cursor_over(record->body.end, size)};
    /* The same fields as open a sample, but that the identifier comes last. */
    struct perf_event_attr fields = {.sample_type = type & ~(uint64_t)PERF_SAMPLE_IDENTIFIER};
    struct gv_sample_extra none;
    return gv_perf_read_sample(&trailer, &fields, sample, &none);
}

bool gv_perf_read_task(struct gv_perf_record *record, Gv__TaskRecord *task)
{
    struct gv_cursor *body = &record->body;
    gv__task_record__init(task);
    if (record->type == PERF_RECORD_COMM) {
        task->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? GV__TASK_RECORD__KIND__EXEC
                                                               : GV__TASK_RECORD__KIND__RENAME;
        task->pid = (int32_t)gv_cursor_u32(body);
        task->tid = (int32_t)gv_cursor_u32(body);
        task->comm = gv_binary_of(gv_cursor_string(body));
        return !body->failed;
    }
    if (record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT)
        return false;
    bool born = record->type == PERF_RECORD_FORK;
    task->kind = born ? GV__TASK_RECORD__KIND__FORK : GV__TASK_RECORD__KIND__EXIT;
    task->pid = (int32_t)gv_cursor_u32(body);
    int32_t parent_pid = (int32_t)gv_cursor_u32(body);
    task->tid = (int32_t)gv_cursor_u32(body);
    if (born) {
        task->parent_pid = parent_pid;
        task->parent_tid = (int32_t)gv_cursor_u32(body);
    }
    return !body->failed;
}

bool gv_perf_read_mapping(struct gv_perf_record *record, Gv__Mapping *mapping)
{
    enum {
        BUILD_ID_ROOM = 20
    };
    struct gv_cursor *body = &record->body;
    if (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2)
        return false;
    gv__mapping__init(mapping);
    mapping->pid = (int32_t)gv_cursor_u32(body);
    gv_cursor_take(body, 4);
    mapping->start = gv_cursor_u64(body);
    mapping->length = gv_cursor_u64(body);
    mapping->offset = gv_cursor_u64(body);
    if (record->type == PERF_RECORD_MMAP2) {
        if (record->misc & GV_PERF_MISC_MMAP_BUILD_ID) {
            size_t size = gv_cursor_u32(body) & 0xff;
            mapping->build_id.data = (uint8_t *)gv_cursor_take(body, BUILD_ID_ROOM);
            mapping->build_id.len = GV_MIN(size, BUILD_ID_ROOM);
        } else {
            mapping->device_major = gv_cursor_u32(body);
            mapping->device_minor = gv_cursor_u32(body);
            mapping->inode = gv_cursor_u64(body);
            gv_cursor_take(body, 8); /* the inode's generation */
        }
        gv_cursor_take(body, 8); /* protection and flags */
    }
    mapping->path = gv_binary_of(gv_cursor_string(body));
    return !body->failed;
}
