#include "daemon/flight/taking.h"

#include <sys/mman.h>

#include "common/file.h"
#include "common/log.h"
#include "common/units.h"
#include "daemon/capture/flight.h"
#include "daemon/flight/dates.h"
#include "daemon/log/window.h"
#include "daemon/system/board.h"
#include "daemon/triggers/judge.h"
#include "protocol/firing.h"

#define PIECE GV_MIB
/* It waits this long for names that a worker is still reading, and looks this often. */
#define NAMES_WAIT (3 * GV_SECOND)
#define NAMES_LOOK (20 * GV_MILLISECOND)

struct gv_taking {
    struct gv_taking_setup setup;
    struct gv_consumer consumer;
    struct gv_held_firing cause;
    Gv__Clocks cause_clocks;
    struct event *timer;
    uint64_t due;
    bool is_cut;
    struct gv_cut cut;

    /* The worker's, while the job runs. */
    struct gv_job job;
    struct gv_window window;
    struct gv_buffer in;
    struct gv_buffer out;
    struct gv_draft draft;
    uint64_t size;
    bool last_piece;
    int result;
    struct gv_error error;
};

static void destroy(struct gv_taking *taking)
{
    gv_consumer_detach(&taking->consumer);
    gv_event_free(taking->timer);
    gv_window_clear(&taking->window);
    gv_buffer_clear(&taking->cut.ledger);
    gv_buffer_clear(&taking->in);
    gv_buffer_clear(&taking->out);
    gv_draft_clear(&taking->draft);
    free(taking);
}

static void conclude(struct gv_taking *taking)
{
    const struct gv_taking_setup *setup = &taking->setup;
    struct gv_taken taken = {
        .fd = gv_take_fd(&taking->draft.fd), .name = taking->draft.name.text, .size = taking->size};
    struct gv_firing_text cause = gv_firing_describe(taking->window.label.cause);
    if (setup->shelf && taking->window.too_large)
        gv_draft_fail_room(setup->shelf, &taking->draft, &taking->error);
    if (taking->result < 0)
        gv_context(&taking->error, "no snapshot was saved when %.200s", cause.text);
    if (setup->shelf && taking->result < 0)
        gv_log_problem(GV_LOG_WARNING, taking->error.cause, taking->error.cure);
    else if (setup->shelf)
        gv_log(GV_LOG_INFO, "saved %s/%s (%s): %s", setup->shelf->folder, taken.name,
               gv_format_size(taken.size).text, cause.text);
    if (setup->done)
        setup->done(setup->context, taking->result < 0 ? NULL : &taken,
                    taking->result < 0 ? &taking->error : NULL);
    gv_close(&taken.fd);
    destroy(taking);
}

static int create(struct gv_taking *taking, struct gv_error *error)
{
    struct gv_draft *draft = &taking->draft;
    struct gv_window *window = &taking->window;
    if (!taking->setup.shelf) {
        draft->fd = memfd_create("gavial-snapshot", MFD_CLOEXEC);
        return draft->fd < 0 ? gv_fail_errno(error, errno, "cannot hold it in memory") : 0;
    }
    if (gv_shelf_begin(taking->setup.shelf, window->label.cause, draft, error) < 0)
        return -1;
    window->label.number = draft->number;
    window->space = draft->room - GV_MIN(draft->room, taking->cut.ledger.size + GV_END_ROOM);
    return 0;
}

static int write_piece(struct gv_taking *taking, struct gv_error *error)
{
    const struct gv_shelf *shelf = taking->setup.shelf;
    struct gv_buffer *out = &taking->out;
    out->size = 0;
    if ((taking->draft.fd < 0 && create(taking, error) < 0) ||
        gv_window_take(&taking->window, gv_buffer_bytes(&taking->in), out, error) < 0)
        return -1;
    if (taking->last_piece) {
        gv_buffer_append(out, taking->cut.ledger.data, taking->cut.ledger.size);
        if (gv_window_finish(&taking->window, taking->cut.end_time, GV__END__REASON__SNAPSHOT, out,
                             error) < 0)
            return -1;
    }
    taking->size += out->size;
    if (!shelf) {
        int result = gv_file_write(taking->draft.fd, out->data, out->size);
        return result < 0 ? gv_fail_errno(error, -result, "cannot hold it in memory") : 0;
    }
    if (gv_shelf_write(shelf, &taking->draft, gv_buffer_bytes(out), error) < 0)
        return -1;
    return taking->last_piece ? gv_shelf_keep(shelf, &taking->draft, error) : 0;
}

