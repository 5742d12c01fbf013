/* What the three reports of MPICH's runtests share: its console, its TAP and its JUnit. */
#pragma once

#include "parsers/builder/suite_builder.h"

/* The next test called "./dir/program ranks arguments". A running number before it ("00012 - ")
 * is dropped, because it shifts whenever a test is added. */
TestCase *mpich_name_case(SuiteBuilder *builder, Span title);
/* Adds a line to a failed test's output, and makes an error of a test that it shows to have
 * crashed or hung. */
void mpich_add_output(SuiteBuilder *builder, TestCase *item, Span line);
