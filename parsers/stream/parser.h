/* What only this folder asks of a parser. */
#pragma once

#include "mpitally/parser.h"

/* A part of the input could not be unpacked. */
void parser_note_damage(Parser *parser);
