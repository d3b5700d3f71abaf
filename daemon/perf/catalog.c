#include "daemon/perf/catalog.h"

#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>
#include <sys/utsname.h>

#include "common/text.h"
#include "daemon/perf/abilities.h"
#include "daemon/perf/pmu.h"
#include "daemon/probes/candidates.h"
#include "daemon/system/tracefs.h"
#include "protocol/generic_events.h"
#include "protocol/message.h"
#include "protocol/name_match.h"
#include "protocol/syscalls.h"

enum {
    MAX_GLOBS = 64,
    MOST_PROBES_LISTED = 20000,
};

struct maker {
    const Gv__ListRequest *request;
    Gv__Catalog *catalog;
    struct gv_arena *arena;
    struct gv_abilities abilities;
    bool may_open;
    size_t probes; /* that have matched */
    bool failed;   /* out of memory */
};

/* A word that is no glob is looked for within the name. */
static bool matches(const char *glob, const char *name)
{
    const char *colon = strchr(name, ':');
    if (!strpbrk(glob, "*?["))
        return strcasestr(name, glob);
    return fnmatch(glob, name, FNM_CASEFOLD) == 0 ||
           (colon && fnmatch(glob, colon + 1, FNM_CASEFOLD) == 0);
}

/* As perf list has them. */
static Gv__Offer__Kind kind_called(const char *word)
{
    if (!strcasecmp(word, "sw") || !strcasecmp(word, "software"))
        return GV__OFFER__KIND__SOFTWARE;
    if (!strcasecmp(word, "hw") || !strcasecmp(word, "hardware"))
        return GV__OFFER__KIND__HARDWARE;
    if (!strcasecmp(word, "pmu"))
        return GV__OFFER__KIND__PMU;
    return strcasecmp(word, "tracepoint") ? GV__OFFER__KIND__OTHER : GV__OFFER__KIND__TRACEPOINT;
}

static bool is_wanted(const struct maker *maker, Gv__Offer__Kind kind, const char *name)
{
    for (size_t i = 0; i < maker->request->n_globs; i++) {
        const char *glob = maker->request->globs[i];
        if (kind_called(glob) ? kind_called(glob) == kind : matches(glob, name))
            return true;
    }
    return !maker->request->n_globs;
}

static void set_text(struct maker *maker, char **field, const char *text)
{
    maker->failed |= text && !gv_message_set_text(field, text, maker->arena);
}

static Gv__Offer *add_offer(struct maker *maker, Gv__Offer__Kind kind, const char *name)
{
    Gv__Offer *offer = GV_MESSAGE_ADD(maker->catalog, offers, &gv__offer__descriptor, maker->arena);
    maker->failed |= !offer;
    if (offer) {
        offer->kind = kind;
        set_text(maker, &offer->name, name);
    }
    return offer;
}

static void add_note(struct maker *maker, const struct gv_error *error)
{
    Gv__Problem *note =
        GV_MESSAGE_ADD(maker->catalog, notes, &gv__problem__descriptor, maker->arena);
    maker->failed |= !gv_problem_set(note, error, maker->arena);
}

/* Only opening it tells whether a PMU knows a generic name. */
static bool opens(const struct maker *maker, const struct gv_encoding *encoding)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset cpus = {0};
    gv_cpuset_parse(&cpus, encoding->cpus ?: "", &(struct gv_error){0});
    int cpu = encoding->cpus ? gv_cpuset_next(&cpus, 0) : maker->abilities.cpu;
    const uint64_t pmus[] = {encoding->pmu_type, 0};
    for (size_t i = !encoding->pmu_type; maker->may_open && i < GV_LENGTH(pmus); i++) {
        struct perf_event_attr attr = gv_abilities_attr(&maker->abilities, encoding->type,
                                                        encoding->config[0] | pmus[i] << 32);
        attr.sample_period = 0;
        GV_SCOPED(gv_close) int fd = gv_perf_open(&attr, 0, cpu, -1);
        if (fd >= 0)
            return true;
    }
    return false;
}

