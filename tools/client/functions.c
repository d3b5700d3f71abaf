#include "tools/client/functions.h"

#include <xxhash.h>

#include "common/memory.h"
#include "protocol/message.h"
#include "protocol/near_names.h"
#include "tools/client/fetch.h"
#include "tools/symbols/calls.h"

struct match {
    const struct gv_symbol *symbol;
    const char *name;
    bool inlined;
};

/* The search for one probe's functions. */
struct search {
    const struct gv_probe_spec *spec;
    struct gv_arena *arena;
    struct gv_places places;
    struct gv_fetcher fetcher;
    struct gv_locator locator;
    struct gv_module *module;
    GV_VECTOR(struct match) matches;
    struct gv_near_names near;
    bool matched_ifunc;
    struct gv_error only_inlined; /* about the first function that has no code of its own */
};

static void clear(struct search *search)
{
    gv_module_free(search->module);
    gv_locator_clear(&search->locator);
    GV_RELEASE(&search->matches);
}

static const Gv__Catalog *ask(struct gv_link *link, const char *probe, bool file_only,
                              struct gv_arena *arena, struct gv_error *error)
{
    Gv__ListRequest list = GV__LIST_REQUEST__INIT;
    Gv__Request request = GV__REQUEST__INIT;
    list.probe = (char *)probe;
    list.file_only = file_only;
    /* A daemon that knows no probes then lists no events either. */
    list.globs = (char *[]){"/"};
    list.n_globs = 1;
    request.what_case = GV__REQUEST__WHAT_LIST;
    request.list = &list;
    const Gv__Reply *reply = gv_link_ask(link, &request, arena, error);
    if (reply && !reply->catalog)
        gv_fail(error, "%s answered with no list", link->target);
    return reply ? reply->catalog : NULL;
}

/* Returns whether the host has the board's file, or its symbols. */
static bool open_module(struct search *search, struct gv_link *link, const struct gv_places *places,
                        const Gv__Mapping *file)
{
    search->places = places ? *places : (struct gv_places){0};
    search->places.code_only = false;
    /* Without a build id, the daemon compares each function's bytes. */
    search->places.trust_paths = search->places.sysroot || search->places.debug_dirs.count;
    search->fetcher = (struct gv_fetcher){.link = link, .interruptible = true};
    if (!search->places.no_fetch)
        gv_fetcher_attach(&search->fetcher, &search->places);
    search->locator.places = &search->places;
    struct gv_module *module = search->module = GV_NEW(struct gv_module);
    module->file = (struct gv_file_identity){
        .path = gv_arena_copy(search->arena, file->path.data, file->path.len),
        .build_id = gv_build_id_from(file->build_id.data, file->build_id.len),
        .inode = file->inode};
    gv_module_read_symbols(module, &search->locator);
    const struct gv_found *found = &module->found;
    if (found->unverified && (!found->code || !strcmp(found->code->path, module->file.path)))
        return false;
    return found->code || found->debug;
}

static void add_match(struct search *search, const struct gv_symbol *symbol, const char *name)
{
    search->matched_ifunc |= symbol->chooses;
    if (!symbol->chooses)
        GV_PUSH(&search->matches,
                (struct match){.symbol = symbol, .name = gv_arena_string(search->arena, name)});
}

static int by_address(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return GV_COMPARE(a->symbol->start, b->symbol->start)
               ?: GV_COMPARE(b->symbol->rank, a->symbol->rank);
}

static void find_matches(struct search *search, const char *glob)
{
    bool is_glob = strpbrk(glob, "*?[");
    char name[GV_FUNCTION_NAME_SIZE];
    GV_EACH (symbol, &search->module->table.symbols) {
        /* A label without a size may lie within a function. */
        if ((is_glob && symbol->open_ended) || !gv_call_name(symbol->name, name))
            continue;
        if (gv_call_matches(glob, symbol->name, name))
            add_match(search, symbol, name);
        else if (!is_glob && !search->matches.count)
            gv_near_names_offer(&search->near, name);
    }
}

