#include "tools/ftrace/text_fields.h"

#include "protocol/sample.h"

enum {
    COMMON_SIZE = 8,
    MAX_NAME = 63,
    SYSCALL_ARGUMENTS = 6,
    /* Of the states since Linux 4.14. */
    STATE_DEAD = 0x10,
    STATE_ZOMBIE = 0x20,
    STATE_PARKED = 0x40,
    STATE_IDLE = 0x80,
    STATE_PREEMPTED = 0x100,
};

/* The names of the bits of a task's state, from the lowest up. */
#define NEW_STATES "SDTtXZPI"
#define OLD_STATES "SDTtZXxKWP"

/* The field that keeps all of a line's text, for printing. */
#define TEXT_FIELD "ftrace_text"

static const struct storage {
    const char *type, *array;
    size_t size;
    bool is_signed;
} storages[] = {
    [GV_TEXT_INT] = {"int", "", 4, true},
    [GV_TEXT_LONG] = {"long", "", 8, true},
    [GV_TEXT_HEX] = {"unsigned long", "", 8},
    [GV_TEXT_WORDS] = {"unsigned long", "[6]", SYSCALL_ARGUMENTS * sizeof(uint64_t)},
    [GV_TEXT_COMM] = {"char", "[16]", GV_COMM_SIZE},
    [GV_TEXT_STRING] = {"__data_loc char[]", "", 4},
    [GV_TEXT_SYMBOL] = {"void *", "", 8},
    [GV_TEXT_STATE] = {"long", "", 8, true},
    [GV_TEXT_TIMER_MODE] = {"int", "", 4},
    [GV_TEXT_HANDLED] = {"int", "", 4, true},
};

void gv_text_event_init(struct gv_text_event *event, const char *name, struct gv_arena *arena)
{
    *event = (struct gv_text_event){.name = gv_arena_string(arena, name),
                                    .system = gv_text_system(name),
                                    .pattern = gv_text_pattern_find(name)};
}

/* Returns the next NAME= that begins a word, or the end of the text. */
static const char *find_pair(const char *at)
{
    while (*at) {
        size_t length = gv_line_name_length(at);
        if (length && length <= MAX_NAME && at[length] == '=')
            break;
        at = strchrnul(at + length, ' ');
        at += strspn(at, " [(");
    }
    return at;
}

/* Takes the pair at `*at`, whose value runs up to the next pair. */
static struct gv_bytes take_pair(const char **at, struct gv_bytes *name)
{
    const char *value = strchr(*at, '=') + 1;
    *name = (struct gv_bytes){(const uint8_t *)*at, (size_t)(value - 1 - *at)};
    const char *end = *at = find_pair(strchrnul(value, ' '));
    while (*end && end > value && strchr(" [(,", end[-1]))
        end--;
    return (struct gv_bytes){(const uint8_t *)value, (size_t)(end - value)};
}

static size_t find_field(const struct gv_text_event *event, struct gv_bytes name)
{
    size_t index = 0;
    for (const struct gv_text_field *field = event->fields; index < event->field_count; index++)
        if (!strncmp(field[index].name, (const char *)name.data, name.size) &&
            !field[index].name[name.size])
            break;
    return index;
}

/* A unit in brackets may follow, as in "runtime=1200 [ns]". */
static bool read_number(struct gv_bytes text, uint64_t *number)
{
    const char *at = (const char *)text.data, *end = at + text.size;
    return gv_line_take_number(&at, 10, number) && (at == end || gv_line_take(&at, " ["));
}

static void study_pairs(struct gv_text_event *event, const char *body, struct gv_arena *arena)
{
    for (const char *at = find_pair(body); *at;) {
        struct gv_bytes name, value = take_pair(&at, &name);
        size_t index = find_field(event, name);
        if (index == GV_TEXT_MAX_FIELDS)
            continue;
        if (index == event->field_count)
            event->fields[event->field_count++] = (struct gv_text_field){
                .name = gv_arena_copy(arena, name.data, name.size), .kind = GV_TEXT_LONG};
        if (!read_number(value, &(uint64_t){0}))
            event->fields[index].kind = GV_TEXT_STRING;
    }
}

/* trace-cmd prints the bits of any kernel with the old letters, so its W is the new I. */
static void study_state(struct gv_text_event *event, struct gv_text_value state)
{
    event->numeric_states |= !state.text.size;
    event->new_states |= state.number == STATE_DEAD || state.number == STATE_ZOMBIE ||
                         state.number == STATE_IDLE || state.number == STATE_PREEMPTED ||
                         (state.text.size == 1 && strchr("WXZ", *state.text.data));
}

void gv_text_event_study(struct gv_text_event *event, const char *body, struct gv_arena *arena)
{
    const struct gv_text_pattern *pattern = event->pattern;
    struct gv_text_value values[GV_TEXT_MAX_FIELDS];
    if (!pattern || !gv_text_pattern_match(pattern, body, values)) {
        if (!event->matches)
            study_pairs(event, body, arena);
        return;
    }
    event->matches = true;
    event->field_count = 0;
    for (const struct gv_text_field *field = pattern->fields; field->name; field++) {
        if (field->kind == GV_TEXT_STATE)
            study_state(event, values[event->field_count]);
        event->fields[event->field_count++] = *field;
    }
}

static bool keeps_text(const struct gv_text_event *event)
{
    return !event->matches || !event->pattern->print;
}

/* Moves `*end` past a field, and returns its offset. */
static size_t place(enum gv_text_field_kind kind, size_t *end)
{
    size_t alignment = storages[kind].size == 8 || kind == GV_TEXT_WORDS ? 8 : 4;
    size_t offset = (*end + alignment - 1) / alignment * alignment;
    *end = offset + storages[kind].size;
    return offset;
}

