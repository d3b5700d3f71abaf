#include "protocol/key.h"

#include <ctype.h>
#include <limits.h>
#include <sys/random.h>

#include "common/file.h"
#include "common/outfile.h"
#include "common/typed.h"

enum {
    DIGITS = 2 * GV_KEY_SIZE,
    MAX_TEXT = 1024,
};

static const char hexadecimal[] = "0123456789abcdef";

void gv_key_clear(struct gv_key *key)
{
    explicit_bzero(key, sizeof(*key));
}

int gv_key_generate(struct gv_key *key, struct gv_error *error)
{
    /* Early in a first boot this waits until the kernel has gathered enough randomness. */
    if (getrandom(key->bytes, GV_KEY_SIZE, 0) != GV_KEY_SIZE)
        return gv_fail_errno(error, errno, "cannot get random bytes for a key");
    return 0;
}

/* The length of what an editor or a web page may have put at `at`, or 0. */
static size_t padding(struct gv_bytes text, size_t at)
{
    char character[4] = "";
    memcpy(character, text.data + at, GV_MIN(text.size - at, sizeof(character) - 1));
    /* With these three UTF-16 reads too, which is what PowerShell's > writes. */
    uint8_t byte = text.data[at];
    return gv_typed_blank(character) ?: isspace(byte) || !byte || (at < 2 && byte >= 0xfe);
}

int gv_key_parse(struct gv_key *key, struct gv_bytes text, struct gv_error *error)
{
    size_t digits = 0, at = 0;
    gv_key_clear(key);
    while (at < text.size) {
        size_t skipped = padding(text, at);
        const char *digit = strchr(hexadecimal, tolower(text.data[at]));
        if (!skipped && !digit)
            break;
        if (!skipped && digits++ < DIGITS) {
            uint8_t *byte = &key->bytes[(digits - 1) / 2];
            *byte = (uint8_t)(*byte << 4 | (digit - hexadecimal));
        }
        at += skipped ?: 1;
    }
    if (at == text.size && digits == DIGITS)
        return 0;
    gv_key_clear(key);
    if (at < text.size)
        gv_fail_usage(error, "this is not a key: byte %zu is not a hexadecimal digit", at + 1);
    else if (digits)
        gv_fail_usage(error, "this is not a key: it has %zu digits", digits);
    else
        gv_fail_usage(error, "this is not a key: it is empty");
    return gv_cure(error, "a key is the %d hexadecimal digits that gaviald --make-key writes",
                   DIGITS);
}

static int read_text(struct gv_key *key, int fd, uint8_t *text, struct gv_error *error)
{
    for (size_t size = 0; size <= MAX_TEXT;) {
        ssize_t got = read(fd, text + size, MAX_TEXT + 1 - size);
        if (got < 0)
            return gv_fail_errno(error, errno, "cannot read the key");
        size += (size_t)got;
        if (!got || isatty(fd))
            return gv_key_parse(key, (struct gv_bytes){text, size}, error);
    }
    gv_fail_usage(error, "this is not a key: it is over %d bytes", MAX_TEXT);
    return gv_cure(error, "name the file that gaviald --make-key wrote");
}

int gv_key_read(struct gv_key *key, int fd, struct gv_error *error)
{
    uint8_t text[MAX_TEXT + 1];
    int result = read_text(key, fd, text, error);
    explicit_bzero(text, sizeof(text));
    return result;
}

int gv_key_load(struct gv_key *key, const char *path, struct gv_error *error)
{
    GV_SCOPED(gv_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd >= 0)
        return gv_key_read(key, fd, error) < 0 ? gv_context(error, "%s", path) : 0;
    int code = errno;
    /* Someone has given the key in place of its file. */
    if (code == ENOENT && strspn(path, "0123456789abcdefABCDEF") >= GV_KEY_SIZE) {
        gv_fail_usage(error, "a key is read from a file, and never given by itself");
        return gv_cure(error, "name the file that holds it");
    }
    return gv_fail_errno(error, code, "cannot read the key %s", path);
}

int gv_key_save(const struct gv_key *key, const char *path, struct gv_error *error)
{
    uint8_t text[DIGITS + 1] = {[DIGITS] = '\n'};
    for (size_t i = 0; i < DIGITS; i++)
        text[i] = (uint8_t)hexadecimal[key->bytes[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    struct gv_outfile file = {.path = path, .no_backup = true};
    int result = gv_outfile_save(&file, (struct gv_bytes){text, sizeof(text)}, error);
    explicit_bzero(text, sizeof(text));
    return result;
}
