/*
 * The importer of perf.data. These always hold:
 *
 * - perf drains its rings in rounds. At the end of one, everything up to the latest time of the
 *   round before is released, so memory follows the size of the rings and not that of the file.
 * - The capture starts at the earliest sample, so the model opens only at the first release.
 */
#pragma once

#include "tools/import/importer.h"

extern const struct gv_importer gv_perf_data_importer;
