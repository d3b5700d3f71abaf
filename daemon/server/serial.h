/*
 * A terminal as the link. It has no beginning and no end: nobody may be listening yet, a client
 * leaves without closing it, and noise can come at any time. So each preamble is a new client.
 */
#pragma once

#include "protocol/reader.h"

/* Lets every byte through unchanged, at the speed that is set. `fd` is borrowed. */
struct gv_serial *gv_serial_new(int fd, struct gv_error *error);
/* Puts the terminal's settings back. */
void gv_serial_free(struct gv_serial *serial);

/* If the reader has a preamble ahead, it starts again there, and what the line holds for the last
 * client is thrown away. */
bool gv_serial_find_client(const struct gv_serial *serial, struct gv_reader *reader);
/* Whether the reader ends with a Ctrl-C that is no part of a frame: someone wants a console back.
 */
bool gv_serial_is_interrupted(const struct gv_serial *serial, const struct gv_reader *reader);
