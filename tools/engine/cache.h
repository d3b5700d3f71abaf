/*
 * What was worked out from a capture, kept in the user's private cache for the next time. An entry
 * is found by the capture's content and by this build of gavial, so none is ever stale. One that is
 * damaged, missing or cannot be written costs only time. The entries that were used longest ago
 * make room.
 */
#pragma once

#include "common/buffer.h"

/* `kind` is a short word, and `key` tells entries of that kind apart. False if there is no sound
 * entry. */
bool gv_cache_load(const char *kind, uint64_t key, struct gv_buffer *content);
void gv_cache_store(const char *kind, uint64_t key, struct gv_bytes content);
