/* How a launch is traced to its test. A process that runs tests, is one, or starts ranks leaves a
 * note beside the records as it starts, and puts the note's id in a variable. The ranks inherit
 * that variable, also where they descend from a batch system's daemon. libc alone.
 *
 * A note is a list of KEY=VALUE, each ending in a NUL. Keys with a star may repeat.
 *   parent     the id of the note before it, or ANCESTOR_NONE
 *   cwd, arg*  of the process
 *   test       MPITALLY_TEST, where that is set
 * A test of ctest or meson has these too:
 *   log, program  the harness's open log, and the harness itself
 *   env*       ancestor_hash() of each variable, in hex; the values may be secret */
#pragma once

#include <stdint.h>

#define ANCESTOR_VARIABLE "MPITALLY_ANCESTOR"
/* An id is its kind and 16 hex digits, so the variable can be changed where it lies. */
#define ANCESTOR_NONE "-0000000000000000"
#define ANCESTOR_SUFFIX ".ancestor"
/* What follows the build folder in the path of a log. */
#define ANCESTOR_CTEST_LOG "/Testing/Temporary/"
#define ANCESTOR_MESON_LOG "/meson-logs/"
#define ANCESTOR_MAX_BYTES (60 * 1024)

enum {
    ANCESTOR_CTEST = 'c',
    ANCESTOR_CTEST_TEST = 't',
    ANCESTOR_MESON_TEST = 's',
    ANCESTOR_AUTOMAKE = 'm', /* the make that is given a folder's TEST_LOGS */
    ANCESTOR_AUTOMAKE_TEST = 'a',
    ANCESTOR_LAUNCHER = 'l',
    /* From a launcher that exits: its status is the one arg. */
    ANCESTOR_LAUNCHER_END = 'e',
    /* From a Python rank that is stopped: count, and an arg for each test that it had left. */
    ANCESTOR_TESTS_LEFT = 'u',
};

/* FNV-1a. */
static inline uint32_t ancestor_hash(const char *text)
{
    uint32_t hash = 2166136261U;

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}
