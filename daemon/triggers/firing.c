#include "daemon/triggers/firing.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

void gv_firing_hold(struct gv_held_firing *held, const Gv__Firing *firing)
{
    Gv__Firing *message = &held->message;
    *message = *firing;
    message->comm.len = GV_MIN(firing->comm.len, sizeof(held->comm));
    message->text.len = GV_MIN(firing->text.len, sizeof(held->text));
    if (message->comm.len)
        memcpy(held->comm, firing->comm.data, message->comm.len);
    if (message->text.len)
        memcpy(held->text, firing->text.data, message->text.len);
}

Gv__Firing *gv_held_firing(struct gv_held_firing *held)
{
    held->message.comm.data = held->comm;
    held->message.text.data = held->text;
    return &held->message;
}

struct gv_firing_cause gv_firing_cause_of(const Gv__Firing *firing)
{
    uint32_t uid = firing->marker_owner_case ? firing->uid : 0;
    uint64_t seed = (uint64_t)uid << 32 | (uint32_t)firing->kind;
    return (struct gv_firing_cause){
        .origin = firing->kind == GV__FIRING__KIND__RECOVERY ? GV_ORIGIN_RECOVERY
                  : uid && uid != geteuid()                  ? GV_ORIGIN_USER
                                                             : GV_ORIGIN_BOARD,
        .hash = XXH3_64bits_withSeed(firing->trigger, strlen(firing->trigger), seed),
    };
}
