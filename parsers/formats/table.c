/* The formats. Where two are sure of the same line, the earlier one has it. */
#include "parsers/formats/format.h"

/* clang-format off */
#define FORMATS(ROW) \
    ROW(automake) \
    ROW(unittest) \
    ROW(ctest) \
    ROW(gtest) \
    ROW(hdf5) \
    ROW(junit) \
    ROW(meson) \
    ROW(mpich) \
    ROW(petsc) \
    ROW(pytest) \
    ROW(tap) \
    /* the end of the list */
/* clang-format on */

#define DECLARE(name) extern const Format format_##name;
#define POINT(name) &format_##name,

FORMATS(DECLARE)

const Format *const format_table[] = {FORMATS(POINT) NULL};

const char *const *parser_formats(void)
{
#define NAME(name) #name,
    static const char *const names[] = {FORMATS(NAME) NULL};

    return names;
}

const FormatTraits *parser_format_traits(const char *name)
{
    static const FormatTraits none;
    /* The runner starts these one by one, so they have no reader. */
    static const FormatTraits programs = {.runs_every_test = TRUE};

    for (const Format *const *format = format_table; *format; format++) {
        if (g_strcmp0((*format)->name, name) == 0)
            return &(*format)->traits;
    }
    return g_strcmp0(name, "programs") == 0 ? &programs : &none;
}
