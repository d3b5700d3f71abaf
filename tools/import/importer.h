/*
 * An importer turns one format into a model and blocks of samples. Nothing after it knows which
 * format that was. To add one, write a gv_importer and list it in tools/engine/source.c.
 */
#pragma once

#include "tools/client/link.h"
#include "tools/import/merge.h"

/* A message that the model has taken in. */
struct gv_import_message {
    uint8_t type;                    /* of its frame */
    const ProtobufCMessage *message; /* NULL for a type that this version does not know */
    const struct gv_frame *frame;    /* NULL if it did not come in one */
};

/* What an importer reads, and what it fills. Its owner keeps it where it is. */
struct gv_import {
    struct gv_input *file; /* the bytes that were read to tell the format are still in its reader */
    struct gv_link *link;  /* if it is set, that is read in place of the file */
    struct gv_model *model;
    struct gv_merge merge;
    uint64_t complete; /* every event up to here has been read, or lies in a gap */

    /* Set by the owner, for a format whose epochs can be read alone: the importer then fills only
     * the model, and notes in each epoch where its samples are. */
    bool scanning;
    uint64_t base;        /* the position in the file of the capture's first byte */
    uint64_t fingerprint; /* of all that was scanned */
    uint64_t undamaged;   /* bytes that an earlier scan found so, whose samples need no reading */
    bool growing;         /* the file's end is not yet the capture's */
    bool starved;         /* the last read found no more in a growing file */

    /* If set, it is shown each message that follows the opening. */
    void (*on_message)(void *context, const struct gv_import_message *message);
    void *context;
};

struct gv_importer {
    /* Whether a file that begins so may be of this format. */
    bool (*recognises)(struct gv_bytes start);
    /* Reads until the model has its opening. Returns the importer's own state, or NULL. */
    void *(*open)(struct gv_import *import, struct gv_error *error);
    /*
     * Reads a little more, and waits for that at most `timeout_ms` if it can and that is not
     * negative. Tasks and gaps must reach the model before the samples of their time are released.
     * Returns 1, or 0 at the end, or -1 if nothing more can be read.
     */
    int (*read)(void *state, int timeout_ms, struct gv_error *error);
    void (*free)(void *state);

    bool can_scan;
    const char *how_to_record_switches; /* the cure for a capture that has none */
};

/* Gives the model a message, as gv_model_take does, and then shows it to `on_message`. */
int gv_import_take(struct gv_import *import, const struct gv_import_message *message,
                   struct gv_error *error);

/* Keeps the first error that made part of a capture unreadable, with the byte at which it was met.
 */
void gv_import_note_damage(struct gv_model *model, uint64_t offset, struct gv_error *error);
/* Adds the gap of all CPUs that goes with such damage. `to` is 0 to leave it open. */
void gv_import_damage_gap(struct gv_model *model, uint64_t from, uint64_t to);

/* Rings are drained in rounds. When one ends, all that is older than the round before has been
 * read. */
struct gv_rounds {
    uint64_t last;
    uint64_t complete;
    uint64_t under_way; /* not 0 if a part of a round has been read */
};

/* `time` is 0 for a block that does not end its round. */
static inline void gv_rounds_add(struct gv_rounds *rounds, uint64_t time)
{
    rounds->under_way = !time;
    if (time)
        *rounds =
            (struct gv_rounds){.last = time, .complete = GV_MAX(rounds->complete, rounds->last)};
}

/* The time up to which samples may be given. Late ones wait for the end of their round, so that
 * their order does not depend on how a round was cut into blocks. */
static inline uint64_t gv_rounds_release(const struct gv_rounds *rounds)
{
    return rounds->under_way ? 0 : rounds->complete;
}

/* Reading goes on at an epoch of that time, after a skip. */
static inline void gv_rounds_resume(struct gv_rounds *rounds, uint64_t time)
{
    rounds->complete = rounds->last = GV_MAX(rounds->complete, time);
}
