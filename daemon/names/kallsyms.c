/*
 * A block is the name of a module, and then for each symbol: its distance from the one before,
 * its type, how many bytes of the name it shares with that one, and the rest of the name.
 */
#include "daemon/names/kallsyms.h"

#include "common/cursor.h"
#include "common/file.h"

enum {
    BLOCK_SYMBOLS = 128,
    /* The list has no sizes. What lies farther on than this was loaded since it was read. */
    LONGEST_FUNCTION = 64 * 1024,
    LONGEST_LAST_FUNCTION = 8 * 1024,
};

struct entry {
    uint64_t address;
    char type;
    char name[GV_KERNEL_NAME_SIZE];
};

struct packer {
    struct gv_kallsyms *list;
    struct entry last;
    char module[GV_KERNEL_NAME_SIZE];
    unsigned room; /* in the last block */
};

static void copy_name(char out[GV_KERNEL_NAME_SIZE], const char *name)
{
    size_t length = strnlen(name, GV_KERNEL_NAME_SIZE - 1);
    memcpy(out, name, length);
    out[length] = '\0';
}

static void pack(struct packer *packer, uint64_t address, char type, const char *name,
                 const char *module)
{
    struct gv_kallsyms *list = packer->list;
    if (!packer->room || strcmp(module, packer->module) != 0) {
        struct gv_kallsyms_block block = {address, address, (uint32_t)list->packed.size};
        if (!GV_PUSH(&list->blocks, block)) {
            list->packed.failed = true;
            return;
        }
        gv_buffer_append(&list->packed, module, strlen(module) + 1);
        copy_name(packer->module, module);
        packer->last.address = 0;
        packer->last.name[0] = '\0';
        packer->room = BLOCK_SYMBOLS;
    }
    uint8_t shared = 0;
    while (name[shared] && name[shared] == packer->last.name[shared])
        shared++;
    copy_name(packer->last.name, name);
    gv_buffer_delta(&list->packed, address - packer->last.address);
    gv_buffer_byte(&list->packed, (uint8_t)type);
    gv_buffer_byte(&list->packed, shared);
    gv_buffer_append(&list->packed, packer->last.name + shared,
                     strlen(packer->last.name + shared) + 1);
    packer->last.address = address;
    packer->room--;

    struct gv_kallsyms_block *block = &GV_LAST(&list->blocks);
    block->lowest = GV_MIN(block->lowest, address);
    block->highest = GV_MAX(block->highest, address);
    block->end = (uint32_t)list->packed.size;
}

/* A line reads "ADDRESS TYPE NAME", and in a module "\t[MODULE]" after that. */
static void read_line(struct packer *packer, char *line)
{
    uint64_t address = strtoull(line, &line, 16);
    if (!address || line[0] != ' ' || !line[1] || !strchr("tTwW", line[1]) || line[2] != ' ')
        return;
    char *name = line + 3, *module = name + strcspn(name, "\t\n");
    if (*module) {
        *module++ = '\0';
        module += *module == '[';
        module[strcspn(module, "]")] = '\0';
    }
    if (strcmp(name, "_text") == 0)
        packer->list->text = address;
    /* Half of an x86 kernel's symbols are the padding before a function, which never runs. */
    if (name[0] != '$' && strncmp(name, "__pfx_", 6) != 0)
        pack(packer, address, line[1], name, module);
}

void gv_kallsyms_read(struct gv_kallsyms *list, const char *path)
{
    GV_AUTO(fclose) FILE *file = fopen(path, "re");
    struct packer packer = {list};
    char line[1024], chunk[4096];
    if (!file)
        return;
    setvbuf(file, chunk, _IOFBF, sizeof(chunk));
    while (!list->packed.failed && list->packed.size < 64 * GV_MIB &&
           fgets(line, sizeof(line), file))
        read_line(&packer, line);
    fclose(GV_TAKE(file));
    if (list->packed.failed)
        gv_kallsyms_clear(list);
}

void gv_kallsyms_clear(struct gv_kallsyms *list)
{
    GV_RELEASE(&list->blocks);
    gv_buffer_clear(&list->packed);
    list->text = 0;
}

struct search {
    uint64_t address;
    struct entry best;
    const char *module;
    uint64_t next; /* the lowest start above the address */
};

/* Among aliases: a global one, then the one with the fewest underscores, then the last. */
static int merit(const struct entry *entry)
{
    return (entry->type == 'T') * GV_KERNEL_NAME_SIZE - (int)strspn(entry->name, "_");
}

static void search_block(const struct gv_kallsyms *list, const struct gv_kallsyms_block *block,
                         struct search *search)
{
    struct gv_cursor cursor =
        gv_cursor_over(list->packed.data + block->begin, block->end - block->begin);
    const char *module = gv_cursor_string(&cursor);
    struct entry entry = {0};
    while (gv_cursor_left(&cursor)) {
        entry.address += gv_cursor_delta(&cursor);
        entry.type = (char)gv_cursor_u8(&cursor);
        uint8_t shared = gv_cursor_u8(&cursor);
        const char *rest = gv_cursor_string(&cursor);
        memcpy(entry.name + shared, rest, strlen(rest) + 1);
        if (entry.address > search->address) {
            search->next = GV_MIN(search->next, entry.address);
        } else if (entry.address > search->best.address ||
                   (entry.address == search->best.address &&
                    merit(&entry) >= merit(&search->best))) {
            search->best.address = entry.address;
            search->best.type = entry.type;
            copy_name(search->best.name, entry.name);
            search->module = module;
        }
    }
}

bool gv_kallsyms_find(const struct gv_kallsyms *list, uint64_t address,
                      struct gv_kernel_symbol *symbol)
{
    struct search search = {address, .next = UINT64_MAX};
    uint64_t floor = 0; /* the answer starts no lower */
    GV_EACH (block, &list->blocks) {
        if (block->lowest > address)
            search.next = GV_MIN(search.next, block->lowest);
        else
            floor = GV_MAX(floor, block->highest <= address ? block->highest : block->lowest);
    }
    GV_EACH (block, &list->blocks)
        if (block->lowest <= address && block->highest >= floor)
            search_block(list, block, &search);
    if (!search.module)
        return false;
    uint64_t start = search.best.address, size = search.next - start;
    symbol->start = start;
    symbol->end = start + (size <= LONGEST_FUNCTION ? size : LONGEST_LAST_FUNCTION);
    copy_name(symbol->name, search.best.name);
    copy_name(symbol->module, search.module);
    return address < symbol->end;
}
