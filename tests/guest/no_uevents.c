/* Preloaded, it makes a board that sends no uevent: the socket opens, and stays silent. */
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    const void *bound = address.__sockaddr__;
    const struct sockaddr_nl no_groups = {.nl_family = AF_NETLINK};
    if (address.__sockaddr__->sa_family == AF_NETLINK)
        bound = &no_groups;
    return (int)syscall(SYS_bind, fd, bound, size);
}
