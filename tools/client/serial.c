#include "tools/client/serial.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <termios.h>

static int set_speed(struct termios *line, uint32_t baud, struct gv_error *error)
{
    static const struct {
        uint32_t baud;
        speed_t speed;
    } speeds[] = {
        {9600, B9600},       {19200, B19200},     {38400, B38400},     {57600, B57600},
        {115200, B115200},   {230400, B230400},   {460800, B460800},   {921600, B921600},
        {1000000, B1000000}, {1500000, B1500000}, {2000000, B2000000}, {3000000, B3000000},
    };
    for (size_t i = 0; i < GV_LENGTH(speeds); i++)
        if (speeds[i].baud == baud)
            return cfsetspeed(line, speeds[i].speed);
    gv_fail_usage(error, "%u is no standard speed of a serial line", baud);
    return gv_cure(error, "give one such as 115200, or set it with stty and give none");
}

int gv_serial_open(const struct gv_address *address, struct gv_error *error)
{
    struct termios line;
    GV_SCOPED(gv_close) int fd = open(address->path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || tcgetattr(fd, &line) < 0)
        return gv_fail_errno(error, errno, "cannot open the serial line");
    if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        gv_fail(error, "another program has the serial line");
        return gv_cure(error, "close the terminal or the gavial that is using it");
    }
    cfmakeraw(&line);
    line.c_iflag &= ~(tcflag_t)IXOFF;
    line.c_cflag |= CLOCAL | CREAD;
    if (address->baud && set_speed(&line, address->baud, error) < 0)
        return -1;
    if (tcsetattr(fd, TCSANOW, &line) < 0 || tcflush(fd, TCIFLUSH) < 0)
        return gv_fail_errno(error, errno, "cannot set the serial line up");
    return gv_take_fd(&fd);
}
