/*
 * Finds where to put the breakpoints that time a function's calls.
 *
 * No return address is replaced, as a return uprobe would do: that aborts a C++ program which
 * throws through the call, and can crash Go. The function's return instructions are probed
 * instead. Where it jumps to other code of its file, as to its cold part or in a tail call, that
 * code's are probed too. Where it jumps out of the file or through a pointer, the places are
 * probed to which its direct callers get back.
 */
#pragma once

#include "daemon/probes/program.h"
#include "protocol/capture.pb-c.h"

struct gv_site {
    uint64_t address;
    Gv__Probe__Place place;
    uint8_t popped; /* as in gv_instruction */
};

typedef GV_VECTOR(struct gv_site) gv_site_list;

/*
 * Fills `sites`. `address` and `size` may come from a client, and are held against the program's
 * own evidence; `size` may be 0. Fails, with the cure, where a probe could do harm.
 */
int gv_sites_find(struct gv_program *program, uint64_t address, uint64_t size, gv_site_list *sites,
                  struct gv_error *error);
