#include "daemon/perf/pmu.h"

#include <ctype.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <strings.h>

#include "common/file.h"
#include "protocol/generic_events.h"

enum {
    LINE_SIZE = 512,
};

struct pmu {
    const char *folder;
    const char *name;
    struct gv_encodings *found;
};

void gv_encodings_clear(struct gv_encodings *encodings)
{
    GV_RELEASE(&encodings->list);
    gv_arena_clear(&encodings->arena);
}

/* Reads the file of the PMU's subfolder that is listed as `name` and `suffix`. */
static bool read_entry(const struct pmu *pmu, const char *subfolder, const char *name,
                       const char *suffix, char line[LINE_SIZE])
{
    GV_SCOPED(gv_listing_clear) struct gv_listing entries = {0};
    char path[PATH_MAX], wanted[LINE_SIZE];
    snprintf(path, sizeof(path), "%s/%s/%s", pmu->folder, pmu->name, subfolder);
    snprintf(wanted, sizeof(wanted), "%s%s", name, suffix);
    gv_listing_add_folder(&entries, AT_FDCWD, path, wanted);
    return entries.list.count &&
           gv_file_text(line, LINE_SIZE, "%s/%s", path, entries.list.items[0]);
}

/* Spreads a value over bits such as "config:0-7,32-35". False if it does not fit. */
static bool deposit(const char *format, uint64_t value, struct gv_encoding *encoding)
{
    if (strncmp(format, "config", strlen("config")) != 0)
        return false;
    char *at = (char *)format + strlen("config");
    size_t word = isdigit((unsigned char)*at) ? (size_t)(*at++ - '0') : 0;
    while (word < GV_LENGTH(encoding->config) && (*at == ':' || *at == ',')) {
        unsigned long low = strtoul(at + 1, &at, 10);
        unsigned long high = *at == '-' ? strtoul(at + 1, &at, 10) : low;
        for (unsigned long bit = low; bit <= high && bit < 64; bit++, value >>= 1)
            encoding->config[word] = (encoding->config[word] & ~(1ULL << bit)) | (value & 1) << bit;
    }
    return !value;
}

/* "rNNN", in hexadecimal. */
static bool parse_raw(const char *text, uint64_t *code)
{
    if (text[0] != 'r' || !isxdigit((unsigned char)text[1]))
        return false;
    char *end;
    errno = 0;
    *code = strtoull(text + 1, &end, 16);
    return !*end && !errno;
}

static int fail_term(const struct pmu *pmu, const char *term, struct gv_error *error)
{
    GV_SCOPED(gv_listing_clear) struct gv_listing terms = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer list = {0};
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s/format", pmu->folder, pmu->name);
    gv_listing_add_folder(&terms, AT_FDCWD, path, "*");
    GV_EACH (name, &terms.list)
        gv_buffer_printf(&list, "%s, ", *name);
    gv_fail(error, "the PMU %s has no term %s", pmu->name, term);
    return gv_cure(error, "it has %sconfig, config1 and config2",
                   list.size ? (const char *)list.data : "");
}

/* Applies "NAME=VALUE", or "NAME" for 1. */
static int set_field(const struct pmu *pmu, char *term, struct gv_encoding *encoding,
                     struct gv_error *error)
{
    const char *name = strsep(&term, "="), *text = term ?: "1";
    char format[LINE_SIZE], *end;
    if (!strcmp(text, "?"))
        return 0; /* the event leaves it to the user */
    if (!strcmp(name, "config") || !strcmp(name, "config1") || !strcmp(name, "config2"))
        snprintf(format, sizeof(format), "%s:0-63", name);
    else if (!read_entry(pmu, "format", name, "", format))
        return fail_term(pmu, name, error);
    errno = 0;
    uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    if (!isdigit((unsigned char)*text) || *end || errno || !deposit(format, value, encoding))
        return gv_fail(error, "%s=%s is not a number that fits in %s", name, text, format);
    return 0;
}

/* Returns 1, or 0 if the PMU has no event of that name. */
static int set_event(const struct pmu *pmu, const char *name, struct gv_encoding *encoding,
                     struct gv_error *error)
{
    char line[LINE_SIZE];
    if (!read_entry(pmu, "events", name, "", line))
        return 0;
    for (char *rest = line, *term; (term = strsep(&rest, ","));)
        if (set_field(pmu, term, encoding, error) < 0)
            return -1;
    if (read_entry(pmu, "events", name, ".scale", line))
        pmu->found->scale = strtod(line, NULL);
    if (read_entry(pmu, "events", name, ".unit", line))
        pmu->found->unit = gv_arena_string(&pmu->found->arena, line);
    return 1;
}

static void set_generic(const struct gv_generic *generic, struct gv_encoding *encoding)
{
    encoding->pmu_type = encoding->type;
    encoding->type = generic->type;
    encoding->config[0] = generic->config;
}

