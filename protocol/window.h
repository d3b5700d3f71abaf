/* A snapshot is a window on a longer capture. Its frames are that capture's, byte for byte. */
#pragma once

#include "protocol/capture.pb-c.h"

/* Makes a ledger count from where the window begins. `window` may be NULL. */
void gv_window_rebase(const Gv__Window *window, Gv__Ledger *ledger);
