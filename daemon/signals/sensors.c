#include "daemon/signals/sensors.h"

#include <ctype.h>
#include <glob.h>

#include "common/cpuset.h"
#include "common/file.h"
#include "common/text.h"

#define MOST_DIGITS 100000000000000000LL

/* The parts of [NAME=]PATH[,UNIT]. A path begins with a slash, so it may hold an equals sign. */
struct spec {
    char text[1024];
    const char *name;
    const char *path;
    const char *unit;
};

static bool split(struct spec *spec, const char *value)
{
    if ((size_t)snprintf(spec->text, sizeof(spec->text), "%s", value) >= sizeof(spec->text))
        return false;
    char *rest = gv_text_trim(spec->text);
    spec->name = *rest != '/' && strchr(rest, '=') ? gv_text_trim(strsep(&rest, "=")) : "";
    /* Device tree names have commas, and a unit has no slash unless it is short, like m/s. */
    char *comma = strrchr(rest, ',');
    spec->unit = "";
    if (comma && (!strchr(comma, '/') || strlen(comma) <= 8)) {
        *comma = 0;
        spec->unit = gv_text_trim(comma + 1);
    }
    spec->path = gv_text_trim(rest);
    if (*spec->path != '/')
        return false;
    if (!*spec->name)
        spec->name = spec->path;
    return true;
}

int gv_set_polled_file(void *field, const char *value, struct gv_error *error)
{
    struct gv_polled_files *files = field;
    struct spec spec, other;
    if (!split(&spec, value)) {
        gv_fail_usage(error, "'%s' is not [NAME=]PATH[,UNIT] with a path from /", value);
        return gv_cure(error, "write it like fan=/sys/class/hwmon/hwmon0/fan1_input,rpm");
    }
    GV_EACH (given, &files->list)
        if (split(&other, *given) && !strcmp(other.name, spec.name))
            return gv_fail_usage(error, "two files are named '%s'", spec.name);
    if (files->list.count == GV_MAX_POLLED_FILES)
        return gv_fail_usage(error, "there are more than %d files to poll", GV_MAX_POLLED_FILES);
    return GV_PUSH(&files->list, value) ? 0 : gv_fail_memory(error);
}

static bool is_taken(const struct gv_sensors *sensors, const char *name)
{
    GV_EACH (sensor, &sensors->list)
        if (!strcmp(sensor->name, name))
            return true;
    return false;
}

/* Copies its texts. A name that is taken gets a number. */
static bool add(struct gv_sensors *sensors, const char *prefix, struct gv_sensor sensor)
{
    struct gv_arena *arena = &sensors->arena;
    if (sensors->list.count == GV_MAX_SENSORS) {
        sensors->partial = true;
        return true;
    }
    const char *name = gv_arena_printf(arena, "%s:%s", prefix, sensor.name);
    for (int number = 2; name && is_taken(sensors, name); number++)
        name = gv_arena_printf(arena, "%s:%s#%d", prefix, sensor.name, number);
    sensor.name = name;
    sensor.unit = gv_arena_string(arena, sensor.unit);
    sensor.path = gv_arena_string(arena, sensor.path);
    sensor.cpus = gv_arena_string(arena, sensor.cpus ?: "");
    return name && sensor.unit && sensor.path && sensor.cpus && GV_PUSH(&sensors->list, sensor);
}

/* `folder` is the length of the path up to its last slash. */
typedef bool adder(struct gv_sensors *sensors, const char *path, int folder);

static bool add_frequency(struct gv_sensors *sensors, const char *path, int folder)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset set = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer list = {0};
    char related[4096], name[64];
    gv_file_text(related, sizeof(related), "%.*s/related_cpus", folder, path);
    for (char *space = gv_text_trim(related); (space = strchr(space, ' '));)
        *space = ',';
    gv_cpuset_parse(&set, related, &(struct gv_error){0});
    gv_cpuset_format(&set, &list);
    /* A policy whose CPUs are all offline lists none, and is named after its first. */
    const char *policy = (const char *)memrchr(path, '/', (size_t)folder) + strlen("/policy");
    gv_buffer_printf(&list, "%.*s", list.size ? 0 : (int)(path + folder - policy), policy);
    if (list.failed)
        return false;
    snprintf(name, sizeof(name), "cpu%s", (const char *)list.data);
    return add(sensors, "frequency",
               (struct gv_sensor){name, GV__SENSOR__KIND__FREQUENCY, "Hz", path,
                                  (const char *)list.data, .exponent = 3});
}

