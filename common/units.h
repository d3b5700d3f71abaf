/* Numbers, times and sizes as people write and read them. Case and spaces do not matter. */
#pragma once

#include "common/error.h"

int gv_parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value,
                    struct gv_error *error);
/* "1.5s", "100ms", "20us", "7ns", "5m", "2h", "1d"; a bare number is seconds. */
int gv_parse_time(const char *text, uint64_t *ns, struct gv_error *error);
/* "64K", "1.5M", "2GiB": powers of 1024; a bare number is bytes. */
int gv_parse_size(const char *text, uint64_t *bytes, struct gv_error *error);
/* yes, true, on, 1, and their opposites. NULL, as of a flag that stands alone, is true. */
int gv_parse_bool(const char *text, bool *value, struct gv_error *error);

/* Returned by value, so that `gv_format_time(ns).text` can be an argument. */
struct gv_label {
    char text[40];
};

struct gv_label gv_format_time(uint64_t ns);       /* "1.250 ms" */
struct gv_label gv_format_rough_time(uint64_t ns); /* "1.2 ms" */
struct gv_label gv_format_timestamp(uint64_t ns);  /* "12.000000345" */
struct gv_label gv_format_size(uint64_t bytes);    /* "1.5 MiB" */
struct gv_label gv_format_count(uint64_t count);   /* "1,234,567" */
