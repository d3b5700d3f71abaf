#include "protocol/near_names.h"

#include <stdio.h>

#include "common/buffer.h"
#include "common/text.h"

void gv_near_names_offer(struct gv_near_names *near, const char *name)
{
    const char *part = strrchr(name, ':') ?: strrchr(name, '.');
    struct gv_nearest nearest = {.wanted = near->wanted};
    gv_nearest_offer(&nearest, name);
    if (part)
        gv_nearest_offer(&nearest, part + 1);
    if (!nearest.best || strlen(name) >= sizeof(near->best->text))
        return;
    for (size_t i = 0; i < near->count; i++)
        if (!strcmp(near->best[i].text, name))
            return;
    size_t place = near->count;
    for (; place && near->best[place - 1].distance > nearest.distance; place--)
        near->best[place] = near->best[place - 1];
    near->best[place].distance = nearest.distance;
    snprintf(near->best[place].text, sizeof(near->best->text), "%s", name);
    near->count = GV_MIN(near->count + 1, GV_NEAR_NAMES);
}

int gv_fail_no_match(const struct gv_probe_spec *spec, const struct gv_near_names *near,
                     bool has_symbols, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer names = {0};
    for (size_t i = 0; i < near->count; i++)
        gv_buffer_printf(&names, "%s%s", i ? " or " : "did you mean ", near->best[i].text);
    gv_buffer_printf(&names, "%s", near->count ? "? " : "");
    const char *suggestion = names.size ? (const char *)names.data : "";
    gv_fail_usage(error, "%s has no %s %s", spec->path ?: "the kernel",
                  spec->kind == GV_PROBE_USDT ? "static probe" : "function", spec->name);
    if (!has_symbols)
        return gv_cure(error,
                       "%sthe file is stripped; on a host, --debug-dir or --sysroot can lead to "
                       "its symbols",
                       suggestion);
    return gv_cure(error, "%sgavial list TARGET '%s%s' shows what it has", suggestion,
                   spec->path ?: "kernel", spec->path ? "" : ":*");
}

int gv_fail_ifunc(struct gv_error *error)
{
    gv_fail(error, "it is an IFUNC, which only chooses among versions of the function");
    return gv_cure(error, "probe those, as with '__memcpy_*'");
}
