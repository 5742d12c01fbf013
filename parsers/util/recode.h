/* Converts a stream of text to UTF-8. */
#pragma once

#include <glib.h>

/* Appends the UTF-8 of input to output, and leaves in input only a character that is not whole.
 * Each unit of unit_bytes that means nothing becomes U+FFFD. */
void recode(GIConv converter, gsize unit_bytes, GString *input, GString *output);