/* Of several names for one function, the one that profiles show stays. */
static void drop_aliases(struct search *search)
{
    size_t kept = 0;
    GV_SORT(&search->matches, by_address);
    GV_EACH (match, &search->matches)
        if (!kept || search->matches.items[kept - 1].symbol->start != match->symbol->start)
            search->matches.items[kept++] = *match;
    search->matches.count = kept;
}

static void take_inlined(void *context, const char *name, const char *outer)
{
    struct search *search = context;
    bool has_code = false;
    GV_EACH (match, &search->matches)
        if (!strcmp(match->name, name))
            has_code = match->inlined = true;
    if (has_code || *search->only_inlined.cause)
        return;
    gv_fail_usage(&search->only_inlined, "%s was inlined into %s, and has no code of its own", name,
                  outer);
    gv_cure(&search->only_inlined, "probe %s, or give %s __attribute__((noinline))", outer, name);
}

static int fail_other_build(const struct search *search, struct gv_error *error)
{
    gv_fail(error, "%s is another build than the board's %s", search->module->found.mismatch,
            search->module->file.path);
    return gv_cure(error,
                   "give --sysroot or --debug-dir the files of the build that the board has");
}

static int find_functions(struct search *search, struct gv_error *error)
{
    const struct gv_near_names *near = &search->near;
    struct gv_module *module = search->module;
    find_matches(search, search->spec->name);
    /* `run` stands for `Worker::run`, if that is the only one. */
    if (!search->matches.count && near->count && !near->best[0].distance &&
        (near->count == 1 || near->best[1].distance))
        find_matches(search, gv_arena_string(search->arena, near->best[0].text));
    drop_aliases(search);
    gv_module_read_dwarf(module, &search->locator);
    if (module->dwarf && search->matches.count <= GV_MAX_PROBED_FUNCTIONS)
        gv_find_inlined_calls(module->dwarf, search->spec->name, take_inlined, search);
    if (search->matches.count)
        return 0;
    if (search->matched_ifunc)
        return gv_fail_ifunc(error);
    *error = search->only_inlined;
    return *error->cause
               ? -1
               : gv_fail_no_match(search->spec, near,
                                  module->found.debug && module->found.debug->has_symbols, error);
}

static int add_functions(const struct search *search, uint32_t probe, Gv__StartRequest *start,
                         struct gv_error *error)
{
    struct gv_module *module = search->module;
    if (start->n_functions + search->matches.count > GV_MAX_PROBED_FUNCTIONS) {
        gv_fail_usage(error, "that is more than %d functions", GV_MAX_PROBED_FUNCTIONS);
        return gv_cure(error, "use a narrower glob");
    }
    GV_EACH (match, &search->matches) {
        const struct gv_symbol *symbol = match->symbol;
        Gv__FoundFunction *found =
            GV_MESSAGE_ADD(start, functions, &gv__found_function__descriptor, search->arena);
        found->probe = probe;
        gv_message_set_text(&found->name, match->name, search->arena);
        found->address = symbol->start + symbol->thumb;
        found->size = symbol->open_ended ? 0 : symbol->end - symbol->start;
        found->inlined = match->inlined;
        found->build_id.len = module->file.build_id.size;
        found->build_id.data =
            gv_arena_copy(search->arena, module->file.build_id.bytes, found->build_id.len);
        if (found->build_id.len || !module->found.code)
            continue;
        struct gv_bytes code = gv_elf_bytes_at(module->found.code, symbol->start);
        found->code_hash = XXH3_64bits(code.data, GV_MIN(code.size, found->size));
    }
    return 0;
}

