/* A site's own format. It is not in the table: it is never detected, and has no create. */
#pragma once

#include "parsers/formats/format.h"

extern const Format format_custom;

/* The reader's state. The patterns must have passed custom_format_check(). */
gpointer custom_create(SuiteBuilder *builder, const CustomFormat *format);
