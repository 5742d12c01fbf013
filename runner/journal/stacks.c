/* Turns the stacks of a hung job into a few lines: which ranks wait in which MPI call, called from
 * where. The outermost MPI frame is the one that counts; inner ones mislead, since a barrier, say,
 * waits in a receive. Both eu-stack's and gdb's output are read. */
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/journal/invocation.h"

#define MAX_GROUPS 40

typedef struct {
    char *function; /* "" when it has no name */
    char *site;     /* "file.c:8", or NULL */
    gboolean in_libc;
} Frame;

/* Where one process is. */
typedef struct {
    int rank;
    char *name;
    char *call, *site; /* call is NULL while no frame was seen */
    gboolean in_mpi;
    char *complaint; /* the tool's, where it gave no stack */
} StackSite;

typedef struct {
    char *who; /* for a process that is no rank */
    GArray *ranks;
    char *call, *site;
} StackGroup;

typedef struct {
    GRegex *frame, *source, *mpi;
    GArray *frames; /* of the thread being read */
    GArray *places;
} StackReader;

static void frame_clear(gpointer data)
{
    g_free(((Frame *)data)->function);
    g_free(((Frame *)data)->site);
}

static void place_clear(gpointer data)
{
    StackSite *place = data;

    g_free(place->name);
    g_free(place->call);
    g_free(place->site);
    g_free(place->complaint);
}

static void group_clear(gpointer data)
{
    StackGroup *group = data;

    g_free(group->who);
    g_array_unref(group->ranks);
    g_free(group->call);
    g_free(group->site);
}

static GArray *array_new(guint size, GDestroyNotify clear)
{
    GArray *array = g_array_new(FALSE, TRUE, size);

    g_array_set_clear_func(array, clear);
    return array;
}

/* "PMPI_Recv", "pmpi_recv_" and "MPI_RECV" are all MPI_Recv. */
static char *call_name(const char *function)
{
    char *name = g_ascii_strdown(function + (*function == 'P' || *function == 'p'), -1);
    char *rest = strchr(name, '_');

    if (*name != 'm')
        return name;
    for (char *at = name; at <= rest + 1; at++)
        *at = g_ascii_toupper(*at);
    for (char *end = name + strlen(name) - 1; *end == '_'; end--)
        *end = '\0';
    if (g_str_has_suffix(name, "_f08"))
        name[strlen(name) - strlen("_f08")] = '\0';
    return name;
}

static void set_place(StackSite *place, char *call, char *site, gboolean in_mpi)
{
    g_free(place->call);
    g_free(place->site);
    place->call = call;
    place->site = site;
    place->in_mpi = in_mpi;
}

static void place_outside_mpi(StackSite *place, const Frame *frames, guint count)
{
    const Frame *best = NULL;

    for (guint i = 0; i < count; i++) {
        if (frames[i].site && !frames[i].in_libc) {
            best = &frames[i];
            break;
        }
        if (!best && *frames[i].function)
            best = &frames[i];
    }
    const char *function = best ? best->function : "unnamed code";
    char *where = best && best->site && !best->in_libc
                      ? g_strdup_printf("%s (%s)", function, best->site)
                      : g_strdup(function);
    set_place(place, g_strdup(place->rank < 0 ? "in" : "not in MPI"), where, FALSE);
}

/* The first thread that is in MPI speaks for the process, or else the first of all. */
static void end_thread(StackReader *reader)
{
    const Frame *frames = (const Frame *)(gpointer)reader->frames->data;
    guint count = reader->frames->len;

    if (!count || !reader->places->len) {
        g_array_set_size(reader->frames, 0);
        return;
    }
    StackSite *place = &g_array_index(reader->places, StackSite, reader->places->len - 1);
    for (guint i = count; i-- > 0 && !place->in_mpi;) {
        const Frame *caller = i + 1 < count ? &frames[i + 1] : NULL;

        if (g_regex_match(reader->mpi, frames[i].function, 0, NULL))
            set_place(place, call_name(frames[i].function),
                      caller ? g_strdup(caller->site ? caller->site : caller->function) : NULL,
                      TRUE);
    }
    if (!place->call)
        place_outside_mpi(place, frames, count);
    g_array_set_size(reader->frames, 0);
}

