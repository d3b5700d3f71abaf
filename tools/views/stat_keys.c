#include "tools/views/stat_keys.h"

#include <poll.h>

#include "common/memory.h"

static struct gv_keys *holder; /* of the terminal, if any */

static bool in_foreground(void)
{
    return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static void give_back(void)
{
    gv_keys_clear(holder);
}

void gv_keys_take(struct gv_keys *keys)
{
    if (!in_foreground() || tcgetattr(STDIN_FILENO, &keys->before) < 0)
        return;
    struct termios single = keys->before;
    single.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    single.c_cc[VMIN] = 1;
    single.c_cc[VTIME] = 0;
    keys->taken = tcsetattr(STDIN_FILENO, TCSANOW, &single) == 0;
    holder = keys;
    gv_memory_undo_on_failure(give_back);
}

void gv_keys_clear(struct gv_keys *keys)
{
    if (keys->taken && in_foreground())
        tcsetattr(STDIN_FILENO, TCSANOW, &keys->before);
    keys->taken = false;
    if (keys == holder)
        gv_memory_undo_on_failure(NULL);
}

char gv_keys_next(const struct gv_keys *keys)
{
    char key;
    bool pressed = keys->taken && poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) > 0 &&
                   in_foreground() && read(STDIN_FILENO, &key, 1) == 1;
    return (char)(pressed ? key : 0);
}
