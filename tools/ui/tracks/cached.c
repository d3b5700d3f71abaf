#include "tools/ui/tracks/cached.h"

#include <xxhash.h>

#include "common/memory.h"
#include "tools/engine/cache.h"
#include "tools/ui/tracks/track.h"

#define ENTRY "tracks"

struct storing {
    struct gv_errand errand;
    uint64_t key;
    struct gv_buffer content;
};

/* The budget decides how fine the lanes are. */
static uint64_t key_of(const struct gv_session *session)
{
    return XXH3_64bits_withSeed(&session->budget, sizeof(session->budget),
                                session->source->import.fingerprint);
}

bool gv_tracks_load(struct gv_session *session)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer content = {0};
    return session->source->cached && gv_source_load_index(session->source) &&
           gv_cache_load(ENTRY, key_of(session), &content) &&
           gv_tracks_read(session, gv_buffer_bytes(&content));
}

static void store(struct gv_errand *errand)
{
    struct storing *storing = GV_CONTAINER(errand, struct storing, errand);
    gv_cache_store(ENTRY, storing->key, gv_buffer_bytes(&storing->content));
}

static void done(struct gv_errand *errand)
{
    struct storing *storing = GV_CONTAINER(errand, struct storing, errand);
    gv_buffer_clear(&storing->content);
    free(storing);
}

void gv_tracks_store(const struct gv_session *session)
{
    if (!session->source->cached || session->query.unfit_to_cache)
        return;
    struct storing *storing = GV_NEW(struct storing);
    *storing = (struct storing){.errand = {.run = store, .done = done}, .key = key_of(session)};
    gv_tracks_write(session, &storing->content);
    if (gv_errand_start(session->errands, &storing->errand, &(struct gv_error){0}) < 0)
        done(&storing->errand);
}
