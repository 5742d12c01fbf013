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
    ROW(pytest) \
    ROW(tap) \
    /* the end of the list */
/* clang-format on */

#define DECLARE(name) extern const Format format_##name;
#define POINT(name) &format_##name,

FORMATS(DECLARE)

const Format *const format_table[] = {FORMATS(POINT) NULL};
