/* The blocks under pytest's FAILURES and ERRORS headings. A block's headline lacks the file, and at
 * default verbosity the test is named only later, so blocks are kept and handed out at the end. */
#pragma once

#include "parsers/builder/suite_builder.h"

typedef struct PytestBlocks PytestBlocks;
typedef struct PytestBlock PytestBlock;

PytestBlocks *pytest_blocks_new(void);
/* Borrowed. headline is as printed: "ERROR at setup of TestFile.test_open". */
PytestBlock *pytest_blocks_open(PytestBlocks *blocks, Span headline, int rank);
void pytest_block_add(PytestBlock *block, const Line *line);
/* Gives a failed test the evidence of its blocks. */
void pytest_blocks_give(PytestBlocks *blocks, SuiteBuilder *builder, TestCase *item);
/* Makes a failed test of each headline that no test has asked for. */
void pytest_blocks_give_rest(PytestBlocks *blocks, SuiteBuilder *builder);
/* How many tests failed only in their teardown, which pytest also counts as passed. */
guint pytest_blocks_count_teardowns(const PytestBlocks *blocks);
void pytest_blocks_free(PytestBlocks *blocks);
