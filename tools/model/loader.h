/* Takes a capture's frames, in order, into a model and a merge. Its caller reads them. */
#pragma once

#include "protocol/reader.h"
#include "tools/model/ahead.h"
#include "tools/model/merge.h"
#include "tools/model/model.h"

/* Set `model` and `merge`, and leave the rest zeroes. */
struct gv_loader {
    struct gv_model *model;
    struct gv_merge *merge;
    /* If set, it is shown each frame after the opening that was taken in, but for samples. */
    int (*tap)(void *context, const struct gv_frame *frame, struct gv_error *error);
    void *tap_context;

    const Gv__Summary *summary;
    struct gv_decoder *decoder;
    struct gv_ahead *ahead;
    struct gv_arena scratch;
    uint64_t sequence;            /* of the last frame that had one */
    uint64_t round_time;          /* of the last round */
    uint64_t complete;            /* every event up to here has been read, or lies in a gap */
    uint64_t names_due;           /* samples wait for the kernel's symbols until then */
    bool scanned;                 /* the tasks from before the capture are known */
    bool told_of_skip;            /* a gap explains why the next epoch is not the next in number */
    bool skipping;                /* samples are of no use until the next epoch */
    struct gv_gap *damage;        /* the gap that is open because of that */
    struct gv_error first_damage; /* what was wrong; its cause is empty if nothing was */
};

void gv_loader_clear(struct gv_loader *loader);

#define GV_WORTH_READING_AHEAD (128 * GV_KIB)

/*
 * Right after the opening, has another thread decode `fd` if it is a regular file of at least
 * `least_size` bytes. `reader` has been given the file up to `position`.
 */
void gv_loader_read_ahead(struct gv_loader *loader, int fd, uint64_t position,
                          const struct gv_reader *reader, uint64_t least_size);
/*
 * `offset` is where the frame begins. Fails only if the capture cannot be read on. Give it the
 * frames after the end too, until the model has a `next_capture`.
 */
int gv_loader_frame(struct gv_loader *loader, const struct gv_frame *frame, uint64_t offset,
                    struct gv_error *error);
/* Takes note of bytes that were no frame. */
int gv_loader_damage(struct gv_loader *loader, uint64_t offset, struct gv_error *error);
/* There are no more frames: releases every sample. */
void gv_loader_finish(struct gv_loader *loader);