static bool add_zone(struct gv_sensors *sensors, const char *path, int folder)
{
    char type[64];
    gv_file_text(type, sizeof(type), "%.*s/type", folder, path);
    return add(sensors, "temperature",
               (struct gv_sensor){*type ? type : "zone", GV__SENSOR__KIND__TEMPERATURE, "°C", path,
                                  .exponent = -3});
}

/* A thermal zone shows itself as a chip too, with underscores for its dashes. */
static bool is_zone(const struct gv_sensors *sensors, const char *chip)
{
    GV_EACH (sensor, &sensors->list) {
        const char *type = strchr(sensor->name, ':') + 1;
        size_t at = 0;
        while (chip[at] && chip[at] == (type[at] == '-' ? '_' : type[at]))
            at++;
        if (sensor->kind == GV__SENSOR__KIND__TEMPERATURE && !chip[at] && !type[at])
            return true;
    }
    return false;
}

static bool add_hwmon(struct gv_sensors *sensors, const char *path, int folder)
{
    const char *file = path + folder + 1;
    int stem = (int)strcspn(file, "_");
    char chip[64], label[64], name[128], input[4096];
    gv_file_text(chip, sizeof(chip), "%.*s/name", folder, path);
    if (!gv_file_text(label, sizeof(label), "%.*s_label", folder + 1 + stem, path))
        snprintf(label, sizeof(label), "%.*s", stem, file);
    snprintf(name, sizeof(name), "%s/%s", *chip ? chip : "hwmon", label);
    /* Asking a disk for its temperature keeps it from spinning down. */
    if (*file == 't')
        return is_zone(sensors, chip) || !strcmp(chip, "drivetemp") ||
               add(sensors, "temperature",
                   (struct gv_sensor){name, GV__SENSOR__KIND__TEMPERATURE, "°C", path,
                                      .exponent = -3});
    snprintf(input, sizeof(input), "%.*s_input", folder + 1 + stem, path);
    return (strcmp(path, input) != 0 && access(input, F_OK) == 0) ||
           add(sensors, "power",
               (struct gv_sensor){name, GV__SENSOR__KIND__POWER, "W", path, .exponent = -6});
}

