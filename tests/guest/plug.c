/*
 * plug [CPU STATE PAUSE_MS]...
 *
 * Takes CPUs offline (STATE 0) and online (1). For each step it prints the CPU, the state, and the
 * times before and after. Unlike a shell it leaves only microseconds between steps.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"

int main(int argc, char **argv)
{
    for (int i = 1; i + 2 < argc; i += 3) {
        char path[128];
        snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%s/online", argv[i]);
        int fd = open(path, O_WRONLY);
        uint64_t before = gv_now();
        if (fd < 0 || write(fd, argv[i + 1], 1) != 1) {
            perror(path);
            return 1;
        }
        printf("%s %s %" PRIu64 " %" PRIu64 "\n", argv[i], argv[i + 1], before, gv_now());
        close(fd);
        usleep((useconds_t)strtoul(argv[i + 2], NULL, 10) * 1000);
    }
    return 0;
}
