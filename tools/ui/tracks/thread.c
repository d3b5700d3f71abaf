/* A thread's states, a process's load, and the list of both. */
#include "common/memory.h"
#include "tools/ui/tracks/track.h"

enum {
    MOST_PROCESSES = 500,
    MOST_THREADS = 4000, /* of one process */
};

static json_t *paint_thread(struct gv_painting *painting, void *summary, uint32_t task,
                            struct gv_error *error)
{
    GV_SCOPED(gv_raster_clear) struct gv_raster raster;
    gv_raster_init(&raster, painting->window, true);
    if (gv_timeline_paint(&painting->session->timeline, GV_LANE_THREAD, task, &raster,
                          &painting->effort, error) < 0)
        return NULL;
    gv_painting_name(painting, task);
    return gv_json_raster(painting, &raster);
}

const struct gv_track_kind gv_thread_track = {"thread", paint_thread};

/* Its shares are of `peak`, a number of CPUs. */
static json_t *paint_process(struct gv_painting *painting, void *summary, uint32_t id,
                             struct gv_error *error)
{
    GV_SCOPED(gv_raster_clear) struct gv_raster raster;
    gv_raster_init(&raster, painting->window, false);
    if (gv_timeline_paint(&painting->session->timeline, GV_LANE_PROCESS, id, &raster,
                          &painting->effort, error) < 0)
        return NULL;
    float peak = 1;
    for (uint32_t x = 0; x < raster.window.width; x++)
        peak = GV_MAX(peak, raster.columns[x].shares[GV_DOING_RUNNING]);
    for (uint32_t x = 0; x < raster.window.width; x++)
        raster.columns[x] =
            (struct gv_raster_column){{raster.columns[x].shares[GV_DOING_RUNNING] / peak}};
    return gv_json_set(gv_json_raster(painting, &raster), "peak", json_real(peak));
}

const struct gv_track_kind gv_process_track = {"process", paint_process};

struct row {
    const struct gv_task *task;
    uint64_t run_ns;
    size_t group; /* its process's index; a thread of no known process is a group of its own */
    uint64_t group_ns;
};

struct rows {
    GV_VECTOR(struct row) list;
    uint64_t *totals; /* by group */
};

static void clear_rows(struct rows *rows)
{
    GV_RELEASE(&rows->list);
    free(rows->totals);
}

static bool matches(const struct gv_task *task, const char *search)
{
    char *end;
    long id = strtol(search, &end, 10);
    return !*search || (!*end && id == task->tid) ||
           strcasestr(gv_task_comm(task, UINT64_MAX), search);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return GV_COMPARE(b->group_ns, a->group_ns) ?: GV_COMPARE(a->group, b->group)
           ?: GV_COMPARE(b->run_ns, a->run_ns) ?: GV_COMPARE(a->task->index, b->task->index);
}

static void gather(struct gv_timeline *timeline, const char *search, struct rows *rows)
{
    const struct gv_tasks *tasks = &timeline->query->model->tasks;
    rows->totals = gv_zalloc(tasks->processes.count + tasks->all.count, sizeof(*rows->totals));
    for (size_t i = 0; i < tasks->all.count; i++) {
        const struct gv_task *task = tasks->all.items[i];
        struct row row = {task, gv_timeline_run_ns(timeline, task),
                          task->process ? task->process->index : tasks->processes.count + i};
        rows->totals[row.group] += row.run_ns;
        if (row.run_ns && task->tid &&
            (matches(task, search) || matches(gv_task_namer(task), search)))
            GV_PUSH(&rows->list, row);
    }
    GV_EACH (row, &rows->list)
        row->group_ns = rows->totals[row->group];
    GV_SORT(&rows->list, compare_rows);
}

static json_t *describe_process(const struct row *rows, size_t count, const char *search)
{
    json_t *threads = json_array();
    for (const struct row *row = rows; row < rows + GV_MIN(count, MOST_THREADS); row++)
        threads =
            gv_json_append(threads, json_pack("{s:i,s:i,s:o,s:o}", "id", (int)row->task->index,
                                              "tid", row->task->tid, "comm",
                                              gv_json_text(gv_task_comm(row->task, UINT64_MAX)),
                                              "run_ns", gv_json_u64(row->run_ns)));
    const struct gv_process *process = rows->task->process;
    const struct gv_task *namer = gv_task_namer(rows->task);
    return json_pack("{s:i,s:i,s:o,s:b,s:b,s:o,s:o}", "id", process ? (int)process->index : -1,
                     "pid", process ? process->pid : -1, "comm",
                     gv_json_text(gv_task_comm(namer, UINT64_MAX)), "kernel", namer->kernel,
                     "matches", matches(namer, search), "run_ns", gv_json_u64(rows->group_ns),
                     "threads", threads);
}

json_t *gv_tracks_find_processes(struct gv_session *session, json_t *request,
                                 struct gv_error *error)
{
    const char *search = gv_json_text_at(request, "search");
    GV_SCOPED(clear_rows) struct rows rows = {0};
    gather(&session->timeline, search, &rows);
    json_t *processes = json_array();
    size_t total = 0;
    for (size_t first = 0, end; first < rows.list.count; first = end) {
        const struct row *row = &rows.list.items[first];
        for (end = first; end < rows.list.count && rows.list.items[end].group == row->group;)
            end++;
        if (total++ < MOST_PROCESSES)
            processes = gv_json_append(processes, describe_process(row, end - first, search));
    }
    return json_pack("{s:o,s:o}", "processes", processes, "total", gv_json_u64(total));
}
