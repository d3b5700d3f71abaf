/* Answers a client that asks for a part of a mapped file. */
#pragma once

#include "common/buffer.h"
#include "daemon/system/mapped.h"
#include "daemon/system/workers.h"

/* Embed it in a link. Set `answer`, and leave the rest zeroes. */
struct gv_fetching {
    /* Given the reply as a frame, or an error. */
    void (*answer)(struct gv_fetching *fetching, struct gv_bytes frame,
                   const struct gv_error *error);
    struct gv_mapped_files *files; /* of the link's last capture, or NULL */
    struct gv_fetch_job *job;
};

/* A job that is under way is left to end unheard. */
void gv_fetching_clear(struct gv_fetching *fetching);
/* `files` may be NULL. */
void gv_fetching_allow(struct gv_fetching *fetching, struct gv_mapped_files *files);
/* Fails only if the link cannot go on. */
int gv_fetching_start(struct gv_fetching *fetching, struct gv_workers *workers,
                      const Gv__FetchRequest *request, struct gv_error *error);