static void offer_counter(struct maker *maker, Gv__Offer__Kind kind, struct gv_event_spec spec,
                          const char *alias)
{
    GV_SCOPED(gv_encodings_clear) struct gv_encodings encodings = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer cpus = {0};
    if ((!is_wanted(maker, kind, spec.name) && !is_wanted(maker, kind, alias ?: spec.name)) ||
        gv_pmu_encode(GV_PMU_FOLDER, &spec, &encodings, &(struct gv_error){0}) < 0)
        return;
    bool any = false;
    GV_EACH (encoding, &encodings.list) {
        if (kind == GV__OFFER__KIND__HARDWARE && !opens(maker, encoding))
            continue;
        gv_buffer_printf(&cpus, "%s%s", cpus.size ? "," : "", encoding->cpus ?: "");
        any = true;
    }
    Gv__Offer *offer = any ? add_offer(maker, kind, spec.name) : NULL;
    if (offer) {
        set_text(maker, &offer->alias, alias);
        set_text(maker, &offer->unit, encodings.unit);
        set_text(maker, &offer->cpus, (const char *)cpus.data);
    }
}

static void offer_counters(struct maker *maker)
{
    struct gv_generic generic;
    for (size_t position = 0; gv_generic_next(&position, &generic);)
        offer_counter(maker,
                      generic.type == PERF_TYPE_SOFTWARE ? GV__OFFER__KIND__SOFTWARE
                                                         : GV__OFFER__KIND__HARDWARE,
                      (struct gv_event_spec){generic.name, generic.name}, generic.alias);
    GV_SCOPED(gv_listing_clear) struct gv_listing names = {0};
    gv_pmu_add_names(GV_PMU_FOLDER, &names);
    maker->failed |= names.failed;
    GV_EACH (name, &names.list) {
        char copy[512], *rest = copy;
        snprintf(copy, sizeof(copy), "%s", *name);
        const char *pmu = strsep(&rest, "/"), *event = strsep(&rest, "/");
        offer_counter(maker, GV__OFFER__KIND__PMU, (struct gv_event_spec){*name, pmu, event}, NULL);
    }
}

/* A declaration reads "char comm[16]" or "__data_loc char[] name". */
static void add_field(struct maker *maker, Gv__Offer *offer, char *declaration)
{
    char *bounds = strrchr(declaration, '['), type[256];
    char *end =
        bounds && declaration[strlen(declaration) - 1] == ']' ? bounds : strchr(declaration, 0);
    char *name = memrchr(declaration, ' ', (size_t)(end - declaration));
    if (!name || !strncmp(name + 1, "common_", strlen("common_")))
        return;
    *name++ = '\0';
    if (!strncmp(declaration, "__data_loc ", strlen("__data_loc ")) ||
        !strncmp(declaration, "__rel_loc ", strlen("__rel_loc ")))
        declaration = strchr(declaration, ' ');
    snprintf(type, sizeof(type), "%s%s", gv_text_trim(declaration), end);
    *end = '\0';
    Gv__OfferField *field =
        GV_MESSAGE_ADD(offer, fields, &gv__offer_field__descriptor, maker->arena);
    maker->failed |= !field;
    if (field) {
        set_text(maker, &field->name, name);
        set_text(maker, &field->type, type);
    }
}

/* libtraceevent would parse each print format too, which takes a small board many seconds. */
static void offer_tracepoints(struct maker *maker, int tracefs)
{
    GV_SCOPED(gv_listing_clear) struct gv_listing names = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer format = {0};
    gv_listing_add_tracepoints(&names, tracefs, "*");
    maker->failed |= names.failed;
    GV_EACH (name, &names.list) {
        if (!is_wanted(maker, GV__OFFER__KIND__TRACEPOINT, *name) ||
            gv_tracefs_format(tracefs, *name, &format, &(struct gv_error){0}) < 0)
            continue;
        Gv__Offer *offer = add_offer(maker, GV__OFFER__KIND__TRACEPOINT, *name);
        for (char *rest = (char *)format.data;
             offer && rest && (rest = strstr(rest, "\tfield:"));) {
            rest += strlen("\tfield:");
            add_field(maker, offer, strsep(&rest, ";"));
        }
    }
}

