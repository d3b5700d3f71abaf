#include "protocol/name_match.h"

#include <fnmatch.h>
#include <string.h>

#include "protocol/sample.h"

#define LONGEST_NAME (GV_COMM_SIZE - 1)

bool gv_text_matches(const char *pattern, const char *text)
{
    return !strcmp(pattern, text) || fnmatch(pattern, text, 0) == 0;
}

bool gv_thread_name_matches(const char *pattern, const char *comm)
{
    return !strncmp(pattern, comm, LONGEST_NAME) || gv_text_matches(pattern, comm);
}

bool gv_thread_name_can_match(const char *pattern)
{
    size_t shortest = 0;
    for (const char *at = pattern; *at && !strchr("[\\", *at); at++)
        shortest += *at != '*';
    return shortest <= LONGEST_NAME || strcspn(pattern, "*?") >= LONGEST_NAME;
}
