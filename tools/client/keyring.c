#include "tools/client/keyring.h"

#include <ctype.h>

#include "common/file.h"
#include "protocol/tls.h"
#include "tools/client/home.h"

#define SUFFIX ".key"

static struct gv_path folder_path(void)
{
    return gv_home_path("XDG_CONFIG_HOME", ".config", "keys/");
}

static struct gv_path path_of(const struct gv_board_name *name)
{
    struct gv_path path = folder_path();
    size_t used = strlen(path.text);
    if (used)
        snprintf(path.text + used, sizeof(path.text) - used, "%s" SUFFIX, name->text);
    return path;
}

static struct gv_board_name name_of(const struct gv_address *address, const char *port)
{
    struct gv_board_name name;
    bool usual = !strcmp(port, GV_DEFAULT_PORT);
    snprintf(name.text, sizeof(name.text), strchr(address->host, ':') ? "[%s]%s%s" : "%s%s%s",
             *address->host ? address->host : "localhost", usual ? "" : ":", usual ? "" : port);
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return name;
}

int gv_keyring_name(struct gv_board_name *name, const char *target, struct gv_error *error)
{
    struct gv_address address;
    struct gv_key key;
    if (gv_key_parse(&key, (struct gv_bytes){(const uint8_t *)target, strlen(target)}, error) ==
        0) {
        gv_key_clear(&key);
        gv_fail_usage(error, "that is a key, and not a board's name");
        return gv_cure(error, "name the board, and give its key on standard input");
    }
    if (gv_address_parse(&address, target, error) < 0)
        return -1;
    if (address.kind != GV_ADDRESS_TCP) {
        gv_fail_usage(error, "%s takes no key: only TCP does", target);
        return gv_cure(error, "name the board as HOST or HOST:PORT");
    }
    *name = name_of(&address, address.port);
    return 0;
}

void gv_found_key_clear(struct gv_found_key *found)
{
    gv_key_clear(&found->key);
}

static const char *chosen_file(void)
{
    const char *path = getenv("GAVIAL_KEY_FILE");
    return path && *path ? path : NULL;
}

bool gv_keyring_overridden(void)
{
    return chosen_file();
}

int gv_keyring_find(struct gv_found_key *found, const struct gv_address *address, const char *file,
                    struct gv_error *error)
{
    *found = (struct gv_found_key){.file = file ?: chosen_file()};
    if (found->file)
        return gv_key_load(&found->key, found->file, error) < 0 ? -1 : 1;
    const char *const ports[] = {address->port, GV_DEFAULT_PORT};
    for (size_t i = 0; i < GV_LENGTH(ports); i++) {
        found->name = name_of(address, ports[i]);
        struct gv_path path = path_of(&found->name);
        /* A home that is closed to us, as another user's is, holds no key of ours. */
        if (access(path.text, F_OK) < 0)
            continue;
        if (gv_key_load(&found->key, path.text, error) == 0)
            return 1;
        return gv_cure(error, "replace it: gavial key add %s", found->name.text);
    }
    return 0;
}

int gv_keyring_add(const struct gv_board_name *name, const struct gv_key *key,
                   struct gv_error *error)
{
    struct gv_path path = path_of(name);
    if (!*path.text) {
        gv_fail(error, "there is no home folder to keep keys in");
        return gv_cure(error, "set HOME, or name the key's file in GAVIAL_KEY_FILE");
    }
    if (!gv_home_make_folders(path))
        return gv_fail_errno(error, errno, "cannot make %s", folder_path().text);
    return gv_key_save(key, path.text, error);
}

int gv_keyring_remove(const struct gv_board_name *name, struct gv_error *error)
{
    if (unlink(path_of(name).text) == 0)
        return 0;
    if (errno != ENOENT)
        return gv_fail_errno(error, errno, "cannot remove %s", path_of(name).text);
    gv_fail(error, "there is no key for %s", name->text);
    return gv_cure(error, "gavial key list shows the boards that have one");
}

void gv_board_names_clear(struct gv_board_names *names)
{
    GV_RELEASE(&names->list);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const struct gv_board_name *)a)->text,
                      ((const struct gv_board_name *)b)->text);
}

int gv_keyring_list(struct gv_board_names *names, struct gv_error *error)
{
    struct gv_path path = folder_path();
    GV_AUTO(closedir) DIR *folder = opendir(path.text);
    if (!folder)
        return errno == ENOENT ? 0 : gv_fail_errno(error, errno, "cannot read %s", path.text);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *suffix = strrchr(entry->d_name, '.');
        if (!suffix || strcmp(suffix, SUFFIX) != 0)
            continue;
        struct gv_board_name name;
        snprintf(name.text, sizeof(name.text), "%.*s", (int)(suffix - entry->d_name),
                 entry->d_name);
        GV_PUSH(&names->list, name);
    }
    GV_SORT(&names->list, compare_names);
    return 0;
}

static int advise_adding(const struct gv_address *address, struct gv_error *error)
{
    return gv_cure(error, "ssh root@%s cat /etc/gavial/key | gavial key add %s",
                   *address->host ? address->host : "localhost",
                   name_of(address, address->port).text);
}

int gv_keyring_fail_missing(const char *target, struct gv_error *error)
{
    struct gv_address address;
    if (gv_address_parse(&address, target, error) < 0)
        return -1;
    if (gv_tls_check_built(error) < 0)
        return gv_context(error, "the board needs a key");
    gv_fail(error, "the board needs a key, and this host has none for it");
    error->code = ENOKEY;
    return advise_adding(&address, error);
}

int gv_keyring_fail_wrong(const struct gv_found_key *found, const struct gv_address *address,
                          struct gv_error *error)
{
    gv_fail(error, "wrong key: the board refused the one %s%s", found->file ? "in " : "kept for ",
            found->file ?: found->name.text);
    error->code = EKEYREJECTED;
    if (found->file)
        return gv_cure(error, "name a copy of this board's key");
    return advise_adding(address, error);
}

int gv_keyring_fail_unwanted(const struct gv_found_key *found, struct gv_error *error)
{
    gv_fail(error, "this host has a key for the board, but it answered in the clear, as gaviald "
                   "--no-auth does");
    error->code = EKEYREVOKED;
    return gv_cure(error, "start gaviald with its key; or, if you trust the network, %s%s",
                   found->file ? "name no key's file" : "gavial key remove ", found->name.text);
}
