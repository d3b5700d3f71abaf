/* The page, and the requests that it makes. */
#pragma once

#include "tools/ui/server.h"

/* Its context is the gv_app. */
gv_route gv_api_route;
