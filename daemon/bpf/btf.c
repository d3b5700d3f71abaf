#include "daemon/bpf/btf.h"

#include <linux/btf.h>
#include <string.h>
#include <unistd.h>

#include "common/macros.h"

#define TRACEPOINT "btf_trace_sched_switch"

enum {
    PIECE = 4096,
    LONGEST_NAME = 32,
    MOST_BYTES = 64 << 20,
    /* task_struct is among the few with so many. */
    FEWEST_TASK_MEMBERS = 64,
};

struct reader {
    int fd;
    uint64_t strings;
    uint64_t piece_at;
    size_t piece_size;
    uint8_t piece[PIECE];
};

static bool read_at(struct reader *reader, uint64_t at, void *out, size_t size)
{
    if (at < reader->piece_at || at + size > reader->piece_at + reader->piece_size) {
        ssize_t count = pread(reader->fd, reader->piece, PIECE, (off_t)at);
        reader->piece_at = at;
        reader->piece_size = (size_t)GV_MAX(count, 0);
    }
    if (at + size > reader->piece_at + reader->piece_size)
        return false;
    memcpy(out, reader->piece + (at - reader->piece_at), size);
    return true;
}

static void read_name(const struct reader *reader, uint32_t offset, char name[LONGEST_NAME])
{
    ssize_t count = pread(reader->fd, name, LONGEST_NAME - 1, (off_t)(reader->strings + offset));
    name[GV_MAX(count, 0)] = '\0';
}

/* The offset of the tracepoint's name, or 0. Each string stands once. */
static uint32_t find_tracepoint_name(const struct reader *reader, uint32_t size)
{
    static const char wanted[] = "\0" TRACEPOINT;
    char piece[PIECE];
    for (uint32_t at = 0; at < size; at += PIECE - sizeof(wanted)) {
        ssize_t count = pread(reader->fd, piece, PIECE, (off_t)(reader->strings + at));
        if (count <= 0)
            break;
        const char *found = memmem(piece, (size_t)count, wanted, sizeof(wanted));
        if (found)
            return at + (uint32_t)(found + 1 - piece);
    }
    return 0;
}

static void read_task(struct reader *reader, uint64_t at, uint32_t count,
                      struct gv_switch_types *types)
{
    char name[LONGEST_NAME];
    for (struct btf_member member; count-- && read_at(reader, at, &member, sizeof(member));
         at += sizeof(member)) {
        read_name(reader, member.name_off, name);
        uint32_t *offset = !strcmp(name, "comm")         ? &types->comm
                           : !strcmp(name, "pid")        ? &types->pid
                           : !strcmp(name, "prio")       ? &types->prio
                           : !strcmp(name, "exit_state") ? &types->exit_state
                                                         : NULL;
        if (offset)
            *offset = BTF_MEMBER_BIT_OFFSET(member.offset) / 8;
    }
}

bool gv_btf_find_switch_types(int fd, struct gv_switch_types *types)
{
    /* What follows a type of each kind: so many bytes once, and so many for each of its items. */
    static const uint8_t once[] = {[1] = 4, [3] = 12, [14] = 4, [17] = 4, [19] = 0};
    static const uint8_t each[] = {[4] = 12, [5] = 12, [6] = 8, [13] = 8, [15] = 12, [19] = 12};
    struct reader reader = {.fd = fd};
    struct btf_header header;
    *types = (struct gv_switch_types){0};
    if (!read_at(&reader, 0, &header, sizeof(header)) || header.magic != BTF_MAGIC ||
        header.type_len > MOST_BYTES || header.str_len > MOST_BYTES)
        return false;
    reader.strings = (uint64_t)header.hdr_len + header.str_off;
    uint32_t wanted = find_tracepoint_name(&reader, header.str_len), id = 0;
    uint64_t at = (uint64_t)header.hdr_len + header.type_off, end = at + header.type_len;
    bool has_task = false;
    for (struct btf_type type; wanted && !(has_task && types->tracepoint) && at < end &&
                               read_at(&reader, at, &type, sizeof(type));) {
        uint32_t kind = type.info >> 24 & 31, count = BTF_INFO_VLEN(type.info);
        char name[LONGEST_NAME] = "";
        at += sizeof(type);
        id++;
        if (kind >= GV_LENGTH(once))
            return false;
        if (kind == BTF_KIND_TYPEDEF && type.name_off == wanted)
            types->tracepoint = id;
        if (kind == BTF_KIND_STRUCT && count >= FEWEST_TASK_MEMBERS && !has_task)
            read_name(&reader, type.name_off, name);
        if (!strcmp(name, "task_struct")) {
            has_task = true;
            read_task(&reader, at, count, types);
        }
        at += once[kind] + (uint64_t)each[kind] * count;
    }
    return types->tracepoint && types->comm && types->pid && types->prio && types->exit_state;
}
