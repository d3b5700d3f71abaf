/* The numbers that a board offers in files, and how to read each. */
#pragma once

#include "common/arena.h"
#include "common/buffer.h"
#include "common/error.h"
#include "common/vector.h"
#include "protocol/capture.pb-c.h"
#include "protocol/signals.h"

enum {
    GV_MAX_SENSORS = 256,
    GV_MAX_POLLED_FILES = 64,
};

/* Files that the daemon's configuration names, each as [NAME=]PATH[,UNIT]; borrowed. */
struct gv_polled_files {
    GV_VECTOR(const char *) list;
};

/* An option's setter. */
int gv_set_polled_file(void *field, const char *value, struct gv_error *error);

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there are few, and tables read so */
struct gv_sensor {
    const char *name;
    Gv__Sensor__Kind kind;
    const char *unit;
    const char *path;
    const char *cpus;
    const char *key;  /* what its line begins with, in a file of several values; or NULL */
    int32_t exponent; /* from the file's unit to `unit` */

    uint64_t last_total; /* of pressure, which the kernel gives as time so far */
    uint64_t last_time;
};

/* All zeroes is an empty list. */
struct gv_sensors {
    GV_VECTOR(struct gv_sensor) list; /* those of one file are side by side */
    bool partial;                     /* there were more than GV_MAX_SENSORS */
    struct gv_arena arena;
};

/* Reads no sensor, so none can hold it up. `root` is "" but in tests. False when out of memory. */
bool gv_sensors_find(struct gv_sensors *sensors, const char *root,
                     const struct gv_polled_files *files);
void gv_sensors_clear(struct gv_sensors *sensors);

/* Whether reading it may wait for a bus, a device or a file system. */
bool gv_sensor_may_block(const struct gv_sensor *sensor);
/* Takes its value out of its file's text, read at `time`. False if it needs a second reading. */
bool gv_sensor_parse(struct gv_sensor *sensor, const char *text, uint64_t time,
                     struct gv_value_record *record);
