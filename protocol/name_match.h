/* How a name that a user gives, in an option, a trigger, a budget or a setting, picks things out.
 */
#pragma once

#include "common/macros.h"

/* For the text of a marker or a span: `pattern` is that very text, or a glob that matches it. */
bool gv_text_matches(const char *pattern, const char *text);

/* The same for a thread's name. The kernel keeps only 15 bytes of that, so a longer pattern also
 * matches the name that its first 15 bytes spell. */
bool gv_thread_name_matches(const char *pattern, const char *comm);

/* Returns false if the pattern is plainly too long to match any thread's name. */
bool gv_thread_name_can_match(const char *pattern);
