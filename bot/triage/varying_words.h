/* Finds the words that vary between the tries of one side, such as a random id. */
#pragma once

#include "bot/triage/seen_lines.h"

/* Makes one line of those that differ only in such words. */
void varying_words_hide(SeenLines *seen);
