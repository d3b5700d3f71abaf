#include "tools/model/syscall_events.h"

#define LARGEST_ERRNO 4095

uint8_t gv_event_word_size(const struct gv_event *event)
{
    const struct gv_event_type *type = event->type;
    /* The preset asks only for calls that have these numbers in 32-bit programs. */
    if (type->syscall_names && !strcmp(type->message->filter, GV_FUTEX_32_FILTER))
        return 4;
    return (uint8_t)gv_sample_word_size(event->sample, type->kernel_word_size);
}

const char *gv_event_syscall_name(const struct gv_event *event)
{
    if (!event->type->syscall_names)
        return NULL;
    return gv_syscall_name(event->type->syscall_names, gv_event_word_size(event),
                           gv_event_number(event, GV_FIELD_OPERATION));
}

int64_t gv_syscall_result(const struct gv_event_type *type, struct gv_bytes raw, uint8_t word_size)
{
    struct gv_bytes bytes = gv_field_bytes(type->fields[GV_FIELD_RESULT], raw);
    bytes.size = GV_MIN(bytes.size, word_size);
    return (int64_t)gv_field_number(bytes, true);
}

int gv_syscall_error(const struct gv_event_type *type, struct gv_bytes raw, uint8_t word_size)
{
    int64_t result = type->fields[GV_FIELD_RESULT] ? gv_syscall_result(type, raw, word_size) : 0;
    return result < 0 && result >= -LARGEST_ERRNO ? (int)-result : 0;
}

const char *gv_errno_name(int number)
{
    enum {
        FIRST_OF_KERNEL = 512,
    };
    static const char *const of_kernel[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
                                            "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
    size_t place = (size_t)number - FIRST_OF_KERNEL;
    return place < GV_LENGTH(of_kernel) ? of_kernel[place] : strerrorname_np(number);
}
