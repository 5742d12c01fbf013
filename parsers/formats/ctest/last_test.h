/* CTest's Testing/Temporary/LastTest.log, which has every test's output. */
#pragma once

#include "parsers/builder/suite_builder.h"

/* Zeroed at first. */
typedef struct {
    gboolean open;
    TestCase *item;
    gboolean known;    /* the console has given its result */
    gboolean starting; /* the rule above its output is next */
    gboolean in_output;
    gboolean launched;
    gboolean has_reason; /* the next line says why it passed or failed */
    char *remark;        /* before a test: why it could not run */
} LastTest;

gboolean last_test_sniff(const char *text);
/* Takes the line if it is part of such a log. */
gboolean last_test_line(LastTest *log, SuiteBuilder *builder, const Line *line);
