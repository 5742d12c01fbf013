/* A suite as the text of its documents, for unit tests and fuzzers. The caller frees it. */
#pragma once

#include "mpitally/junit.h"

static inline char *suite_as_json(const Suite *suite)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    suite_write_json(suite, out);
    fclose(out);
    return text;
}

static inline char *suite_as_junit(const Suite *suite, const JunitOptions *options)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    g_assert_true(junit_write(suite, options, out, NULL));
    fclose(out);
    return text;
}
