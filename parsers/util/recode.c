/* Converts a stream of text to UTF-8. */
#include "parsers/util/recode.h"

#include <errno.h>

void recode(GIConv converter, gsize unit_bytes, GString *input, GString *output)
{
    char *in = input->str;
    gsize in_left = input->len;

    for (int problem = 0; in_left >= unit_bytes && problem != EINVAL;) {
        char buffer[4096];
        char *out = buffer;
        gsize out_left = sizeof buffer;

        problem = g_iconv(converter, &in, &in_left, &out, &out_left) == (gsize)-1 ? errno : 0;
        g_string_append_len(output, buffer, out - buffer);
        if (problem == EILSEQ && in_left >= unit_bytes) {
            g_string_append_unichar(output, 0xFFFD);
            in += unit_bytes;
            in_left -= unit_bytes;
        }
    }
    g_string_erase(input, 0, (gssize)(input->len - in_left));
}
