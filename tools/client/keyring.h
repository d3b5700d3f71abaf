/*
 * The keys of the boards that this user knows, a file each. A board's name is its host as it is
 * written in a target, with the port unless that is the usual one.
 */
#pragma once

#include "common/address.h"
#include "common/vector.h"
#include "protocol/key.h"

struct gv_board_name {
    char text[280];
};

/* Fails for a target that takes no key. */
int gv_keyring_name(struct gv_board_name *name, const char *target, struct gv_error *error);

struct gv_found_key {
    struct gv_key key;
    const char *file;          /* if it is not one that is kept */
    struct gv_board_name name; /* that it is kept under */
};
void gv_found_key_clear(struct gv_found_key *found);

/* The first of `file`, which may be NULL, $GAVIAL_KEY_FILE, the key of HOST:PORT and that of HOST.
 * Returns 1, 0 for none, or -1. */
int gv_keyring_find(struct gv_found_key *found, const struct gv_address *address, const char *file,
                    struct gv_error *error);
/* Whether $GAVIAL_KEY_FILE stands in for every key that is kept. */
bool gv_keyring_overridden(void);

/* Replaces any key that the board had. */
int gv_keyring_add(const struct gv_board_name *name, const struct gv_key *key,
                   struct gv_error *error);
int gv_keyring_remove(const struct gv_board_name *name, struct gv_error *error);

struct gv_board_names {
    GV_VECTOR(struct gv_board_name) list;
};
void gv_board_names_clear(struct gv_board_names *names);
/* In order. */
int gv_keyring_list(struct gv_board_names *names, struct gv_error *error);

/* The errors of a board that wants a key (ENOKEY), another (EKEYREJECTED) or none (EKEYREVOKED). */
int gv_keyring_fail_missing(const char *target, struct gv_error *error);
int gv_keyring_fail_wrong(const struct gv_found_key *found, const struct gv_address *address,
                          struct gv_error *error);
int gv_keyring_fail_unwanted(const struct gv_found_key *found, struct gv_error *error);
