#include "tests/symbols/workshop.h"

#include <string.h>

#include "common/file.h"

static char folder[64];
static struct gv_arena outputs;

int workshop_enter(void **state)
{
    snprintf(folder, sizeof(folder), "/tmp/gavial-symbols-XXXXXX");
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return -1;
    return setenv("HOME", folder, 1) || unsetenv("XDG_CACHE_HOME") || unsetenv("DEBUGINFOD_URLS");
}

int workshop_leave(void **state)
{
    shell("rm -r %s", folder);
    gv_arena_clear(&outputs);
    return chdir("/");
}

struct gv_bytes shell(const char *format, ...)
{
    char command[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof(command), format, arguments);
    va_end(arguments);
    FILE *pipe = popen(command, "r"); // NOLINT(cert-env33-c)
    assert_non_null(pipe);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer output = {0};
    char chunk[4096];
    for (size_t size; (size = fread(chunk, 1, sizeof(chunk), pipe)) > 0;)
        gv_buffer_append(&output, chunk, size);
    if (pclose(pipe) != 0)
        fail_msg("failed: %s", command);
    return (struct gv_bytes){gv_arena_copy(&outputs, output.data, output.size), output.size};
}

void require(const char *program)
{
    if (shell("command -v %s || true", program).size)
        return;
    print_message("# %s is not installed\n", program);
    assert_null(getenv("CI"));
    skip();
}

struct gv_build_id build_id_of(const char *file)
{
    const char *hex = shell_text("readelf -n %s | sed -n 's/.*Build ID: //p' | tr -d '\\n'", file);
    struct gv_build_id id = {0};
    for (; hex[0] && id.size < GV_BUILD_ID_MAX; hex += 2)
        id.bytes[id.size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
    return id;
}

uint64_t address_of(const char *file, const char *symbol)
{
    return strtoull(shell_text("nm %s | grep ' [tTW] %s'", file, symbol), NULL, 16);
}

void map_file(struct gv_symbols *symbols, uint32_t pid, uint64_t time, uint64_t base,
              const char *file, const char *path)
{
    char *at = (char *)shell_text(
        "readelf -lW %s | awk '$1 == \"LOAD\" && /R E/ {print $2, $3, $5}'", file);
    struct gv_symbols_mapping mapping = {time, pid, .file = {path, build_id_of(file)}};
    mapping.offset = strtoull(at, &at, 16);
    mapping.start = base + strtoull(at, &at, 16);
    mapping.length = strtoull(at, &at, 16);
    assert_true(mapping.length > 0);
    gv_symbols_map(symbols, &mapping);
}

struct gv_location *location_at(struct gv_symbols *symbols, uint32_t pid, uint64_t time,
                                uint64_t address)
{
    struct gv_stack_input sample = {time, pid, .in_kernel = pid == 0, .ip = address};
    const struct gv_stack *stack = gv_symbols_stack(symbols, &sample);
    assert_int_equal(stack->depth, 1);
    return stack->frames[0].location;
}
