/* Decides which frames are the project's own. A source file in its tree says so best. Without one,
 * any source outside the system's folders will do, and without -g the program's own functions. */
#include "runner/launches/frames.h"

#include <string.h>

#define MAX_DESCRIBED 8

typedef enum { OWN_NOT, OWN_PROGRAM, OWN_SOURCE, OWN_TREE } Ownership;

typedef struct {
    const char *module;   /* NULL for Python */
    const char *function; /* or NULL */
    char *file;           /* relative to the tree where it lies in it; or NULL */
    int line;
    Ownership ownership;
} Frame;

/* clang-format off */
static const char *const system_folders[] = {
    "/usr/", "/lib/", "/lib64/", "/opt/", "/nix/store/", "/gnu/store/", NULL,
};

/* Other people's code, even inside the tree. */
static const char *const foreign_folders[] = {
    "/site-packages/", "/dist-packages/", "/lib/python", "/_deps/", "/include/c++/", NULL,
};

/* What lies between a program and MPI, or the system, and so is no library worth naming. */
static const char *const plumbing[] = {
    "/libc.so", "/libc-2", "/libpthread", "/ld-linux", "/libstdc++", "/libgcc", "/libgfortran",
    "/libasan", "/libmpi", "/libpython", "/bin/python", "/mpi4py/", NULL,
};

/* A job that builds MPI has these in its tree, and they only pass a call on. */
static const char *const bindings[] = {
    "/libmpi_mpifh", "/libmpi_usempi", "/libmpifort", "/libmpichfort", "/libmpitally-", NULL,
};
/* clang-format on */

static gboolean contains_any(const char *path, const char *const *parts)
{
    for (; *parts; parts++) {
        if (strstr(path, *parts))
            return TRUE;
    }
    return FALSE;
}

static gboolean is_system(const char *path)
{
    for (const char *const *folder = system_folders; *folder; folder++) {
        if (g_str_has_prefix(path, *folder))
            return TRUE;
    }
    return FALSE;
}

/* Borrowed: the rest of a path below the root, or NULL. */
static const char *below(const char *root, const char *path)
{
    gsize len = strlen(root);

    return strncmp(path, root, len) == 0 && path[len] == '/' ? path + len + 1 : NULL;
}

/* An object from a compiler cache names the tree of the job that first compiled it, whose path
 * differs from this one's in a few parts at most. */
static const char *below_other_tree(const char *root, const char *path)
{
    g_auto(GStrv) parts = g_strsplit(root + 1, "/", -1);
    guint differing = 0;

    for (char **part = parts; *part; part++) {
        const char *end = *path == '/' ? strchr(path + 1, '/') : NULL;

        if (!end)
            return NULL;
        gboolean same =
            strlen(*part) == (gsize)(end - path - 1) && g_str_has_prefix(path + 1, *part);
        if (!same && (!part[1] || part == parts || ++differing > 3))
            return NULL;
        path = end;
    }
    return path + 1;
}

/* Without "." and "..", as far as the text tells. */
static char *plain_path(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();

    for (char **part = parts; *part; part++) {
        const char *last = kept->len ? kept->pdata[kept->len - 1] : "";

        if (!strcmp(*part, "..") && *last && strcmp(last, "..") != 0)
            g_ptr_array_set_size(kept, (int)kept->len - 1);
        else if (strcmp(*part, ".") != 0 && (**part || part == parts))
            g_ptr_array_add(kept, *part);
    }
    g_ptr_array_add(kept, NULL);
    return g_strjoinv("/", (char **)kept->pdata);
}

static Ownership own_source(Frame *frame, const FrameContext *context, gboolean in_own_module)
{
    g_autofree char *path = g_steal_pointer(&frame->file);
    const char *inside = below(context->root, path);

    if (!inside && in_own_module)
        inside = *path == '/' ? below_other_tree(context->root, path) : path;
    frame->file = g_strdup(inside ? inside : path);
    g_autofree char *rooted = g_strconcat("/", frame->file, NULL);
    if (contains_any(rooted, foreign_folders))
        return OWN_NOT;
    if (inside)
        return OWN_TREE;
    return in_own_module && !is_system(path) ? OWN_SOURCE : OWN_NOT;
}

static gboolean is_own_module(const char *module, const FrameContext *context)
{
    if (below(context->root, module))
        return !contains_any(module, foreign_folders);
    return !is_system(module) && !strstr(module, ".so") && !contains_any(module, plumbing);
}

static void add_native(GArray *all, const char *module, const Symbol *symbol,
                       const FrameContext *context)
{
    Frame frame = {module, symbol->function, symbol->file ? plain_path(symbol->file) : NULL,
                   symbol->line, OWN_NOT};
    gboolean in_own_module = is_own_module(module, context);
    const char *function = frame.function ? frame.function : "_start";

    if (frame.file)
        frame.ownership = own_source(&frame, context, in_own_module);
    else if (in_own_module && strcmp(function, "_start") != 0)
        frame.ownership = OWN_PROGRAM;
    /* What Cython generates is nobody's source. */
    if (contains_any(module, bindings) || g_ascii_strncasecmp(function, "__pyx", 5) == 0)
        frame.ownership = OWN_NOT;
    g_array_append_val(all, frame);
}

