/* Who ran on one CPU; and how busy they all were. */
#include "tools/ui/tracks/track.h"

static json_t *list_cpus(struct gv_session *session, void *summary, json_t *tracks)
{
    const struct gv_model *model = session->model;
    for (uint32_t number = 0; number < model->cpus.count; number++) {
        const Gv__Cpu *cpu = gv_model_cpu_at(model, number, UINT64_MAX);
        if (!model->cpus.items[number].exists)
            continue;
        tracks = gv_json_append(tracks, json_pack("{s:i,s:i,s:i,s:o}", "id", (int)number, "package",
                                                  cpu ? cpu->package : -1, "cluster",
                                                  cpu ? cpu->cluster : -1, "model",
                                                  gv_json_text(cpu ? cpu->model : "")));
    }
    return tracks;
}

static json_t *paint_cpu(struct gv_painting *painting, void *summary, uint32_t cpu,
                         struct gv_error *error)
{
    GV_SCOPED(gv_raster_clear) struct gv_raster raster;
    gv_raster_init(&raster, painting->window, true);
    if (gv_timeline_paint(&painting->session->timeline, GV_LANE_CPU, cpu, &raster,
                          &painting->effort, error) < 0)
        return NULL;
    for (uint32_t x = 0; x < raster.window.width; x++)
        if (raster.columns[x].shares[GV_DOING_RUNNING] > 0)
            gv_painting_name(painting, raster.columns[x].who);
    GV_EACH (slice, &raster.slices)
        if (gv_stretch_doing(slice) == GV_DOING_RUNNING)
            gv_painting_name(painting, slice->who);
    return gv_json_set(gv_json_raster(painting, &raster), "gaps", gv_json_gaps_in(painting, cpu));
}

const struct gv_track_kind gv_cpu_track = {"cpu", paint_cpu, list_cpus};

/* Its shares are of the whole board. It is for whole captures, so it reads no segments. */
static json_t *paint_load(struct gv_painting *painting, void *summary, uint32_t id,
                          struct gv_error *error)
{
    const struct gv_model *model = painting->session->model;
    GV_SCOPED(gv_raster_clear) struct gv_raster raster;
    gv_raster_init(&raster, painting->window, false);
    float cpus = 0;
    for (uint32_t cpu = 0; cpu < model->cpus.count; cpu++) {
        cpus += (float)model->cpus.items[cpu].exists;
        if (gv_timeline_paint(&painting->session->timeline, GV_LANE_CPU, cpu, &raster, NULL,
                              error) < 0)
            return NULL;
    }
    for (uint32_t x = 0; cpus > 0 && x < raster.window.width; x++)
        for (int doing = 0; doing < GV_DOINGS; doing++)
            raster.columns[x].shares[doing] /= cpus;
    return gv_json_raster(painting, &raster);
}

const struct gv_track_kind gv_load_track = {"load", paint_load};
