#include "protocol/task_state.h"

#include <string.h>

/* The print format names the state's bits, as in { 0x02, "D" }. Those that it leaves unnamed,
 * such as the one for preemption, block nothing. */
struct gv_state_bits gv_state_bits_of(const char *format)
{
    struct gv_state_bits bits = {0};
    const char *at = strstr(format, "__print_flags(");
    while (at && (at = strchr(at + 1, '{'))) {
        char *end;
        uint32_t bit = (uint32_t)strtoul(at + 1, &end, 0);
        end += strspn(end, ", ");
        if (end[0] != '"' || !end[1] || end[2] != '"')
            continue;
        bits.blocked |= bit;
        bits.uninterruptible |= end[1] == 'D' ? bit : 0;
        bits.unloaded |= end[1] == 'N' ? bit : 0;
        bits.dead |= strchr("XZx", end[1]) ? bit : 0;
    }
    /* Some kernels give the names of constants here. These have held since Linux 4.14. */
    return bits.blocked
               ? bits
               : (struct gv_state_bits){.blocked = 0xff, .uninterruptible = 2, .dead = 0x30};
}
