#include "daemon/server/lease.h"

#include <inttypes.h>
#include <sys/random.h>

#include "common/file.h"
#include "protocol/message.h"

#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

enum {
    /* With fewer marks than reads, the log keeps a little more and a gap begins a little early. */
    MAX_MARKS = 1024,
};

/* Never waits: early in a boot, getrandom may. */
static int make_secret(struct gv_lease *lease, struct gv_error *error)
{
    const ssize_t size = sizeof(lease->secret);
    if (getrandom(lease->secret, size, GRND_NONBLOCK) == size)
        return 0;
    GV_SCOPED(gv_close) int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, lease->secret, size) == size
               ? 0
               : gv_fail_errno(error, errno, "cannot read /dev/urandom");
}

int gv_lease_begin(struct gv_lease *lease, struct gv_consumer *consumer, bool may_return,
                   struct gv_error *error)
{
    uint64_t grace = gv_capture_options(consumer->capture)->grace;
    *lease = (struct gv_lease){true, grace && may_return, grace, .fallback = consumer->cursor};
    if (!lease->resumable)
        return 0;
    consumer->fallback = &lease->fallback;
    return make_secret(lease, error);
}

void gv_lease_end(struct gv_lease *lease, struct gv_consumer *consumer)
{
    gv_consumer_detach(consumer);
    GV_RELEASE(&lease->marks);
    *lease = (struct gv_lease){0};
}

static uint64_t quiet_time(const struct gv_capture *capture)
{
    if (!gv_capture_withholds(capture))
        return 0;
    Gv__CaptureStatus status;
    gv_capture_describe(capture, &status);
    uint64_t duration = gv_capture_options(capture)->duration;
    return duration ? duration - GV_MIN(status.age_ns, duration) : UINT64_MAX;
}

Gv__Lease *gv_lease_describe(const struct gv_lease *lease, const struct gv_consumer *consumer,
                             uint64_t run, struct gv_arena *arena)
{
    Gv__Lease *terms = gv_message_new(&gv__lease__descriptor, arena);
    if (!terms)
        return NULL;
    terms->grace_ns = lease->grace;
    terms->quiet_ns = quiet_time(consumer->capture);
    if (!lease->resumable)
        return terms;
    char boot_id[64];
    gv_file_text(boot_id, sizeof(boot_id), BOOT_ID_FILE);
    terms->ticket = gv_message_new(&gv__ticket__descriptor, arena);
    if (!terms->ticket || !gv_message_set_text(&terms->ticket->boot_id, boot_id, arena))
        return NULL;
    terms->ticket->daemon_run = run;
    terms->ticket->secret = (ProtobufCBinaryData){sizeof(lease->secret), (uint8_t *)lease->secret};
    return terms;
}

void gv_lease_mark(struct gv_lease *lease, const struct gv_consumer *consumer)
{
    if (!lease->resumable)
        return;
    lease->furthest = GV_MAX(lease->furthest, consumer->cursor.sequence);
    if (lease->marks.count == MAX_MARKS)
        lease->marks.count--;
    (void)GV_PUSH(&lease->marks, consumer->cursor);
}

void gv_lease_acknowledge(struct gv_lease *lease, uint64_t sequence)
{
    struct gv_log_cursor *marks = lease->marks.items;
    size_t passed = 0;
    while (passed < lease->marks.count && marks[passed].sequence <= sequence)
        lease->fallback = marks[passed++];
    lease->marks.count -= passed;
    if (passed)
        memmove(marks, marks + passed, lease->marks.count * sizeof(*marks));
}

bool gv_lease_matches(const struct gv_lease *lease, const Gv__Ticket *ticket)
{
    if (!lease->resumable || ticket->secret.len != sizeof(lease->secret))
        return false;
    /* In the same time, however much of it is right. */
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < sizeof(lease->secret); i++)
        difference |= lease->secret[i] ^ ticket->secret.data[i];
    return !difference;
}

bool gv_lease_is_of_this_boot(const Gv__Ticket *ticket)
{
    char boot_id[64];
    gv_file_text(boot_id, sizeof(boot_id), BOOT_ID_FILE);
    return !strcmp(boot_id, ticket->boot_id);
}

int gv_lease_move(struct gv_lease *from, struct gv_consumer *old, struct gv_lease *to,
                  struct gv_consumer *consumer, uint64_t sequence, struct gv_error *error)
{
    if (sequence < from->fallback.sequence || sequence > from->furthest)
        return gv_fail(error,
                       "cannot resume after frame %" PRIu64 ": the last one received lies between "
                       "%" PRIu64 " and %" PRIu64,
                       sequence, from->fallback.sequence, from->furthest);
    gv_consumer_attach(consumer, old->capture, old->owner);
    old->owner = false;
    gv_consumer_detach(old);
    *to = *from;
    *from = (struct gv_lease){0};
    gv_lease_acknowledge(to, sequence);
    to->marks.count = 0;
    consumer->fallback = &to->fallback;
    gv_consumer_rewind(consumer, sequence);
    to->fallback = consumer->cursor;
    return 0;
}
