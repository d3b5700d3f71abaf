/* Once a capture is saved: fetches the binaries that the samples hit, and that this host lacks. */
#pragma once

#include "tools/client/link.h"
#include "tools/model/naming.h"

/* All zeroes, or filled by its options. */
struct gv_binaries {
    struct gv_naming naming;
    struct gv_map mapped; /* of gv_file_identity, by the start of the build id */
    struct gv_arena arena;
};

void gv_binaries_clear(struct gv_binaries *binaries);

/* Give it each frame as it is saved. */
void gv_binaries_note(struct gv_binaries *binaries, const struct gv_frame *frame);
/* The same for a capture that is saved already. */
void gv_binaries_note_file(struct gv_binaries *binaries, const char *path);
/* `path` is the complete capture. It can be read whatever happens here, so failures are warnings.
 */
void gv_binaries_fetch(struct gv_binaries *binaries, struct gv_link *link, const char *path);
