#include "tools/views/source_files.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "common/file.h"
#include "common/memory.h"

#define LARGEST_FILE (64 * GV_MIB)

int gv_set_source_mapping(void *field, const char *value, struct gv_error *error)
{
    if (!strchr(value, '='))
        return gv_fail_usage(error, "'%s' is not OLD=NEW, as in /build/src=.", value);
    GV_PUSH(&((struct gv_source_files *)field)->mappings, value);
    return 0;
}

void gv_source_files_clear(struct gv_source_files *files)
{
    size_t position = 0;
    for (struct gv_source_file *file; (file = gv_map_next(&files->by_name, &position));)
        GV_RELEASE(&file->lines);
    GV_RELEASE(&files->mappings);
    gv_map_clear(&files->by_name);
    gv_arena_clear(&files->arena);
}

static const char *mapped(struct gv_source_files *files, const char *name)
{
    GV_EACH (mapping, &files->mappings) {
        size_t length = strcspn(*mapping, "=");
        if (!strncmp(name, *mapping, length))
            return gv_arena_printf(&files->arena, "%s/%s", *mapping + length + 1, name + length);
    }
    return gv_arena_string(&files->arena, name);
}

const struct gv_source_file *gv_source_file(struct gv_source_files *files, const char *name)
{
    uint64_t key = XXH3_64bits(name, strlen(name));
    struct gv_source_file *file = gv_map_get(&files->by_name, key);
    if (file)
        return file;
    file = gv_arena_zeroed(&files->arena, sizeof(*file));
    gv_map_put(&files->by_name, key, file);
    file->path = mapped(files, name);
    /* The name may come from a board, and opening a device or a FIFO has effects. */
    struct stat status;
    if (stat(file->path, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size ||
        (uint64_t)status.st_size > LARGEST_FILE)
        return file;
    GV_AUTO(fclose) FILE *stream = fopen(file->path, "re");
    GV_AUTO(free) char *line = NULL;
    file->modified = stream ? status.st_mtime : 0;
    for (size_t size = 0; stream && getline(&line, &size, stream) >= 0;) {
        const char *text = line + strspn(line, " \t");
        GV_PUSH(&file->lines, gv_arena_copy(&files->arena, text, strcspn(text, "\r\n")));
    }
    return file;
}
