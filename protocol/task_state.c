#include "protocol/task_state.h"

#include <string.h>

enum {
    /* Since Linux 4.14 there are eight flags, of which "idle" is the last. */
    FLAG_COUNT = 8,
    ALL_FLAGS = 0xff,
    IDLE = 0x80,
    PREEMPTED = 0x100,
};

/* The print format names the state's bits, as in { 0x02, "D" }. Those that it leaves unnamed,
 * such as the one for preemption, block nothing. */
static struct gv_state_bits named_bits(const char *format)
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
        bits.stopped |= end[1] == 'T' || end[1] == 't' ? bit : 0;
        bits.dead |= strchr("XZx", end[1]) ? bit : 0;
    }
    return bits;
}

struct gv_state_bits gv_state_bits_of(const char *format)
{
    struct gv_state_bits bits = named_bits(format);
    /* Some kernels give the names of constants here. These have held since Linux 4.14. */
    return bits.blocked
               ? bits
               : (struct gv_state_bits){
                     .blocked = ALL_FLAGS, .uninterruptible = 2, .stopped = 0xc, .dead = 0x30};
}

Gv__StateEncoding gv_state_encoding_of(const Gv__EventType *type)
{
    if (type->state_encoding != GV__STATE_ENCODING__STATE_UNTESTED)
        return type->state_encoding;
    if (named_bits(type->format).blocked != ALL_FLAGS || !strstr(type->format, "\"I\""))
        return GV__STATE_ENCODING__STATE_FLAGS;
    /* The commit that replaced the index also moved the bit for preemption from here. */
    return strstr(type->format, "prev_state & 0x1000 ?") ? GV__STATE_ENCODING__STATE_INDEX
                                                         : GV__STATE_ENCODING__STATE_UNTESTED;
}

uint32_t gv_state_flags(Gv__StateEncoding encoding, uint32_t recorded, bool may_idle)
{
    if (encoding == GV__STATE_ENCODING__STATE_SHIFTED)
        return recorded != PREEMPTED ? recorded >> 1 : may_idle ? IDLE : PREEMPTED;
    if (encoding == GV__STATE_ENCODING__STATE_INDEX && recorded && recorded <= FLAG_COUNT)
        return 1U << (recorded - 1);
    return recorded;
}

bool gv_comm_may_idle(const char *comm)
{
    return !strncmp(comm, "kworker/", strlen("kworker/")) || !strncmp(comm, "rcu_", strlen("rcu_"));
}
