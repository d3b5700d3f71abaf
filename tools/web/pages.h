/* The HTML documents that the build makes. Each is empty if it was built without Node.js. */
#pragma once

#include "common/error.h"

extern const char gv_flame_page[];
extern const char gv_ui_page[];

static inline int gv_page_check(const char *page, struct gv_error *error)
{
    if (*page)
        return 0;
    gv_fail(error, "this gavial was built without Node.js, and so without its pages");
    return gv_cure(error, "install nodejs and npm, and build it again in a new folder");
}
