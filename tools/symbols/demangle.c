#include "tools/symbols/demangle.h"

#include <stdbool.h>
#include <string.h>

/* libiberty stops at 1,024, since it takes some 100 bytes of stack for each character. */
#define LONGEST 8192

char *gv_demangle(const char *symbol, int flags)
{
    if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R'))
        return NULL;
    size_t length = strnlen(symbol, LONGEST + 1);
    bool is_long = symbol[1] == 'Z' && length > 1024 && length <= LONGEST;
    return cplus_demangle(symbol,
                          flags | (is_long ? DMGL_GNU_V3 | DMGL_NO_RECURSE_LIMIT : DMGL_AUTO));
}
