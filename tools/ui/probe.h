/* Asks a board how it is: its checks and running captures; or with `offers`, its events. */
#pragma once

#include "tools/ui/errand.h"
#include "tools/ui/server.h"

/* Unless this fails, the request is answered once the board has. */
int gv_probe_start(struct gv_errands *errands, const char *target, bool offers,
                   struct evhttp_request *request, struct gv_error *error);
