#include "daemon/server/access.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "common/log.h"
#include "protocol/tls.h"

#define WAYS_WITHOUT \
    "use ssh:// or unix:PATH, or on a network that you trust --no-auth (no-auth = yes)"

static int load(struct gv_key *key, const char *path, struct gv_error *error)
{
    if (gv_tls_check_built(error) < 0)
        return gv_cure(error, WAYS_WITHOUT);
    if (gv_key_load(key, path, error) < 0) {
        if (error->code != ENOENT)
            return -1;
        gv_fail(error, "TCP needs a key, and there is none in %s", path);
        return gv_cure(error, "make one with gaviald --make-key %s; or " WAYS_WITHOUT, path);
    }
    struct stat file;
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_mode & (S_IROTH | S_IWOTH))
        gv_log(GV_LOG_WARNING, "every user of this board can get at the key: chmod 600 %s", path);
    return 0;
}

struct gv_gate *gv_access_gate(const struct gv_access *access, struct gv_connections *connections,
                               const char *port, struct gv_error *error)
{
    GV_SCOPED(gv_key_clear) struct gv_key key;
    if (load(&key, access->key_file ?: GV_DEFAULT_KEY, error) == 0)
        return gv_gate_new(connections, &key, error);
    error->usage = true;
    gv_context(error, "refusing to serve %s", port);
    return NULL;
}

int gv_access_make_key(const char *path, struct gv_error *error)
{
    GV_SCOPED(gv_key_clear) struct gv_key key;
    if (gv_key_load(&key, path, error) == 0) {
        gv_log(GV_LOG_INFO, "%s holds a key already; remove it first to make another", path);
        return 0;
    }
    if (error->code != ENOENT)
        return error->code ? -1 : gv_cure(error, "remove that file, or name another");
    GV_AUTO(free) char *folder = strdup(path);
    if (folder)
        mkdir(dirname(folder), 0755);
    if (gv_key_generate(&key, error) < 0 || gv_key_save(&key, path, error) < 0)
        return -1;
    gv_log(GV_LOG_INFO, "made a key; on the host: ssh root@BOARD cat %s | gavial key add BOARD",
           path);
    return 0;
}
