#include "common/vector.h"

#include <string.h>

#include "common/memory.h"

bool gv_vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = GV_MAX(needed, *capacity * 2);
    void *memory;
    memcpy(&memory, items, sizeof(memory));
    memory = gv_memory_checked(reallocarray(memory, grown, item_size));
    if (!memory)
        return false;
    memcpy(items, &memory, sizeof(memory));
    *capacity = grown;
    return true;
}

bool gv_vector_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted > *capacity && !gv_vector_grow(items, capacity, wanted, item_size))
        return false;
    char *memory;
    memcpy(&memory, items, sizeof(memory));
    memset(memory + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return true;
}
