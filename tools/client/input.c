#include "tools/client/input.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#define READ_SIZE (128 * GV_KIB)

void gv_input_clear(struct gv_input *input)
{
    gv_reader_clear(&input->reader);
}

/* Returns GV_INPUT_FRAME if it is worth looking for one again. */
static enum gv_input_result fill(struct gv_input *input, int timeout_ms, struct gv_error *error)
{
    struct pollfd waits[] = {{input->fd, POLLIN}, {input->wake_fd, POLLIN}};
    int ready = poll(waits, GV_LENGTH(waits), timeout_ms);
    if (ready < 0)
        return errno == EINTR ? GV_INPUT_FRAME
                              : gv_fail_errno(error, errno, "cannot wait for input");
    if (ready == 0)
        return GV_INPUT_TIMEOUT;
    eventfd_t wakes;
    if (waits[1].revents && eventfd_read(input->wake_fd, &wakes) == 0)
        return GV_INPUT_WOKEN;
    if (!waits[0].revents)
        return GV_INPUT_FRAME;

    uint8_t *room = gv_reader_room(&input->reader, READ_SIZE);
    ssize_t got = input->transport ? gv_transport_read(input->transport, room, READ_SIZE)
                                   : read(input->fd, room, READ_SIZE);
    if (got == 0 || (got < 0 && (errno == ECONNRESET || errno == ETIMEDOUT ||
                                 errno == EHOSTUNREACH || errno == ENETUNREACH)))
        return GV_INPUT_END;
    if (got < 0 && errno != EINTR && errno != EAGAIN)
        return gv_fail_errno(error, errno, "cannot read it");
    gv_reader_filled(&input->reader, (size_t)GV_MAX(got, 0));
    /* A serial line may still carry what was meant for its last client. */
    if (input->transport && input->transport->kind == GV_ADDRESS_SERIAL)
        while (!input->reader.opened && !gv_preamble_may_start(gv_reader_rest(&input->reader)))
            input->reader.used++;
    return GV_INPUT_FRAME;
}

enum gv_input_result gv_input_next(struct gv_input *input, struct gv_frame *frame, int timeout_ms,
                                   struct gv_error *error)
{
    for (;;) {
        switch (gv_reader_next(&input->reader, frame, error)) {
        case GV_READ_ERROR:
            return GV_INPUT_ERROR;
        case GV_READ_FRAME:
            return GV_INPUT_FRAME;
        case GV_READ_DAMAGE:
            return GV_INPUT_DAMAGE;
        case GV_READ_MORE:
            break;
        }
        enum gv_input_result result = fill(input, timeout_ms, error);
        if (result != GV_INPUT_FRAME)
            return result;
    }
}
