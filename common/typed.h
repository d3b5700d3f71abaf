/* Text that a person typed or pasted, in a configuration file, a command line or a form. */
#pragma once

#include "common/macros.h"

/*
 * Makes UTF-8 text what it looks like, in place. Web pages and word processors leave characters in
 * copied text that pass for a space or a hyphen, or that cannot be seen at all. Each becomes one
 * plain space or hyphen, or is removed. Returns whether there was any.
 */
bool gv_typed_clean(char *text);

/* The length of the character that starts `text`, if that is one of those spaces or cannot be seen;
 * or else 0. */
size_t gv_typed_blank(const char *text);

/* Returns the text within a pair of straight or curly quotes that encloses all of `text`, and ends
 * it there. Without such a pair it returns `text`. */
char *gv_typed_unquote(char *text);

/* Cleans an option's value in place. Spaces that this leaves at either end are removed too. */
void gv_typed_clean_value(char *value);