static void declare(struct gv_text_field field, size_t *end, struct gv_buffer *out)
{
    const struct storage *storage = &storages[field.kind];
    gv_buffer_printf(out, "\tfield:%s %s%s;\toffset:%zu;\tsize:%zu;\tsigned:%d;\n", storage->type,
                     field.name, storage->array, place(field.kind, end), storage->size,
                     storage->is_signed);
}

/* The print format has STATES for the mask of a state's bits, and FLAGS for their names. */
static void put_print_format(const struct gv_text_event *event, struct gv_buffer *out)
{
    const char *letters = event->numeric_states && !event->new_states ? OLD_STATES : NEW_STATES;
    for (const char *at = event->pattern->print; *at;) {
        if (gv_line_take(&at, "STATES"))
            gv_buffer_printf(out, "%#x", (1U << strlen(letters)) - 1);
        else if (gv_line_take(&at, "FLAGS"))
            for (unsigned bit = 0; letters[bit]; bit++)
                gv_buffer_printf(out, "%s{ %#x, \"%c\" }", bit ? ", " : "", 1U << bit,
                                 letters[bit]);
        else
            gv_buffer_printf(out, "%c", *at++);
    }
}

void gv_text_event_format(const struct gv_text_event *event, uint32_t id, struct gv_buffer *out)
{
    size_t end = COMMON_SIZE;
    gv_buffer_printf(out,
                     "name: %s\nID: %u\nformat:\n"
                     "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                     "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
                     "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
                     "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
                     event->name, id);
    for (size_t i = 0; i < event->field_count; i++)
        declare(event->fields[i], &end, out);
    if (keeps_text(event))
        declare((struct gv_text_field){TEXT_FIELD, GV_TEXT_STRING}, &end, out);
    gv_buffer_printf(out, "\nprint fmt: ");
    if (keeps_text(event))
        gv_buffer_printf(out, "\"%%s\", __get_str(" TEXT_FIELD ")");
    else
        put_print_format(event, out);
    gv_buffer_printf(out, "\n");
}

static uint64_t state_of(const struct gv_text_event *event, struct gv_bytes letters)
{
    uint64_t state = 0;
    for (size_t i = 0; i < letters.size; i++) {
        const char *known = strchr(NEW_STATES, letters.data[i]);
        if (letters.data[i] == 'N' || (letters.data[i] == 'W' && letters.size == 1))
            return STATE_IDLE;
        if (known)
            state |= 1U << (strlen(NEW_STATES) - strlen(known));
        else if (letters.data[i] == 'x')
            state |= event->new_states ? STATE_PARKED : STATE_DEAD;
        else if (letters.data[i] == '+')
            state |= STATE_PREEMPTED;
    }
    return state;
}

static void read_pairs(const struct gv_text_event *event, const char *body,
                       struct gv_text_value *values)
{
    memset(values, 0, event->field_count * sizeof(*values));
    for (const char *at = find_pair(body); *at;) {
        struct gv_bytes name, value = take_pair(&at, &name);
        size_t index = find_field(event, name);
        if (index < event->field_count) {
            values[index].text = value;
            read_number(value, &values[index].number);
        }
    }
}

static void store(const struct gv_text_event *event, enum gv_text_field_kind kind,
                  struct gv_text_value value, size_t offset, struct gv_buffer *raw)
{
    const char *at = value.text.size ? (const char *)value.text.data : "";
    if (kind == GV_TEXT_STRING) {
        value.number = (value.text.size + 1) << 16 | raw->size;
        gv_buffer_append(raw, at, value.text.size);
        gv_buffer_byte(raw, 0);
    } else if (kind == GV_TEXT_STATE && value.text.size) {
        value.number = state_of(event, value.text);
    }
    if (kind == GV_TEXT_COMM) {
        memcpy(raw->data + offset, at, value.text.size);
    } else if (kind == GV_TEXT_WORDS) {
        for (size_t i = 0; i < SYSCALL_ARGUMENTS && gv_line_take_number(&at, 16, &value.number);
             i++) {
            memcpy(raw->data + offset + i * sizeof(uint64_t), &value.number, sizeof(uint64_t));
            gv_line_take(&at, ", ");
        }
    } else {
        memcpy(raw->data + offset, &value.number, storages[kind].size);
    }
}

bool gv_text_event_record(const struct gv_text_event *event, uint32_t id,
                          const struct gv_line *line, struct gv_buffer *raw)
{
    struct gv_text_value values[GV_TEXT_MAX_FIELDS];
    size_t offsets[GV_TEXT_MAX_FIELDS], end = COMMON_SIZE, count = event->field_count;
    if (!event->matches)
        read_pairs(event, line->body, values);
    else if (!gv_text_pattern_match(event->pattern, line->body, values))
        return false;
    for (size_t i = 0; i < count; i++)
        offsets[i] = place(event->fields[i].kind, &end);
    size_t text_at = keeps_text(event) ? place(GV_TEXT_STRING, &end) : 0;
    const uint32_t common[] = {id | (uint32_t)line->flags << 16 |
                                   (uint32_t)line->preempt_count << 24,
                               (uint32_t)line->tid};
    raw->size = 0;
    gv_buffer_reserve(raw, end);
    memcpy(memset(raw->data, 0, end), common, sizeof(common));
    raw->size = end;
    for (size_t i = 0; i < count; i++)
        store(event, event->fields[i].kind, values[i], offsets[i], raw);
    if (text_at)
        store(event, GV_TEXT_STRING, (struct gv_text_value){.text = gv_ftrace_bytes(line->body)},
              text_at, raw);
    return true;
}