static int add_probe(struct search *search, struct gv_link *link, const struct gv_places *places,
                     uint32_t index, Gv__StartRequest *start, struct gv_error *error)
{
    const Gv__Catalog *catalog = ask(link, search->spec->text, true, search->arena, error);
    if (!catalog)
        return -1;
    if (!catalog->file)
        return 0;
    bool has_file = open_module(search, link, places, catalog->file);
    const struct gv_found *found = &search->module->found;
    /* The user meant that file, so no other is taken in its place unless it has symbols. */
    if (found->mismatch_given && !found->debug)
        fail_other_build(search, error);
    else if (!has_file || (find_functions(search, error) == 0 &&
                           add_functions(search, index, start, error) == 0))
        return 0;
    return gv_context(error, "--probe %s", search->spec->text);
}

int gv_link_make_start(struct gv_link *link, const struct gv_options *options,
                       const struct gv_places *places, struct gv_arena *arena,
                       Gv__StartRequest *start, struct gv_error *error)
{
    *start = options->given;
    start->n_functions = 0;
    start->functions = NULL;
    for (uint32_t i = 0; i < options->spans.probes.count; i++) {
        const struct gv_probe_spec *spec = &options->spans.probes.items[i];
        GV_SCOPED(clear)
        struct search search = {.spec = spec, .arena = arena, .near = {.wanted = spec->name}};
        if (spec->kind == GV_PROBE_FUNCTION &&
            add_probe(&search, link, places, i, start, error) < 0)
            return -1;
    }
    return 0;
}

static int by_kind_and_name(const void *left, const void *right)
{
    const Gv__Offer *const *a = left, *const *b = right;
    return GV_COMPARE((*a)->kind, (*b)->kind) ?: strcmp((*a)->name, (*b)->name);
}

/* The host's names take the place of the board's, which has fewer and cannot spell them all. */
static void add_own_names(struct search *search, Gv__Catalog *catalog)
{
    Gv__Catalog merged = GV__CATALOG__INIT;
    find_matches(search, search->spec->name);
    for (size_t i = 0; i < catalog->n_offers; i++)
        if (catalog->offers[i]->kind != GV__OFFER__KIND__FUNCTION)
            *(Gv__Offer *)GV_MESSAGE_ADD(&merged, offers, &gv__offer__descriptor, search->arena) =
                *catalog->offers[i];
    GV_EACH (match, &search->matches) {
        Gv__Offer *offer = GV_MESSAGE_ADD(&merged, offers, &gv__offer__descriptor, search->arena);
        offer->kind = GV__OFFER__KIND__FUNCTION;
        offer->name = (char *)match->name;
        offer->thumb = match->symbol->thumb;
    }
    merged.file = catalog->file;
    *catalog = merged;
}

const Gv__Catalog *gv_link_list_probes(struct gv_link *link, const char *probe,
                                       const struct gv_places *places, struct gv_arena *arena,
                                       struct gv_error *error)
{
    GV_SCOPED(gv_span_options_clear) struct gv_span_options asked = {0};
    Gv__Catalog *catalog = gv_set_probe(&asked, probe, error) < 0
                               ? NULL
                               : (Gv__Catalog *)ask(link, probe, false, arena, error);
    if (!catalog)
        return NULL;
    const struct gv_probe_spec *spec = asked.probes.items;
    GV_SCOPED(clear)
    struct search search = {.spec = spec, .arena = arena, .near = {.wanted = spec->name}};
    if (spec->kind == GV_PROBE_FUNCTION && catalog->file &&
        open_module(&search, link, places, catalog->file))
        add_own_names(&search, catalog);
    size_t kept = 0;
    if (catalog->n_offers)
        qsort(catalog->offers, catalog->n_offers, sizeof(Gv__Offer *), by_kind_and_name);
    for (size_t i = 0; i < catalog->n_offers; i++)
        if (!kept || by_kind_and_name(&catalog->offers[kept - 1], &catalog->offers[i]) != 0)
            catalog->offers[kept++] = catalog->offers[i];
    catalog->n_offers = kept;
    return catalog;
}
