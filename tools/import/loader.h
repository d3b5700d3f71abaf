/* The importer of our own format. It alone holds the rules for the sequence of frames. */
#pragma once

#include "tools/import/importer.h"

extern const struct gv_importer gv_capture_importer;
