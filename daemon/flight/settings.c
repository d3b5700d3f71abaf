#include "daemon/flight/settings.h"

#include "common/clock.h"
#include "common/units.h"

/* The list of them is one message. */
#define MAX_SNAPSHOTS 1000
#define MIN_SPACE (64 * GV_KIB)

static int set_most(void *field, const char *value, struct gv_error *error)
{
    uint64_t number;
    if (gv_parse_number(value, 1, MAX_SNAPSHOTS, &number, error) < 0)
        return -1;
    *(uint32_t *)field = (uint32_t)number;
    return 0;
}

static int set_space(void *field, const char *value, struct gv_error *error)
{
    if (gv_parse_size(value, field, error) < 0)
        return -1;
    return *(uint64_t *)field >= MIN_SPACE ? 0
                                           : gv_fail_usage(error, "'%s' is less than %s", value,
                                                           gv_format_size(MIN_SPACE).text);
}

#define FIELD(name) offsetof(struct gv_flight_settings, name)

static const struct gv_option table[] = {
    {"snapshots", 0, "DIR", "save snapshots here (/var/lib/gavial)", gv_set_string,
     FIELD(shelf.folder)},
    {"max-snapshots", 0, "N", "keep at most N of them (20)", set_most, FIELD(shelf.most)},
    {"snapshot-space", 0, "SIZE", "and no more than SIZE in all (128M)", set_space,
     FIELD(shelf.space)},
    {"snapshot-interval", 0, "TIME", "save one of each cause in TIME (10s)", gv_set_time,
     FIELD(shelf.interval)},
    {"flight-log", 0, "FILE", "keep the history in FILE too, where it outlives the daemon",
     gv_set_string, FIELD(log)},
    {"flight-socket", 0, "PATH", "where --flight listens (/run/gavial-flight/socket)",
     gv_set_string, FIELD(socket)},
    {0},
};

void gv_flight_settings_init(struct gv_flight_settings *settings)
{
    *settings = (struct gv_flight_settings){
        .shelf = {.folder = "/var/lib/gavial",
                  .most = 20,
                  .space = 128 * GV_MIB,
                  .interval = 10 * GV_SECOND},
        .socket = "/run/gavial-flight/socket",
    };
}

struct gv_option_group gv_flight_settings_group(struct gv_flight_settings *settings)
{
    return (struct gv_option_group){table, settings, "Snapshot options", .common = ""};
}
