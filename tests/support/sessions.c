#include "tests/support/sessions.h"

#include <sys/mman.h>

#include "common/file.h"
#include "tests/support/builder.h"
#include "tools/ui/tracks/track.h"

enum {
    TRACKS_OF_A_KIND = 8,
    WIDTH = 200,
};

struct gv_session *gv_made_session(struct gv_bytes capture, size_t budget)
{
    GV_SCOPED(gv_close) int fd = memfd_create("capture", MFD_CLOEXEC);
    GV_MUST(fd >= 0 && gv_file_write(fd, capture.data, capture.size) == 0);
    struct gv_fd_path path = gv_fd_path(fd);
    struct gv_session_setup setup = {.source = {.name = path.text, .wake_fd = -1},
                                     .budget = budget};
    struct gv_session *session = gv_session_new(&setup, NULL, &(struct gv_error){0});
    GV_MUST(session);
    while (gv_session_step(session, UINT64_MAX))
        continue;
    return session;
}

json_t *gv_made_pictures(struct gv_session *session, uint64_t from, uint64_t to)
{
    static const char *const kinds[] = {"cpu", "load", "markers", "process", "series", "thread"};
    json_t *tracks = json_array(), *pictures = NULL;
    for (size_t kind = 0; kind < GV_LENGTH(kinds); kind++)
        for (int id = 0; id < TRACKS_OF_A_KIND; id++)
            json_array_append_new(tracks, json_sprintf("%s:%d", kinds[kind], id));
    GV_AUTO(json_decref)
    json_t *request = json_pack("{s:I,s:I,s:i,s:o}", "from", (json_int_t)from, "to", (json_int_t)to,
                                "width", WIDTH, "tracks", tracks);
    struct gv_error error;
    do {
        json_decref(pictures);
        pictures = gv_tracks_paint(session, request, &error);
    } while (json_is_true(json_object_get(pictures, "rough")));
    return json_pack("{s:o,s:o,s:o}", "pictures", pictures, "lists", gv_tracks_list(session),
                     "processes", gv_tracks_find_processes(session, request, &error));
}