static void run_piece(struct gv_job *job)
{
    struct gv_taking *taking = GV_CONTAINER(job, struct gv_taking, job);
    taking->result = write_piece(taking, &taking->error);
}

static void pump(struct gv_taking *taking)
{
    int more = 1;
    taking->in.size = 0;
    while (more > 0 && taking->in.size < PIECE && !taking->last_piece) {
        more = gv_consumer_read(&taking->consumer, &taking->in, &taking->error);
        taking->last_piece = !more || taking->consumer.cursor.sequence >= taking->window.last;
    }
    taking->result = GV_MIN(more, 0);
    if (more < 0)
        conclude(taking);
    else
        gv_workers_submit_bulk(taking->setup.workers, &taking->job);
}

static void on_piece(struct gv_job *job)
{
    struct gv_taking *taking = GV_CONTAINER(job, struct gv_taking, job);
    if (taking->result < 0 || taking->last_piece || (!taking->setup.done && !taking->setup.shelf))
        conclude(taking);
    else
        pump(taking);
}

static void arm(struct gv_taking *taking, uint64_t delay)
{
    struct timeval time = gv_timeval(delay);
    event_base_update_cache_time(taking->setup.base);
    event_add(taking->timer, &time);
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
    struct gv_taking *taking = context;
    struct gv_capture *capture = taking->consumer.capture;
    if (gv_capture_phase(capture) == GV_PHASE_STOPPING)
        return; /* its end is near, and comes as news */
    const struct gv_cut *cut = &taking->cut;
    struct gv_window *window = &taking->window;
    taking->is_cut = gv_capture_cut(capture, window->label.cause, taking->setup.before,
                                    gv_now() >= taking->due + NAMES_WAIT, &taking->cut);
    if (!taking->is_cut) {
        arm(taking, NAMES_LOOK);
        return;
    }
    *window = (struct gv_window){
        .first = cut->first,
        .last = cut->last,
        .cause_first = cut->cause_first,
        .label = window->label,
        .size = cut->size,
        .space = UINT64_MAX,
    };
    const Gv__Clocks now = gv_board_clocks();
    gv_clocks_redate(&taking->cause_clocks, &now);
    event_del(taking->timer);
    pump(taking);
}

static void on_capture(struct gv_consumer *consumer)
{
    struct gv_taking *taking = GV_CONTAINER(consumer, struct gv_taking, consumer);
    if (!taking->is_cut && gv_capture_phase(consumer->capture) == GV_PHASE_ENDED)
        arm(taking, 0);
}

struct gv_taking *gv_taking_new(const struct gv_taking_setup *setup, struct gv_error *error)
{
    struct gv_taking *taking = calloc(1, sizeof(*taking));
    if (taking)
        taking->timer = evtimer_new(setup->base, on_due, taking);
    if (!taking || !taking->timer) {
        free(taking);
        gv_fail_memory(error);
        return NULL;
    }
    taking->setup = *setup;
    taking->consumer.notify = on_capture;
    taking->job = (struct gv_job){run_piece, on_piece};
    taking->draft.fd = -1;
    gv_firing_hold(&taking->cause, setup->cause);
    taking->cause_clocks = gv_clocks_at(&setup->clocks, setup->cause->time);
    taking->window.label = (struct gv_window_label){.cause = gv_held_firing(&taking->cause),
                                                    .cause_clocks = &taking->cause_clocks};
    gv_consumer_attach(&taking->consumer, setup->capture, false);
    uint64_t now = gv_now();
    taking->due = GV_MAX(setup->cause->to + setup->after, now);
    arm(taking, taking->due - now);
    return taking;
}

bool gv_taking_is_cut(const struct gv_taking *taking)
{
    return taking->is_cut;
}

void gv_taking_abandon(struct gv_taking *taking)
{
    if (!taking)
        return;
    taking->setup.done = NULL;
    if (!taking->is_cut && !taking->setup.shelf)
        destroy(taking);
}