static int by_version(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static bool add_all(struct gv_sensors *sensors, const char *root, const char *pattern,
                    adder *add_one)
{
    char whole[4096];
    glob_t found;
    snprintf(whole, sizeof(whole), "%s%s", root, pattern);
    int result = glob(whole, GLOB_NOSORT, NULL, &found);
    if (result != 0)
        return result != GLOB_NOSPACE;
    qsort(found.gl_pathv, found.gl_pathc, sizeof(*found.gl_pathv), by_version);
    bool added = true;
    for (size_t i = 0; added && i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        added = access(path, R_OK) < 0 || add_one(sensors, path, (int)(strrchr(path, '/') - path));
    }
    globfree(&found);
    return added;
}

static bool add_procfs(struct gv_sensors *sensors, const char *root)
{
    static const struct gv_sensor table[] = {
        {"available", GV__SENSOR__KIND__MEMORY, "B", "/proc/meminfo", .key = "MemAvailable:"},
        {"cached", GV__SENSOR__KIND__MEMORY, "B", "/proc/meminfo", .key = "Cached:"},
        {"dirty", GV__SENSOR__KIND__MEMORY, "B", "/proc/meminfo", .key = "Dirty:"},
        {"cpu", GV__SENSOR__KIND__PRESSURE, "%", "/proc/pressure/cpu", .key = "some "},
        {"memory", GV__SENSOR__KIND__PRESSURE, "%", "/proc/pressure/memory", .key = "some "},
        {"io", GV__SENSOR__KIND__PRESSURE, "%", "/proc/pressure/io", .key = "some "},
    };
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    for (size_t i = 0; i < GV_LENGTH(table); i++) {
        char path[4096];
        struct gv_sensor sensor = table[i];
        snprintf(path, sizeof(path), "%s%s", root, sensor.path);
        sensor.path = path;
        /* With psi=0 some kernels have the files, and refuse to read them. */
        if (gv_file_read(AT_FDCWD, path, 64 * GV_KIB, &text) == 0 &&
            !add(sensors, sensor.kind == GV__SENSOR__KIND__MEMORY ? "memory" : "pressure", sensor))
            return false;
    }
    return true;
}

bool gv_sensors_find(struct gv_sensors *sensors, const char *root,
                     const struct gv_polled_files *files)
{
    GV_EACH (given, &files->list) {
        struct spec spec;
        if (split(&spec, *given) &&
            !add(sensors, "file",
                 (struct gv_sensor){spec.name, GV__SENSOR__KIND__FILE, spec.unit, spec.path}))
            return false;
    }
    return add_procfs(sensors, root) &&
           add_all(sensors, root, "/sys/class/thermal/thermal_zone*/temp", add_zone) &&
           add_all(sensors, root, "/sys/class/hwmon/*/power[0-9]*_input", add_hwmon) &&
           add_all(sensors, root, "/sys/class/hwmon/*/power[0-9]*_average", add_hwmon) &&
           add_all(sensors, root, "/sys/devices/system/cpu/cpufreq/policy*/scaling_cur_freq",
                   add_frequency) &&
           add_all(sensors, root, "/sys/class/hwmon/*/temp[0-9]*_input", add_hwmon);
}

void gv_sensors_clear(struct gv_sensors *sensors)
{
    GV_RELEASE(&sensors->list);
    gv_arena_clear(&sensors->arena);
}

bool gv_sensor_may_block(const struct gv_sensor *sensor)
{
    return !sensor->key;
}

static bool ends_word(char next)
{
    return !next || isspace((unsigned char)next);
}

/* Takes what follows the digits, as in 1.5e-3. */
static bool parse_exponent(const char *text, struct gv_value_record *record)
{
    if (*text != 'e' && *text != 'E')
        return ends_word(*text);
    char *end;
    long exponent = strtol(text + 1, &end, 10);
    if (ends_word(text[1]) || end == text + 1 || exponent < -1000 || exponent > 1000)
        return false;
    record->exponent += (int32_t)exponent;
    return ends_word(*end);
}

/* The first word, as a decimal number or 0x..., kept exactly as far as 18 digits go. */
static bool parse_number(const char *text, struct gv_value_record *record)
{
    text += strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3;
    text += strspn(text, " \t\r\n");
    if (text[0] == '0' && (text[1] | 0x20) == 'x' && isxdigit((unsigned char)text[2])) {
        char *end;
        errno = 0;
        record->digits = strtoll(text, &end, 16);
        return !errno && ends_word(*end);
    }
    bool negative = *text == '-', fraction = false, any = false;
    for (text += negative || *text == '+';; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
            continue;
        }
        if (!isdigit((unsigned char)*text))
            break;
        any = true;
        bool fits = record->digits < MOST_DIGITS;
        record->digits = fits ? record->digits * 10 + (*text - '0') : record->digits;
        record->exponent += fits ? -(int)fraction : !fraction;
    }
    record->digits = negative ? -record->digits : record->digits;
    return any && parse_exponent(text, record);
}

static const char *after_key(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key)); at++)
        if (at == text || at[-1] == '\n')
            return at + strlen(key);
    return NULL;
}

/* The kernel's own averages span ten seconds, so the share since the last reading is worked out. */
static bool to_share(struct gv_sensor *sensor, uint64_t time, struct gv_value_record *record)
{
    uint64_t total = (uint64_t)record->digits, stalled = total - sensor->last_total;
    uint64_t passed = (time - sensor->last_time) / 1000;
    bool known = sensor->last_time && passed && total >= sensor->last_total;
    sensor->last_total = total;
    sensor->last_time = time;
    if (known)
        *record = (struct gv_value_record){(int64_t)(GV_MIN(stalled, passed) * 1000 / passed), -1};
    return known;
}

bool gv_sensor_parse(struct gv_sensor *sensor, const char *text, uint64_t time,
                     struct gv_value_record *record)
{
    *record = (struct gv_value_record){.exponent = sensor->exponent};
    if (sensor->key)
        text = after_key(text, sensor->key);
    bool pressure = sensor->kind == GV__SENSOR__KIND__PRESSURE;
    if (text && pressure)
        text = strstr(text, "total=");
    if (!text || !parse_number(text + (pressure ? strlen("total=") : 0), record)) {
        *record = (struct gv_value_record){.failure = EBADMSG};
        return true;
    }
    if (sensor->kind == GV__SENSOR__KIND__MEMORY)
        record->digits = (int64_t)((uint64_t)record->digits * 1024);
    return !pressure || to_share(sensor, time, record);
}
