/* Addresses to functions and source lines, through addr2line on the host that has the programs. */
#pragma once

#include <glib.h>

typedef struct {
    char *function; /* or NULL */
    char *file;     /* NULL without debug information */
    int line;
} Symbol;

typedef struct Symbols Symbols;

Symbols *symbols_new(void);
/* Notes an address for the script. Past its room, further ones are left out. */
void symbols_want(Symbols *symbols, const char *module, guint64 address);
void symbols_ask(const Symbols *symbols, GString *script);
/* Takes what the script printed. */
void symbols_read(Symbols *symbols, const char *output);
/* Borrowed: a Symbol for each function that is inlined there, the innermost first; or NULL. */
const GArray *symbols_find(const Symbols *symbols, const char *module, guint64 address);
void symbols_free(Symbols *symbols);