static void add_python(GArray *all, const LaunchFrame *python, const FrameContext *context)
{
    gboolean is_file = *python->file != '<';
    g_autofree char *whole = is_file && *python->file != '/'
                                 ? g_build_filename(context->cwd, python->file, NULL)
                                 : g_strdup(python->file);
    Frame frame = {NULL, python->function, plain_path(whole), python->line, OWN_NOT};

    if (is_file)
        frame.ownership = own_source(&frame, context, TRUE);
    g_array_append_val(all, frame);
}

static void frame_clear(gpointer frame)
{
    g_free(((Frame *)frame)->file);
}

static const char *module_to_read(const LaunchFrame *frame, const FrameContext *context)
{
    const char *copy = g_hash_table_lookup(context->copies, frame->file);

    return copy ? copy : frame->file;
}

/* Sets best to the highest ownership among them. */
static GArray *read_frames(const LaunchFrame *frames, guint count, const FrameContext *context,
                           Ownership *best)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Frame));

    g_array_set_clear_func(all, frame_clear);
    for (guint at = 0; at < count; at++) {
        const LaunchFrame *frame = &frames[at];

        if (frame->function) {
            add_python(all, frame, context);
            continue;
        }
        const GArray *found =
            symbols_find(context->symbols, module_to_read(frame, context), frame->address);
        if (!found || !found->len)
            add_native(all, frame->file, &(Symbol){0}, context);
        for (guint i = 0; found && i < found->len; i++)
            add_native(all, frame->file, &g_array_index(found, Symbol, i), context);
    }
    *best = OWN_PROGRAM;
    for (guint i = 0; i < all->len; i++)
        *best = MAX(*best, g_array_index(all, Frame, i).ownership);
    return all;
}

/* Borrowed: what the frame at that index calls, where that is another project's function. */
static const char *library_call(const GArray *all, guint index)
{
    const Frame *callee = index ? &g_array_index(all, Frame, index - 1) : NULL;

    if (!callee || !callee->function || *callee->function == '_' || *callee->function == '<')
        return NULL;
    if (callee->module && contains_any(callee->module, plumbing))
        return NULL;
    if (g_str_has_prefix(callee->function, "std::"))
        return NULL;
    const char *name = callee->function + (g_ascii_tolower(*callee->function) == 'p');
    return g_ascii_strncasecmp(name, "mpi_", strlen("mpi_")) == 0 ? NULL : callee->function;
}

/* The C library's debug information is large, and tells nothing that is shown. */
void frames_want(const LaunchFrame *frames, guint count, LaunchPlace *place G_GNUC_UNUSED,
                 gpointer data)
{
    const FrameContext *context = data;

    for (guint at = 0; at < count; at++) {
        const LaunchFrame *frame = &frames[at];

        if (frame->function)
            continue;
        if (below(context->root, frame->file) || !contains_any(frame->file, plumbing))
            symbols_want(context->symbols, module_to_read(frame, context), frame->address);
    }
}

void frames_resolve(const LaunchFrame *frames, guint count, LaunchPlace *place, gpointer context)
{
    Ownership best;
    g_autoptr(GArray) all = read_frames(frames, count, context, &best);

    for (guint i = 0; i < all->len; i++) {
        const Frame *frame = &g_array_index(all, Frame, i);

        if (frame->ownership != best)
            continue;
        *place = (LaunchPlace){.file = g_strdup(frame->file),
                               .line = frame->line,
                               .function = g_strdup(frame->function),
                               .library_call = g_strdup(library_call(all, i))};
        return;
    }
}

char *frames_describe(const GArray *frames, const FrameContext *context)
{
    Ownership best;
    g_autoptr(GArray) all = read_frames((gconstpointer)frames->data, frames->len, context, &best);
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0, shown = 0; i < all->len && shown < MAX_DESCRIBED; i++) {
        const Frame *frame = &g_array_index(all, Frame, i);

        if (frame->ownership != best)
            continue;
        if (!shown++ && library_call(all, i))
            g_string_append_printf(text, "%s\n", library_call(all, i));
        g_string_append(text, frame->function ? frame->function : "?");
        if (frame->file)
            g_string_append_printf(text, " %s:%d", frame->file, frame->line);
        g_string_append_c(text, '\n');
        /* gfortran's main only calls the program. */
        if (g_strcmp0(frame->function, "MAIN__") == 0)
            break;
    }
    return text->len ? g_strndup(text->str, text->len - 1) : NULL;
}

void frames_clear_place(LaunchPlace *place)
{
    g_free(place->file);
    g_free(place->function);
    g_free(place->library_call);
}
