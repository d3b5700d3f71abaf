#pragma once

/*
 * Ends the process in `seconds` with a message and GV_EXIT_ERROR, unless it has ended by then.
 * Nothing else ends a write that is stuck. A signal handler may call it, and a later call does not
 * put the end off.
 */
void gv_give_up_after(unsigned seconds);
