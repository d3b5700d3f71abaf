#include "daemon/server/serial.h"

#include <termios.h>

struct gv_serial {
    int fd;
    struct termios before;
};

struct gv_serial *gv_serial_new(int fd, struct gv_error *error)
{
    GV_AUTO(free) struct gv_serial *serial = malloc(sizeof(*serial));
    if (serial && tcgetattr(fd, &serial->before) == 0) {
        struct termios raw = serial->before;
        cfmakeraw(&raw);
        raw.c_iflag &= ~(tcflag_t)IXOFF;
        serial->fd = fd;
        if (tcsetattr(fd, TCSANOW, &raw) == 0)
            return GV_TAKE(serial);
    }
    gv_fail_errno(error, errno, "cannot set the serial line up");
    return NULL;
}

void gv_serial_free(struct gv_serial *serial)
{
    if (serial)
        tcsetattr(serial->fd, TCSANOW, &serial->before);
    free(serial);
}

bool gv_serial_find_client(const struct gv_serial *serial, struct gv_reader *reader)
{
    struct gv_bytes rest = gv_reader_rest(reader);
    for (size_t at = 0; at + GV_PREAMBLE_SIZE <= rest.size; at++) {
        if (!gv_preamble_may_start((struct gv_bytes){rest.data + at, GV_MAGIC_SIZE}))
            continue;
        reader->used += at;
        reader->opened = reader->searching = false;
        tcflush(serial->fd, TCOFLUSH);
        return true;
    }
    return false;
}

bool gv_serial_is_interrupted(const struct gv_serial *serial, const struct gv_reader *reader)
{
    struct gv_bytes rest = gv_reader_rest(reader);
    return rest.size && rest.data[rest.size - 1] == serial->before.c_cc[VINTR] &&
           !memmem(rest.data, rest.size, "gF", 2);
}
