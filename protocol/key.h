/* The secret that a board shares with its hosts. Its file holds 64 hexadecimal digits. */
#pragma once

#include "common/error.h"

enum {
    GV_KEY_SIZE = 32,
};

struct gv_key {
    uint8_t bytes[GV_KEY_SIZE];
};

/* Overwrites it. */
void gv_key_clear(struct gv_key *key);
int gv_key_generate(struct gv_key *key, struct gv_error *error);

/* Case and white space do not matter. No error repeats any of the text. */
int gv_key_parse(struct gv_key *key, struct gv_bytes text, struct gv_error *error);
/* Reads to the end of a file or a pipe, or one line of a terminal. */
int gv_key_read(struct gv_key *key, int fd, struct gv_error *error);
/* The error's code is ENOENT if there is no such file. */
int gv_key_load(struct gv_key *key, const char *path, struct gv_error *error);
/* The file appears whole or not at all, also across a power cut, and only its owner can read it. */
int gv_key_save(const struct gv_key *key, const char *path, struct gv_error *error);
