#include "daemon/system/hotplug.h"

#include <errno.h>
#if GV_HAVE_UDEV
#include <libudev.h>
#endif

#include "daemon/system/workers.h"

struct gv_hotplug {
    gv_hotplug_callback *callback;
    void *context;
    struct event *timer;
    struct event *readable;
    struct udev *udev;
    struct udev_monitor *monitor;
};

#if GV_HAVE_UDEV

/* The kernel's own uevents come first, and need no udevd. */
static int open_monitor(struct gv_hotplug *hotplug, struct gv_error *error)
{
    hotplug->udev = udev_new();
    if (hotplug->udev)
        hotplug->monitor = udev_monitor_new_from_netlink(hotplug->udev, "kernel");
    if (hotplug->monitor &&
        udev_monitor_filter_add_match_subsystem_devtype(hotplug->monitor, "cpu", NULL) >= 0 &&
        udev_monitor_enable_receiving(hotplug->monitor) >= 0)
        return udev_monitor_get_fd(hotplug->monitor);
    gv_fail_errno(error, errno, "cannot listen for uevents");
    return gv_cure(error, "allow AF_NETLINK sockets, in a kernel with CONFIG_NET");
}

static void close_monitor(struct gv_hotplug *hotplug)
{
    udev_monitor_unref(hotplug->monitor);
    udev_unref(hotplug->udev);
}

static int receive_cpu(struct gv_hotplug *hotplug)
{
    struct udev_device *device = udev_monitor_receive_device(hotplug->monitor);
    const char *number = device ? udev_device_get_sysnum(device) : NULL;
    int cpu = number ? (int)strtol(number, NULL, 10) : -1;
    udev_device_unref(device);
    return cpu;
}

#else

static int open_monitor(struct gv_hotplug *hotplug, struct gv_error *error)
{
    gv_fail(error, "this gaviald was built without libudev");
    return gv_cure(error, "build it with -Dudev=enabled");
}

static void close_monitor(struct gv_hotplug *hotplug)
{
}

static int receive_cpu(struct gv_hotplug *hotplug)
{
    return -1;
}

#endif

static void on_uevent(evutil_socket_t fd, short what, void *context)
{
    struct gv_hotplug *hotplug = context;
    int cpu = receive_cpu(hotplug);
    if (cpu >= 0)
        hotplug->callback(hotplug->context, cpu);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct gv_hotplug *hotplug = context;
    hotplug->callback(hotplug->context, -1);
}

struct gv_hotplug *gv_hotplug_new(struct event_base *base, gv_hotplug_callback *callback,
                                  void *context, struct gv_error *error)
{
    struct gv_hotplug *hotplug = calloc(1, sizeof(*hotplug));
    if (hotplug)
        hotplug->timer = event_new(base, -1, EV_PERSIST, on_timer, hotplug);
    if (!hotplug || !hotplug->timer ||
        event_add(hotplug->timer, &(struct timeval){.tv_sec = 1}) < 0) {
        gv_fail_memory(error);
        gv_hotplug_free(hotplug);
        return NULL;
    }
    hotplug->callback = callback;
    hotplug->context = context;
    int fd = open_monitor(hotplug, &(struct gv_error){0});
    if (fd >= 0)
        hotplug->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_uevent, hotplug);
    if (hotplug->readable)
        event_add(hotplug->readable, NULL);
    return hotplug;
}

void gv_hotplug_free(struct gv_hotplug *hotplug)
{
    if (!hotplug)
        return;
    gv_event_free(hotplug->timer);
    gv_event_free(hotplug->readable);
    close_monitor(hotplug);
    free(hotplug);
}

int gv_hotplug_check(struct gv_error *error)
{
    struct gv_hotplug hotplug = {0};
    int fd = open_monitor(&hotplug, error);
    close_monitor(&hotplug);
    return fd < 0 ? -1 : 0;
}
