/* The part of a comment that its author says, as against quotes, code and hidden text. */
#pragma once

#include <glib.h>

typedef struct {
    /* Valid UTF-8, with plain spaces, quotes and newlines. Lines that are quoted or code are empty,
     * and HTML comments are gone. */
    char *text;
    /* For each byte of text, whether it is within a code span. A span stays in the text because it
     * may quote a command's argument. */
    char *in_code;
} StrippedText;

/* Takes arbitrary bytes. */
StrippedText *strip_markdown(const char *bytes, gsize len);
void stripped_text_free(StrippedText *stripped);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(StrippedText, stripped_text_free)
