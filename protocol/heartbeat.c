#include "protocol/heartbeat.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "protocol/message.h"

#define LEAST_PATIENCE (5 * GV_SECOND)
#define MOST_PATIENCE (60 * GV_SECOND)

int gv_heartbeat_write(struct gv_buffer *out, uint64_t sequence, bool done, struct gv_error *error)
{
    Gv__Heartbeat heartbeat = GV__HEARTBEAT__INIT;
    heartbeat.sequence = sequence;
    heartbeat.done = done;
    return gv_message_write(out, GV_FRAME_HEARTBEAT, 0, &heartbeat.base, error);
}

uint64_t gv_heartbeat_patience(int fd)
{
    /* Behind a full queue, one lost segment holds up the stream for a few round trips. */
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
    uint64_t round_trip = ((uint64_t)info.tcpi_rtt + info.tcpi_rttvar) * GV_MICROSECOND;
    return GV_MIN(LEAST_PATIENCE + 4 * round_trip, MOST_PATIENCE);
}

struct gv_label gv_format_grace(uint64_t ns)
{
    struct gv_label label;
    snprintf(label.text, sizeof(label.text), "%.10g s", (double)ns / (double)GV_SECOND);
    return label;
}