static void offer_candidate(void *context, const struct gv_candidate *candidate)
{
    struct maker *maker = context;
    const struct gv_static_probe *probe = candidate->static_probe;
    if (!candidate->matches || (!probe && candidate->function->chooses) ||
        maker->probes++ >= MOST_PROBES_LISTED)
        return;
    Gv__Offer *offer = add_offer(
        maker, probe ? GV__OFFER__KIND__STATIC_PROBE : GV__OFFER__KIND__FUNCTION, candidate->name);
    if (offer && probe)
        set_text(maker, &offer->operands, probe->operands);
}

static void offer_syscalls(struct maker *maker, const char *glob)
{
    struct utsname system;
    uname(&system);
    enum gv_abi wide = gv_abi_of(system.machine, 8), narrow = gv_abi_of(system.machine, 4);
    for (const struct gv_syscall *call = gv_syscalls; call->name; call++)
        if (((wide != GV_ABIS && call->numbers[wide] >= 0) ||
             (narrow != GV_ABIS && call->numbers[narrow] >= 0)) &&
            gv_text_matches(glob, call->name))
            add_offer(maker, GV__OFFER__KIND__SYSCALL, call->name);
}

static void describe_file(struct maker *maker, const struct gv_program *program)
{
    Gv__Mapping file = GV__MAPPING__INIT;
    file.path = gv_binary_of(program->path);
    file.build_id = (ProtobufCBinaryData){program->id.size, (uint8_t *)program->id.bytes};
    file.inode = program->inode;
    maker->catalog->file = gv_message_copy(&file.base, maker->arena);
    maker->failed |= !maker->catalog->file;
}

/* The functions of a file come with its static probes. */
static int offer_probes(struct maker *maker, struct gv_error *error)
{
    GV_SCOPED(gv_span_options_clear) struct gv_span_options asked = {0};
    if (gv_set_probe(&asked, maker->request->probe, error) < 0)
        return -1;
    struct gv_probe_spec spec = asked.probes.items[0];
    GV_AUTO(gv_program_free)
    struct gv_program *program = spec.path ? gv_program_open(spec.path, error) : NULL;
    if (spec.path && !program)
        return -1;
    if (program)
        describe_file(maker, program);
    if (maker->request->file_only)
        return 0;
    if (spec.kind == GV_PROBE_SYSCALL)
        offer_syscalls(maker, spec.name);
    if (spec.kind == GV_PROBE_FUNCTION || spec.kind == GV_PROBE_KERNEL)
        gv_candidates(&spec, program, offer_candidate, maker);
    struct gv_error cut;
    gv_fail(&cut, "the board lists only the first %d functions", MOST_PROBES_LISTED);
    gv_cure(&cut, "give a glob");
    if (maker->probes > MOST_PROBES_LISTED)
        add_note(maker, &cut);
    spec.kind = GV_PROBE_USDT;
    maker->probes = 0;
    if (program)
        gv_candidates(&spec, program, offer_candidate, maker);
    return 0;
}

Gv__Catalog *gv_catalog_make(const Gv__ListRequest *request, struct gv_arena *arena,
                             struct gv_error *error)
{
    struct maker maker = {request, gv_message_new(&gv__catalog__descriptor, arena), arena};
    if (request->n_globs > MAX_GLOBS) {
        gv_fail_usage(error, "the limit is %d globs", MAX_GLOBS);
        return NULL;
    }
    if (maker.catalog && *request->probe) {
        if (offer_probes(&maker, error) < 0)
            return NULL;
    } else if (maker.catalog) {
        struct gv_error lack;
        maker.may_open = gv_abilities_find(&maker.abilities, &lack) == 0;
        if (!maker.may_open)
            add_note(&maker, &lack);
        offer_counters(&maker);
        GV_SCOPED(gv_close) int tracefs = gv_tracefs_open(&lack);
        if (tracefs < 0)
            add_note(&maker, &lack);
        else
            offer_tracepoints(&maker, tracefs);
    }
    if (maker.catalog && !maker.failed)
        return maker.catalog;
    gv_fail_memory(error);
    return NULL;
}
