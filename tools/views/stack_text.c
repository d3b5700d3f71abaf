#include "tools/views/stack_text.h"

#include <inttypes.h>

#include "tools/analysis/profile.h"
#include "tools/formats/table.h"

void gv_print_stack(struct gv_naming *naming, const struct gv_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        struct gv_location *location = stack->frames[i].location;
        gv_symbols_sources(naming->symbols, location);
        for (size_t j = 0; j < location->source_count; j++) {
            const struct gv_source_line *source = &location->sources[j];
            char line[16] = "";
            if (source->file)
                snprintf(line, sizeof(line), ":%" PRIu32, source->line);
            gv_print_line("    %16" PRIx64 " %s (%s)%s%s%s", stack->frames[i].address,
                          source->function->name,
                          j + 1 < location->source_count ? "inlined" : location->module->name,
                          source->file ? " " : "", source->file ?: "", line);
        }
    }
    if (stack->cut)
        gv_print_line("    %16s " GV_CUT_FRAME " %s", "", gv_cut_text(stack->cut));
}
