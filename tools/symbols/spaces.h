/*
 * What each process had mapped, at any time. Facts may be added in any order and asked for in
 * any order. The kernel reports no unmapping, so a mapping lasts until a newer one covers the
 * address, or its process id gets a new life by fork or exec.
 */
#pragma once

#include "common/map.h"
#include "common/vector.h"

struct gv_region {
    uint64_t time;
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct gv_module *module;
};

/* All zeroes is empty. */
struct gv_spaces {
    struct gv_map processes;
    size_t size; /* in bytes, roughly */
};

void gv_spaces_clear(struct gv_spaces *spaces);

void gv_spaces_map(struct gv_spaces *spaces, uint32_t pid, struct gv_region region);
void gv_spaces_fork(struct gv_spaces *spaces, uint64_t time, uint32_t pid, uint32_t parent);
void gv_spaces_exec(struct gv_spaces *spaces, uint64_t time, uint32_t pid);

/* The result lasts until the next addition. */
const struct gv_region *gv_spaces_find(const struct gv_spaces *spaces, uint32_t pid, uint64_t time,
                                       uint64_t address);
/* While this number stays the same for a process, so does every answer about it. */
uint64_t gv_spaces_version(const struct gv_spaces *spaces, uint32_t pid, uint64_t time);
