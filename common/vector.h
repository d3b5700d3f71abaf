/* A growable array of any type. All zeroes is an empty one. Growing moves the items. */
#pragma once

#include "common/macros.h"

#define GV_VECTOR(type)  \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* `items` is the address of a vector's pointer. */
bool gv_vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);
bool gv_vector_extend(void *items, size_t *count, size_t *capacity, size_t wanted,
                      size_t item_size);

#define GV_ITEM_SIZE(vector) sizeof(__typeof__(*(vector)->items))

/* These are false when out of memory, and then leave the vector as it was. */
#define GV_RESERVE(vector, needed)     \
    ((needed) <= (vector)->capacity || \
     gv_vector_grow(&(vector)->items, &(vector)->capacity, needed, GV_ITEM_SIZE(vector)))
#define GV_PUSH(vector, ...)                    \
    (GV_RESERVE(vector, (vector)->count + 1) && \
     ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))
/* Adds zeroed items until there are at least `wanted`. */
#define GV_EXTEND(vector, wanted)                                                      \
    ((wanted) <= (vector)->count ||                                                    \
     gv_vector_extend(&(vector)->items, &(vector)->count, &(vector)->capacity, wanted, \
                      GV_ITEM_SIZE(vector)))

#define GV_RELEASE(vector) \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)
#define GV_LAST(vector) ((vector)->items[(vector)->count - 1])
#define GV_SORT(vector, compare)                                                              \
    ((vector)->count ? qsort((vector)->items, (vector)->count, GV_ITEM_SIZE(vector), compare) \
                     : (void)0)

/* `item` points at each item in turn. */
#define GV_EACH(item, vector)                                  \
    for (__typeof__(*(vector)->items) *item = (vector)->items; \
         item && item < (vector)->items + (vector)->count; item++)
