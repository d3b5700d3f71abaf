#include "daemon/signals/poller.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/thread.h"
#include "protocol/message.h"

#define SLOW (10 * GV_MILLISECOND)
#define OVERDUE GV_SECOND

enum {
    MAX_THREADS = 16,
    STACK_SIZE = 256 * 1024,
};

enum state {
    IDLE,
    WANTED,
    READING,
    DONE,
};

struct reading {
    enum state state;
    bool slow;
    uint64_t asked_at; /* or when it was last said to be overdue */
    uint64_t time;
    struct gv_value_record record;
    int fd; /* kept open by the first sensor of a file that the loop reads; else -1 */
};

struct gv_poller {
    uint16_t first_type;
    struct gv_sensors sensors;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t wanted;
    struct reading *readings;
    size_t threads;
    bool abandoned; /* by its capture; the last thread to leave frees it */
};

static void destroy(struct gv_poller *poller)
{
    for (size_t i = 0; poller->readings && i < poller->sensors.list.count; i++)
        gv_close(&poller->readings[i].fd);
    free(poller->readings);
    gv_sensors_clear(&poller->sensors);
    pthread_cond_destroy(&poller->wanted);
    pthread_mutex_destroy(&poller->lock);
    free(poller);
}

/* Opened anew each time, since a program may replace its file and a driver may come and go. */
static struct gv_value_record read_slowly(struct gv_sensor *sensor)
{
    char text[128];
    GV_SCOPED(gv_close) int fd = open(sensor->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
    struct gv_value_record record = {.failure = errno};
    if (size >= 0) {
        text[size] = 0;
        gv_sensor_parse(sensor, text, 0, &record);
    }
    return record;
}

static struct reading *next_wanted(const struct gv_poller *poller)
{
    struct reading *slow = NULL;
    for (size_t i = 0; i < poller->sensors.list.count; i++) {
        struct reading *reading = &poller->readings[i];
        if (reading->state == WANTED && !reading->slow)
            return reading;
        if (reading->state == WANTED && (!slow || reading->time < slow->time))
            slow = reading;
    }
    return slow;
}

static void *work(void *context)
{
    struct gv_poller *poller = context;
    pthread_mutex_lock(&poller->lock);
    while (!poller->abandoned) {
        struct reading *reading = next_wanted(poller);
        if (!reading) {
            pthread_cond_wait(&poller->wanted, &poller->lock);
            continue;
        }
        reading->state = READING;
        pthread_mutex_unlock(&poller->lock);
        uint64_t begun = gv_now();
        struct gv_value_record record =
            read_slowly(&poller->sensors.list.items[reading - poller->readings]);
        pthread_mutex_lock(&poller->lock);
        reading->record = record;
        reading->time = gv_now();
        reading->slow = reading->time - begun > SLOW;
        reading->state = DONE;
    }
    bool last = --poller->threads == 0;
    pthread_mutex_unlock(&poller->lock);
    if (last)
        destroy(poller);
    return NULL;
}

static bool start_thread(struct gv_poller *poller)
{
    pthread_t thread;
    return gv_thread_start(&thread, STACK_SIZE, work, poller) == 0 && pthread_detach(thread) == 0;
}

static void write_value(const struct gv_poller *poller, struct gv_outlet *outlet, size_t index,
                        uint64_t time, struct gv_value_record record)
{
    gv_outlet_write(outlet,
                    (struct gv_sample){time, .event = (uint16_t)(poller->first_type + index),
                                       .raw = {(const uint8_t *)&record, sizeof(record)}});
}

/* Called with the lock held. */
static void collect(struct gv_poller *poller, struct gv_outlet *outlet)
{
    for (size_t i = 0; i < poller->sensors.list.count; i++) {
        struct reading *reading = &poller->readings[i];
        if (reading->state != DONE)
            continue;
        reading->state = IDLE;
        write_value(poller, outlet, i, reading->time, reading->record);
    }
}

void gv_poller_collect(struct gv_poller *poller, struct gv_outlet *outlet)
{
    pthread_mutex_lock(&poller->lock);
    collect(poller, outlet);
    pthread_mutex_unlock(&poller->lock);
}

static void ask_threads(struct gv_poller *poller, struct gv_outlet *outlet, uint64_t now)
{
    size_t asked = 0, slow = 0, stuck = 0, starved = 0;
    pthread_mutex_lock(&poller->lock);
    collect(poller, outlet);
    for (size_t i = 0; i < poller->sensors.list.count; i++) {
        struct reading *reading = &poller->readings[i];
        if (!gv_sensor_may_block(&poller->sensors.list.items[i]))
            continue;
        starved += reading->state == WANTED;
        if (reading->state == IDLE) {
            reading->state = WANTED;
            reading->asked_at = now;
        } else if (now - reading->asked_at >= OVERDUE) {
            reading->asked_at = now;
            write_value(poller, outlet, i, now, (struct gv_value_record){.failure = ETIMEDOUT});
        }
        stuck += reading->state == READING;
        asked += reading->state == WANTED;
        slow += reading->state == WANTED && reading->slow;
    }
    /* Any that never got their turn may be slow too. */
    size_t needed = GV_MIN(asked, 1 + slow + starved);
    while (poller->threads < GV_MIN(stuck + needed, MAX_THREADS) && start_thread(poller))
        poller->threads++;
    pthread_mutex_unlock(&poller->lock);
    while (needed--)
        pthread_cond_signal(&poller->wanted);
}

static bool opens_file(const struct gv_poller *poller, size_t index)
{
    const struct gv_sensor *sensor = &poller->sensors.list.items[index];
    return !gv_sensor_may_block(sensor) && (!index || gv_sensor_may_block(sensor - 1) ||
                                            strcmp(sensor->path, sensor[-1].path) != 0);
}

void gv_poller_poll(struct gv_poller *poller, struct gv_outlet *outlet)
{
    uint64_t now = gv_now();
    ask_threads(poller, outlet, now);
    char text[4096] = "";
    int failure = 0;
    for (size_t i = 0; i < poller->sensors.list.count; i++) {
        struct gv_sensor *sensor = &poller->sensors.list.items[i];
        if (gv_sensor_may_block(sensor))
            continue;
        if (opens_file(poller, i)) {
            int *fd = &poller->readings[i].fd;
            if (*fd < 0)
                *fd = open(sensor->path, O_RDONLY | O_CLOEXEC);
            ssize_t size = *fd < 0 ? -1 : pread(*fd, text, sizeof(text) - 1, 0);
            failure = size < 0 ? errno : 0;
            text[GV_MAX(size, 0)] = 0;
        }
        struct gv_value_record record = {.failure = failure};
        if (failure || gv_sensor_parse(sensor, text, now, &record))
            write_value(poller, outlet, i, now, record);
    }
}

static bool add_type(const struct gv_sensor *sensor, uint64_t period, Gv__Attrs *attrs,
                     struct gv_arena *arena)
{
    Gv__EventType *type = GV_MESSAGE_ADD(attrs, events, &gv__event_type__descriptor, arena);
    Gv__Sensor *message = gv_message_new(&gv__sensor__descriptor, arena);
    if (!type || !message)
        return false;
    type->kind = GV__EVENT_TYPE__KIND__VALUE;
    type->parts = GV_PART_RAW;
    type->period = period;
    type->sensor = message;
    message->kind = sensor->kind;
    return gv_message_set_text(&type->name, sensor->name, arena) &&
           gv_message_set_text(&message->unit, sensor->unit, arena) &&
           gv_message_set_text(&message->source, sensor->path, arena) &&
           gv_message_set_text(&message->cpus, sensor->cpus, arena);
}

static bool set_up(struct gv_poller *poller, const struct gv_polled_files *files, uint64_t period,
                   Gv__Attrs *attrs, struct gv_arena *arena)
{
    pthread_mutex_init(&poller->lock, NULL);
    pthread_cond_init(&poller->wanted, NULL);
    poller->first_type = (uint16_t)attrs->n_events;
    if (!gv_sensors_find(&poller->sensors, "", files))
        return false;
    poller->readings = calloc(poller->sensors.list.count + 1, sizeof(*poller->readings));
    for (size_t i = 0; poller->readings && i < poller->sensors.list.count; i++)
        poller->readings[i].fd = -1;
    GV_EACH (sensor, &poller->sensors.list)
        if (!add_type(sensor, period, attrs, arena))
            return false;
    if (poller->sensors.partial) {
        Gv__Problem *note = GV_MESSAGE_ADD(attrs, notes, &gv__problem__descriptor, arena);
        if (!note)
            return false;
        note->cause = "the board has more than 256 sensors, and the rest are not polled";
        note->cure = "name those that matter with gaviald's --poll-file, which come first";
    }
    return poller->readings;
}

struct gv_poller *gv_poller_new(const struct gv_polled_files *files, uint64_t period,
                                Gv__Attrs *attrs, struct gv_arena *arena, struct gv_error *error)
{
    struct gv_poller *poller = calloc(1, sizeof(*poller));
    if (poller && set_up(poller, files, period, attrs, arena))
        return poller;
    gv_poller_free(poller);
    gv_fail_memory(error);
    return NULL;
}

void gv_poller_free(struct gv_poller *poller)
{
    if (!poller)
        return;
    pthread_mutex_lock(&poller->lock);
    poller->abandoned = true;
    bool last = !poller->threads;
    pthread_cond_broadcast(&poller->wanted);
    pthread_mutex_unlock(&poller->lock);
    if (last)
        destroy(poller);
}
