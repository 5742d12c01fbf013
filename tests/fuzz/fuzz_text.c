/* Whatever the bytes, text comes out clean, within its limit, and with no markup of its own. */
#include <stdint.h>
#include <string.h>

#include "mpitally/util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    gssize len = (gssize)size;
    gsize limit = size ? data[0] : 0;
    g_autofree char *clean = text_clean(bytes, len);
    g_autofree char *line = text_line(bytes, len, limit);
    g_autofree char *clip = text_clip(bytes, len, limit);
    g_autofree char *html = text_html(bytes, len);
    g_autofree char *code = text_markdown_code(bytes, len, TRUE);
    g_autofree char *fence = text_markdown_fence(bytes, len);
    g_autofree char *opening = g_strndup(fence, strcspn(fence, "\n"));
    g_autofree char *word = text_shell_word(clean);
    g_autofree char *unquoted = g_shell_unquote(word, NULL);

    g_assert(g_utf8_validate(clean, -1, NULL) && text_is_clean(clean, -1));
    g_assert(text_is_clean(line, -1) && !strchr(line, '\n'));
    g_assert((gsize)g_utf8_strlen(line, -1) <= limit);
    g_assert(text_is_clean(clip, -1) && strlen(clip) <= limit);
    g_assert(!strpbrk(html, "<>\"'") && !strchr(code, '\n'));
    g_assert(strlen(opening) <= 33 && strlen(strstr(fence + 1, opening)) == strlen(opening) + 1);
    g_assert(g_strcmp0(unquoted, clean) == 0);
    g_assert(text_glob(line, line));
    text_nearest(clean, (const char *const[]){line, clip, NULL});
    return 0;
}