/* Returns 1, or 0 if they begin with a name that the PMU lacks. */
static int set_terms(const struct pmu *pmu, const char *terms, struct gv_encoding *encoding,
                     struct gv_error *error)
{
    char copy[LINE_SIZE], format[LINE_SIZE];
    snprintf(copy, sizeof(copy), "%s", terms);
    for (char *rest = copy, *term; (term = strsep(&rest, ","));) {
        struct gv_generic generic;
        uint64_t code;
        int result = 1;
        if (strchr(term, '=') || read_entry(pmu, "format", term, "", format))
            result = set_field(pmu, term, encoding, error) < 0 ? -1 : 1;
        else if (parse_raw(term, &code))
            encoding->config[0] = code;
        else
            result = set_event(pmu, term, encoding, error);
        if (!result && encoding->cpus && !encoding->uncore && gv_generic_find(term, &generic) &&
            generic.type != PERF_TYPE_SOFTWARE)
            set_generic(&generic, encoding);
        else if (result <= 0)
            return result;
    }
    return 1;
}

/* A PMU of cores lists them in `cpus`; any other names one CPU to read it from in `cpumask`. */
static bool describe(const struct pmu *pmu, struct gv_encoding *encoding)
{
    char cpus[4096];
    *encoding = (struct gv_encoding){
        .type = (uint32_t)gv_file_number(-1, "%s/%s/type", pmu->folder, pmu->name)};
    if (!gv_file_text(cpus, sizeof(cpus), "%s/%s/cpus", pmu->folder, pmu->name)) {
        encoding->uncore =
            gv_file_text(cpus, sizeof(cpus), "%s/%s/cpumask", pmu->folder, pmu->name);
        if (!encoding->uncore)
            return true;
    }
    encoding->cpus = gv_arena_string(&pmu->found->arena, cpus);
    return encoding->cpus;
}

/* Returns 1 if the spec means something on this PMU. `generic` may be NULL. */
static int encode_for(const struct pmu *pmu, const struct gv_event_spec *spec,
                      const struct gv_generic *generic, struct gv_encoding *encoding,
                      struct gv_error *error)
{
    if (!describe(pmu, encoding))
        return gv_fail_memory(error);
    if (spec->pmu_terms)
        return set_terms(pmu, spec->pmu_terms, encoding, error);
    if (!generic)
        return set_event(pmu, spec->head, encoding, error);
    if (generic->type == PERF_TYPE_RAW)
        encoding->config[0] = generic->config;
    else
        set_generic(generic, encoding);
    return encoding->cpus && !encoding->uncore;
}

int gv_pmu_encode(const char *folder, const struct gv_event_spec *spec, struct gv_encodings *found,
                  struct gv_error *error)
{
    GV_SCOPED(gv_listing_clear) struct gv_listing pmus = {0};
    struct gv_generic generic;
    bool is_generic = !spec->pmu_terms && gv_generic_find(spec->head, &generic);
    if (!is_generic && !spec->pmu_terms && parse_raw(spec->head, &generic.config)) {
        is_generic = true;
        generic.type = PERF_TYPE_RAW;
    }
    if (!is_generic || generic.type != PERF_TYPE_SOFTWARE)
        gv_listing_add_folder(&pmus, AT_FDCWD, folder, spec->pmu_terms ? spec->head : "*");
    GV_EACH (name, &pmus.list) {
        struct gv_encoding encoding;
        int result = encode_for(&(struct pmu){folder, *name, found}, spec,
                                is_generic ? &generic : NULL, &encoding, error);
        if (result < 0)
            return -1;
        if (result && !GV_PUSH(&found->list, encoding))
            return gv_fail_memory(error);
    }
    if (is_generic && !found->list.count &&
        !GV_PUSH(&found->list, (struct gv_encoding){generic.type, {generic.config}}))
        return gv_fail_memory(error);
    if (is_generic && gv_generic_is_clock(generic.type, generic.config))
        found->unit = "ns";
    return pmus.failed ? gv_fail_memory(error) : 0;
}

static bool is_property(const char *name)
{
    static const char *const suffixes[] = {".scale", ".unit", ".per-pkg", ".snapshot"};
    for (size_t i = 0; i < GV_LENGTH(suffixes); i++)
        if (!strcmp(strrchr(name, '.') ?: "", suffixes[i]))
            return true;
    return false;
}

void gv_pmu_add_names(const char *folder, struct gv_listing *names)
{
    GV_SCOPED(gv_listing_clear) struct gv_listing pmus = {0};
    gv_listing_add_folder(&pmus, AT_FDCWD, folder, "*");
    names->failed |= pmus.failed;
    GV_EACH (pmu, &pmus.list) {
        GV_SCOPED(gv_listing_clear) struct gv_listing events = {0};
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/%s/events", folder, *pmu);
        gv_listing_add_folder(&events, AT_FDCWD, path, "*");
        names->failed |= events.failed;
        GV_EACH (event, &events.list)
            if (!is_property(*event))
                gv_listing_add(names, gv_arena_printf(&names->arena, "%s/%s/", *pmu, *event));
    }
}
