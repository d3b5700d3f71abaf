#include "tools/import/foreign.h"

#include "common/cursor.h"

#define CTF "a trace in the Common Trace Format (CTF), as LTTng writes it"
#define APC "a capture of Arm Streamline (.apc)"
#define UNREAD ", which gavial does not read"
#define INSTEAD "; gavial reads its own captures, perf.data, trace.dat and ftrace's text"
#define CTF_CURE "open it with babeltrace2 or Trace Compass" INSTEAD
#define APC_CURE "open it with Streamline" INSTEAD
#define AS_UTF8 "convert it: iconv -f UTF-16 -t UTF-8"

struct sign {
    const char *mark; /* its first bytes, or a file in its folder */
    const char *what;
    const char *cure;
};

static const struct sign files[] = {
    {"\xc1\x1f\xfc\xc1", CTF UNREAD, CTF_CURE}, {"\xc1\xfc\x1f\xc1", CTF UNREAD, CTF_CURE},
    {"\x57\x1d\xd1\x75", CTF UNREAD, CTF_CURE}, {"\x75\xd1\x1d\x57", CTF UNREAD, CTF_CURE},
    {"/* CTF 1.", CTF UNREAD, CTF_CURE},        {"\x1e{", CTF UNREAD, CTF_CURE},
    {"\xff\xfe", "text in UTF-16", AS_UTF8},    {"\xfe\xff", "text in UTF-16", AS_UTF8},
};

static const struct sign folders[] = {
    {"data.0", "a recording by perf record --threads", "record without --threads"},
    {"metadata", CTF UNREAD, CTF_CURE},
    {"kernel/metadata", CTF UNREAD, CTF_CURE},
    {"ust/uid", CTF UNREAD, CTF_CURE},
    {"ust/pid", CTF UNREAD, CTF_CURE},
    {"captured.xml", APC UNREAD, APC_CURE},
    {"0000000000", APC UNREAD, APC_CURE},
};

/* Whether the bytes are the fields of a protobuf message. */
static bool is_message(struct gv_bytes bytes)
{
    enum {
        VARINT = 0,
        FIXED_64 = 1,
        SIZED = 2,
        FIXED_32 = 5,
    };
    struct gv_cursor fields = gv_cursor_over(bytes.data, bytes.size);
    while (gv_cursor_left(&fields)) {
        uint64_t tag = gv_cursor_varint(&fields), type = tag % 8;
        if (tag < 8 || (type > SIZED && type != FIXED_32))
            return false;
        if (type == VARINT)
            gv_cursor_varint(&fields);
        else
            gv_cursor_take(&fields, type == SIZED      ? gv_cursor_varint(&fields)
                                    : type == FIXED_64 ? 8
                                                       : 4);
    }
    return !fields.failed;
}

/* Perfetto has no magic number. A trace is a series of packets, each a message in field 1. */
static bool is_perfetto(struct gv_bytes start)
{
    struct gv_cursor trace = gv_cursor_over(start.data, start.size);
    size_t packets = 0;
    while (gv_cursor_left(&trace)) {
        if (gv_cursor_u8(&trace) != 0x0a)
            return false;
        struct gv_bytes packet = gv_cursor_bytes(&trace, gv_cursor_varint(&trace));
        if (!is_message(packet))
            return false;
        packets += packet.size > 0;
    }
    return packets > 0;
}

int gv_foreign_check_file(struct gv_bytes start, struct gv_error *error)
{
    for (const struct sign *sign = files; sign < files + GV_LENGTH(files); sign++) {
        if (start.size >= strlen(sign->mark) &&
            !memcmp(start.data, sign->mark, strlen(sign->mark))) {
            gv_fail(error, "this is %s", sign->what);
            return gv_cure(error, "%s", sign->cure);
        }
    }
    if (!is_perfetto(start))
        return 0;
    gv_fail(error, "this is a Perfetto trace" UNREAD);
    return gv_cure(error,
                   "Perfetto's traceconv systrace turns it into ftrace's text, which gavial reads");
}

int gv_foreign_check_folder(int folder, struct gv_error *error)
{
    for (const struct sign *sign = folders; sign < folders + GV_LENGTH(folders); sign++) {
        if (faccessat(folder, sign->mark, F_OK, 0) == 0) {
            gv_fail(error, "this folder is %s", sign->what);
            return gv_cure(error, "%s", sign->cure);
        }
    }
    return 0;
}