static void read_source(StackReader *reader, const char *line)
{
    g_autoptr(GMatchInfo) match = NULL;

    if (!reader->frames->len || !g_regex_match(reader->source, line, 0, &match))
        return;
    Frame *frame = &g_array_index(reader->frames, Frame, reader->frames->len - 1);
    g_autofree char *path = g_match_info_fetch(match, 1);
    g_autofree char *number = g_match_info_fetch(match, 2);
    g_autofree char *file = g_path_get_basename(path);

    g_free(frame->site);
    frame->site = g_strdup_printf("%s:%s", file, number);
    frame->in_libc = strstr(path, "sysdeps/") || g_str_has_prefix(frame->function, "__") ||
                     g_str_has_prefix(path, "./nptl/") || g_str_has_prefix(path, "./posix/");
}

static void read_line(StackReader *reader, const char *line)
{
    g_autoptr(GMatchInfo) match = NULL;
    char *rest;

    if (g_str_has_prefix(line, "process ")) {
        end_thread(reader);
        gint64 rank = g_ascii_strtoll(line + strlen("process "), &rest, 10);
        StackSite place = {.rank = (int)CLAMP(rank, -1, G_MAXINT - 1),
                           .name = g_strdup(rest + (*rest == ' '))};
        g_array_append_val(reader->places, place);
    } else if (g_regex_match(reader->frame, line, 0, &match)) {
        if (g_str_has_prefix(line, "#0 "))
            end_thread(reader);
        g_autofree char *function = g_match_info_fetch(match, 1);
        /* The recorder's entry is the outermost frame of a call, and stands for it. */
        gboolean is_entry = g_str_has_prefix(function, "wrapper_") && strstr(function, "MPI_");
        Frame frame = {.function = g_strdup(function + (is_entry ? strlen("wrapper_") : 0))};
        g_array_append_val(reader->frames, frame);
        read_source(reader, line);
    } else if (*line == ' ') {
        read_source(reader, line);
    } else if (reader->places->len &&
               (strstr(line, "ptrace") || strstr(line, "eu-stack") || strstr(line, "permitted"))) {
        StackSite *place = &g_array_index(reader->places, StackSite, reader->places->len - 1);

        if (!place->complaint || strstr(line, "permitted")) {
            g_free(place->complaint);
            place->complaint = g_strdup(line);
        }
    }
}

