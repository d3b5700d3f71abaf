#include "tools/ui/download.h"

#include "common/file.h"
#include "common/memory.h"
#include "tools/export/export.h"

struct download {
    struct gv_errand errand;
    struct evhttp_request *request;
    const struct gv_export_format *format;
    struct gv_selection selection;
    struct gv_naming naming;
    struct gv_span_options spans;
    char *event; /* of a profile, or NULL */
    bool off_cpu;
    int input;
    int output;
    uint64_t size;
    bool failed;
    struct gv_error error;
};

static void download_free(struct download *download)
{
    gv_naming_clear(&download->naming);
    gv_selection_clear(&download->selection);
    gv_span_options_clear(&download->spans);
    gv_close(&download->input);
    gv_close(&download->output);
    free(download->event);
    free(download);
}
GV_DEFINE_AUTO(struct download, download_free)

json_t *gv_download_formats(void)
{
    json_t *list = json_array();
    for (const struct gv_export_format *format = gv_export_formats; format->name; format++)
        list =
            gv_json_append(list, json_pack("{s:s,s:s,s:s,s:b}", "name", format->name, "extension",
                                           format->extension, "summary", format->summary, "profile",
                                           (format->traits & GV_EXPORT_PROFILE) != 0));
    return list;
}

/* It reads the file into a model of its own. */
static void run(struct gv_errand *errand)
{
    struct download *download = GV_CONTAINER(errand, struct download, errand);
    struct gv_error *error = &download->error;
    GV_AUTO(gv_source_free)
    struct gv_source *source =
        gv_source_of_fd(download->input, "the capture", &download->spans, error);
    GV_SCOPED(gv_naming_clear) struct gv_naming naming = download->naming;
    download->naming = (struct gv_naming){0};
    GV_SCOPED(gv_export_clear)
    struct gv_export export = {source,
                               &download->selection,
                               &naming,
                               .profile = {download->event, download->off_cpu},
                               .fd = download->output,
                               .output = "a temporary file"};
    download->failed = !source || gv_naming_bind(&naming, &source->model, error) < 0 ||
                       download->format->write(&export, error) < 0;
    download->size = export.size;
}

static void done(struct gv_errand *errand)
{
    GV_AUTO(download_free)
    struct download *download = GV_CONTAINER(errand, struct download, errand);
    if (download->failed || gv_reply_file(download->request, download->output, download->size,
                                          download->format->name, &download->error) < 0)
        gv_reply_json(download->request, NULL, &download->error);
}

int gv_download_start(struct gv_errands *errands, const struct gv_session *session, json_t *wanted,
                      struct evhttp_request *request, struct gv_error *error)
{
    GV_AUTO(download_free) struct download *download = GV_NEW(struct download);
    *download = (struct download){
        .errand = {run, done},
        .request = request,
        .format = gv_export_format_find(gv_json_text_at(wanted, "format"), error),
        .off_cpu = json_is_true(json_object_get(wanted, "off_cpu")),
        .input = fcntl(session->fd, F_DUPFD_CLOEXEC, 3),
        .output = -1,
    };
    if (!download->format || gv_session_select(session, wanted, &download->selection, error) < 0)
        return -1;
    gv_span_options_copy(&download->spans, &session->spans);
    gv_naming_borrow(&download->naming, session->places);
    const char *event = gv_json_text_at(wanted, "event");
    download->event = *event ? gv_strdup(event) : NULL;
    download->output = gv_file_temporary(error);
    if (download->output < 0 || gv_errand_start(errands, &download->errand, error) < 0)
        return -1;
    download = NULL;
    return 0;
}
