/* Follows a recursive make through its directories. */
#include "parsers/formats/make_dirs.h"

#define MAX_DEPTH 256

const char *make_message(const char *line)
{
    int level;

    if (*line == '/') { /* some makes give their path */
        const char *colon = line + strcspn(line, ": ");
        line = (const char *)memrchr(line, '/', colon - line) + 1;
    }
    if (!scan_text(&line, "make") && !scan_text(&line, "gmake"))
        return NULL;
    if (scan_text(&line, "[") && !(scan_number(&line, &level) && scan_text(&line, "]")))
        return NULL;
    return scan_text(&line, ": ") ? line : NULL;
}

guint make_dirs_depth(const MakeDirs *dirs)
{
    return dirs->stack ? dirs->stack->len : 0;
}

static void enter(MakeDirs *dirs, Span quoted)
{
    if (quoted.len < 2 || make_dirs_depth(dirs) == MAX_DEPTH)
        return;

    char *path = g_strndup(quoted.text + 1, quoted.len - 2);
    g_autofree char *announced = g_steal_pointer(&dirs->announced);
    if (!dirs->stack)
        dirs->stack = g_ptr_array_new_with_free_func(g_free);
    /* The top make does not say where it is, but it says where it is going. */
    if (dirs->stack->len == 0) {
        g_autofree char *tail = g_strconcat("/", announced, NULL);
        gboolean below = announced && g_str_has_suffix(path, tail);
        g_free(dirs->top);
        dirs->top = g_strndup(path, strlen(path) - (below ? strlen(tail) : 0));
    }
    g_ptr_array_add(dirs->stack, path);
}

gboolean make_dirs_line(MakeDirs *dirs, const char *line)
{
    const char *at = make_message(line);

    if (at && scan_text(&at, "Entering directory ")) {
        enter(dirs, span_trim(span_of(at)));
    } else if (at && text_starts(at, "Leaving directory ")) {
        if (make_dirs_depth(dirs) > 0)
            g_ptr_array_set_size(dirs->stack, dirs->stack->len - 1);
    } else if (scan_text(&line, "Making ") && text_starts(at = line + strcspn(line, " "), " in ")) {
        g_free(dirs->announced);
        dirs->announced = g_strstrip(g_strdup(at + strlen(" in ")));
    } else {
        return FALSE;
    }
    return TRUE;
}

Span make_dirs_current(const MakeDirs *dirs)
{
    /* Under make -s there are only the announcements to go by. */
    if (make_dirs_depth(dirs) == 0)
        return g_strcmp0(dirs->announced, ".") == 0 ? SPAN_NONE : span_of(dirs->announced);

    const char *path = dirs->stack->pdata[dirs->stack->len - 1];
    const char *rest = g_str_has_prefix(path, dirs->top) ? path + strlen(dirs->top) : NULL;
    if (rest && (*rest == '/' || *rest == '\0'))
        return span_of(rest + (*rest == '/'));

    const char *slash = strrchr(path, '/');
    return span_of(slash ? slash + 1 : path);
}

void make_dirs_clear(MakeDirs *dirs)
{
    g_clear_pointer(&dirs->stack, g_ptr_array_unref);
    g_free(dirs->top);
    g_free(dirs->announced);
}