static GArray *read_places(const char *text)
{
    g_autoptr(GRegex) frame =
        g_regex_new("^#\\d+ +(?:0x[0-9a-f]+ ?(?:in )?)?([^ @(?]*)", 0, 0, NULL);
    g_autoptr(GRegex) source =
        g_regex_new("(?:^ +|\\) at )([^ ].*?):(\\d+)(?::\\d+)?$", 0, 0, NULL);
    g_autoptr(GRegex) mpi =
        g_regex_new("^(P?MPIX?_[A-Z]\\w*|p?mpi_[a-z]\\w*_|p?shmemx?_[a-z]\\w*)$", 0, 0, NULL);
    g_autoptr(GArray) frames = array_new(sizeof(Frame), frame_clear);
    StackReader reader = {frame, source, mpi, frames, array_new(sizeof(StackSite), place_clear)};
    g_autofree char *clean = text_clean(text, -1);
    char *rest = NULL;

    for (char *line = strtok_r(clean, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (strlen(line) < 4096)
            read_line(&reader, line);
    }
    end_thread(&reader);
    return reader.places;
}

static void add_to_group(GArray *groups, int rank, const char *name, const char *call,
                         const char *site)
{
    const char *who = rank < 0 ? name : NULL;
    StackGroup *group = NULL;

    for (guint i = 0; i < groups->len && !group; i++) {
        StackGroup *each = &g_array_index(groups, StackGroup, i);

        if (!g_strcmp0(each->who, who) && !strcmp(each->call, call) && !g_strcmp0(each->site, site))
            group = each;
    }
    if (!group && groups->len > MAX_GROUPS)
        return;
    if (!group) {
        StackGroup added = {g_strdup(who), g_array_new(FALSE, FALSE, sizeof(int)), g_strdup(call),
                            g_strdup(site)};
        g_array_append_val(groups, added);
        group = &g_array_index(groups, StackGroup, groups->len - 1);
    }
    if (!group->ranks->len || g_array_index(group->ranks, int, group->ranks->len - 1) != rank)
        g_array_append_val(group->ranks, rank);
}

/* By rank, and those without one last; of a rank's processes, those in MPI first. */
static int compare_places(gconstpointer a, gconstpointer b)
{
    const StackSite *x = a, *y = b;
    guint first = (guint)x->rank, second = (guint)y->rank;

    return first != second ? (first > second) - (first < second) : y->in_mpi - x->in_mpi;
}

static char *why_none(const StackSite *place)
{
    if (!place->complaint)
        return g_strdup("no stack: the stack tools gave none");
    if (strstr(place->complaint, "permitted"))
        return g_strdup("no stack: tracing it is not permitted; see kernel.yama.ptrace_scope");
    return g_strconcat("no stack: ", place->complaint, NULL);
}

static GArray *group_places(GArray *places, const ProcessExits *exits)
{
    GArray *groups = array_new(sizeof(StackGroup), group_clear);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    g_array_sort(places, compare_places);
    for (guint i = 0; i < places->len; i++) {
        const StackSite *place = &g_array_index(places, StackSite, i);
        g_autofree char *none = place->call ? NULL : why_none(place);

        if (g_hash_table_add(seen, GINT_TO_POINTER(place->rank)) || place->in_mpi ||
            place->rank < 0)
            add_to_group(groups, place->rank, place->name, none ? none : place->call, place->site);
    }
    for (int rank = 0; groups->len && rank < exits->ranks; rank++) {
        const RankEnd *end = &exits->each[rank];
        g_autofree char *state =
            end->state == RANK_ENDED
                ? g_strdup_printf("had exited with status %d", end->code)
                : g_strdup(end->state == RANK_KILLED ? "no stack: not found" : "never ran");

        if (!g_hash_table_contains(seen, GINT_TO_POINTER(rank)))
            add_to_group(groups, rank, NULL, state, NULL);
    }
    return groups;
}

char *stacks_group(const char *text, const ProcessExits *exits)
{
    g_autoptr(GArray) places = read_places(text);
    g_autoptr(GArray) groups = group_places(places, exits);
    g_autoptr(GString) out = g_string_new(NULL);
    int who_width = 0, call_width = 0;

    if (!groups->len)
        return g_strdup("no stack: no process of the test was found on the host");
    for (guint i = 0; i < groups->len; i++) {
        StackGroup *group = &g_array_index(groups, StackGroup, i);

        if (!group->who) {
            g_autofree char *ranks = text_ranks(group->ranks);
            group->who = g_strconcat(group->ranks->len > 1 ? "ranks " : "rank ", ranks, NULL);
        }
        who_width = MAX(who_width, MIN((int)strlen(group->who), 24));
        if (group->site)
            call_width = MAX(call_width, MIN((int)strlen(group->call), 32));
    }
    for (guint i = 0; i < MIN(groups->len, MAX_GROUPS); i++) {
        const StackGroup *group = &g_array_index(groups, StackGroup, i);
        g_autofree char *line = g_strdup_printf("%-*s  %-*s  %s", who_width, group->who, call_width,
                                                group->call, group->site ? group->site : "");

        g_string_append_printf(out, "%s%s", i ? "\n" : "", g_strchomp(line));
    }
    if (groups->len > MAX_GROUPS)
        g_string_append_printf(
            out, "\nand more than the limit of %d groups; the log has every stack", MAX_GROUPS);
    if (strstr(text, STACKS_CUT))
        g_string_append_len(out, STACKS_CUT, strlen(STACKS_CUT) - 1);
    return text_clip(out->str, -1, 16 * 1024);
}
