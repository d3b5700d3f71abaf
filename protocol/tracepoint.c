#include "protocol/tracepoint.h"

#include <pthread.h>

#include "protocol/codec.h"
#include "protocol/message.h"

struct tep_handle *gv_formats_new(uint32_t kernel_word_size)
{
    struct tep_handle *formats = tep_alloc();
    if (!formats)
        return NULL;
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_long_size(formats, kernel_word_size == 4 ? 4 : 8);
    tep_set_file_bigendian(formats, TEP_LITTLE_ENDIAN);
    tep_set_local_bigendian(formats, TEP_LITTLE_ENDIAN);
    return formats;
}

struct tep_event *gv_formats_add(struct tep_handle *formats, const char *name, const char *format,
                                 struct gv_error *error)
{
    char system[128];
    snprintf(system, sizeof(system), "%.*s", (int)strcspn(name, ":"), name);
    /* The parser keeps its place in globals. */
    static pthread_mutex_t parser = PTHREAD_MUTEX_INITIALIZER;
    struct tep_event *event = NULL;
    pthread_mutex_lock(&parser);
    enum tep_errno result = tep_parse_format(formats, &event, format, strlen(format), system);
    pthread_mutex_unlock(&parser);
    /* An event whose print format is beyond the library still has its fields. */
    if (result != 0 || !event) {
        gv_fail(error, "cannot parse the format of %s", name);
        return NULL;
    }
    return event;
}

static bool find_field(struct tep_event *event, const char *prefix, const char *name, int size,
                       uint32_t *offset)
{
    char full[32];
    snprintf(full, sizeof(full), "%s%s", prefix, name);
    const struct tep_format_field *field = tep_find_any_field(event, full);
    if (!field || field->size != size || field->flags & TEP_FIELD_IS_DYNAMIC)
        return false;
    *offset = (uint32_t)field->offset;
    return true;
}

static bool find_slot(struct tep_event *event, const char *prefix, Gv__Slot *slot)
{
    return find_field(event, prefix, "comm", GV_COMM_SIZE, &slot->comm) &&
           find_field(event, prefix, "pid", 4, &slot->tid) &&
           find_field(event, prefix, "prio", 4, &slot->priority);
}

static bool mark_fields(const struct tep_format_field *field, uint8_t *mask, size_t *end)
{
    for (; field; field = field->next) {
        if (field->flags & TEP_FIELD_IS_DYNAMIC || field->offset < 0 || field->size <= 0 ||
            (int64_t)field->offset + field->size > GV_MAX_LAYOUT_SIZE - 8)
            return false;
        memset(mask + field->offset, 0xff, (size_t)field->size);
        *end = GV_MAX(*end, (size_t)(field->offset + field->size));
    }
    return true;
}

int gv_tracepoint_layout(struct tep_event *event, struct gv_arena *arena, Gv__Layout **layout,
                         struct gv_error *error)
{
    uint8_t mask[GV_MAX_LAYOUT_SIZE] = {0};
    Gv__Slot subject = GV__SLOT__INIT, outgoing = GV__SLOT__INIT;
    Gv__Layout found = GV__LAYOUT__INIT;
    size_t end = 0;
    *layout = NULL;
    if (find_slot(event, "prev_", &outgoing))
        found.outgoing = &outgoing;
    if (!find_slot(event, found.outgoing ? "next_" : "", &subject) ||
        !find_field(event, "common_", "pid", 4, &found.running) ||
        !mark_fields(event->format.common_fields, mask, &end) ||
        !mark_fields(event->format.fields, mask, &end))
        return 0;

    /* The record is a C struct, as aligned as its widest number. Perf then pads it, so that it
     * and its 4-byte size come to a multiple of 8. */
    for (const struct tep_format_field *field = event->format.fields; field; field = field->next)
        if (field->elementsize == 8)
            end = (end + 7) / 8 * 8;
    found.subject = &subject;
    found.mask = (ProtobufCBinaryData){(end + 4 + 7) / 8 * 8 - 4, mask};
    if (!gv_codec_accepts(&found))
        return 0;
    *layout = gv_message_copy(&found.base, arena);
    return *layout ? 0 : gv_fail_memory(error);
}
