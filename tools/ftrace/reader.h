/*
 * The importer of ftrace's traces: a trace.dat or text, gzipped or not. A capture lists its events
 * and its start before its first sample, and a trace does not. So the trace is surveyed when it is
 * opened, and then read again for its samples. Memory follows threads and gaps, and never events.
 */
#pragma once

#include "tools/import/importer.h"

extern const struct gv_importer gv_ftrace_importer;
