#pragma once

#include <stdbool.h>

/* Lets the owner of a long piece of work end it. All zeroes never does. */
struct gv_interrupter {
    bool (*is_due)(void *context);
    void *context;
};
