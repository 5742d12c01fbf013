/* Takes from a line what differs between any two runs of the same code. Whatever is hidden here can
 * hide a bug, so a number goes only where the text says what it is. Others that are random show
 * that by varying between tries. It reads every line of a large log, and so uses no regex. */
#include <string.h>

#include "mpitally/summary.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define NAME_BYTES G_CSET_a_2_z G_CSET_A_2_Z DIGITS "_.-"
#define PATH_ENDS " \t:;,'\"`()[]<>"
#define MIN_PID_DIGITS 5 /* Open MPI pads to this */
#define MIN_ADDRESS_DIGITS 6

typedef enum { VALUE_NUMBER, VALUE_RANKS, VALUE_TIME, VALUE_NAME } ValueKind;

/* A word that says what the value after it is. */
typedef struct {
    const char *word;
    gsize len;
    ValueKind kind;
    const char *after; /* the text that must stand before the word, or NULL */
} Label;

#define LABEL(word, kind, after)                                                                   \
    {                                                                                              \
        word, sizeof(word) - 1, kind, after                                                        \
    }

static const Label labels[] = {
    LABEL("rank", VALUE_RANKS, NULL),      LABEL("ranks", VALUE_RANKS, NULL),
    LABEL("myrank", VALUE_NUMBER, NULL),   LABEL("pe", VALUE_NUMBER, NULL),
    LABEL("process", VALUE_NUMBER, NULL),  LABEL("proc", VALUE_NUMBER, NULL),
    LABEL("task", VALUE_RANKS, ": "),      LABEL("tasks", VALUE_RANKS, ": "),
    LABEL("pid", VALUE_NUMBER, NULL),      LABEL("tid", VALUE_NUMBER, NULL),
    LABEL("thread", VALUE_NUMBER, NULL),   LABEL("jobid", VALUE_NUMBER, NULL),
    LABEL("stepid", VALUE_TIME, NULL),     LABEL("port", VALUE_NUMBER, NULL),
    LABEL("seed", VALUE_NUMBER, NULL),     LABEL("makefile", VALUE_NUMBER, "["),
    LABEL("elapsed", VALUE_TIME, NULL),    LABEL("duration", VALUE_TIME, NULL),
    LABEL("walltime", VALUE_TIME, NULL),   LABEL("timestamp", VALUE_TIME, NULL),
    LABEL("time", VALUE_TIME, "elapsed "), LABEL("time", VALUE_TIME, "wall "),
    LABEL("ms", VALUE_TIME, "duration_"),  LABEL("node", VALUE_NAME, "on "),
    LABEL("host", VALUE_NAME, "on "),      LABEL("host", VALUE_NAME, "from "),
    LABEL("host", VALUE_NAME, "local "),   LABEL("at", VALUE_NAME, "running "),
};

static const char *const time_units[] = {"s",    "ms",     "us",      "ns",  "sec",    "secs",
                                         "msec", "second", "seconds", "min", "minute", "minutes"};

static gboolean starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static gboolean comes_after(const char *line, const char *at, const char *text)
{
    gsize len = strlen(text);

    return (gsize)(at - line) >= len && g_ascii_strncasecmp(at - len, text, len) == 0;
}

static const char *skip_digits(const char *at)
{
    while (g_ascii_isdigit(*at))
        at++;
    return at;
}

/* Like all functions called past_*, returns where the thing at that place ends, or NULL if it is
 * not there. In form, 9 is one digit, N is one or more, and the rest stands for itself. */
static const char *past_form(const char *at, const char *form)
{
    for (; *form; form++) {
        if (*form == '9' || *form == 'N' ? !g_ascii_isdigit(*at) : *at != *form)
            return NULL;
        at = *form == 'N' ? skip_digits(at) : at + 1;
    }
    return at;
}

static const char *past_any_form(const char *at, const char *const *forms)
{
    const char *end = NULL;

    for (; *forms && !end; forms++)
        end = past_form(at, *forms);
    return end;
}

static const char *past_address(const char *at)
{
    gsize len = starts(at, "0x") ? strspn(at + 2, HEX_DIGITS) : 0;

    return len >= MIN_ADDRESS_DIGITS ? at + 2 + len : NULL;
}

static gboolean is_source_file(const char *name, gsize len)
{
    static const char *const endings[] = {".c",   ".h", ".cc",  ".cpp", ".cxx",
                                          ".hpp", ".f", ".f90", ".cu",  ".py"};

    for (gsize i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (comes_after(name, name + len, endings[i]))
            return TRUE;
    }
    return FALSE;
}

/* "[node:01234]" of Open MPI, "[node:123  :0:123]" of UCX, and Open MPI's names of processes. */
static const char *past_process(const char *at)
{
    static const char *const names[] = {"[[N,N],N]", "[[N,N],N,N]", "[prterun-", NULL};
    const char *end = past_any_form(at, names);

    if (end)
        return end[-1] == ']' ? end : past_form(end + strspn(end, NAME_BYTES), "@N,N]");
    gsize len = strspn(at + 1, NAME_BYTES);
    const char *colon = at + 1 + len;
    if (!g_ascii_isalpha(at[1]) || !(end = past_form(colon, ":N")) || is_source_file(at + 1, len))
        return NULL;
    if (*end == ']')
        return end - colon > MIN_PID_DIGITS ? end + 1 : NULL;
    end = past_form(end + strspn(end, " "), ":N:");
    return end ? past_form(end + strspn(end, " "), "N]") : NULL;
}

/* A program that says its own rank does so right after the launcher's tag. */
static const char *past_own_rank(const char *at, const char *rank)
{
    gsize len = skip_digits(rank) - rank;
    const char *number = at + (*at == '[' || *at == '(');

    if (strncmp(number, rank, len) != 0 || !number[len] || !strchr(":])", number[len]))
        return NULL;
    return number[len + 1] == ' ' ? number + len + 1 : NULL;
}

/* Open MPI writes the number of a frame apart from the frame, so it can land on any line. */
static const char *skip_tags(const char *at)
{
    static const char *const forms[] = {"[N,N]<stdout>:", "[N,N]<stderr>:", "==N==", "[ 9] ", NULL};
    const char *end = past_form(at, "[N] ");
    gboolean after_process = FALSE;

    if (end) {
        const char *own = past_own_rank(end, at + 1);
        at = own ? own : end;
    }
    for (;; at = end) {
        at += strspn(at, " \t");
        end = past_any_form(at, forms);
        if (!end && after_process)
            end = past_form(at, "[99] ");
        if (!end && *at == '[' && (end = past_process(at)))
            after_process = TRUE;
        if (!end)
            return at;
    }
}

static const char *past_time_unit(const char *at)
{
    at += *at == ' ';
    for (gsize i = 0; g_ascii_isalpha(*at) && i < G_N_ELEMENTS(time_units); i++) {
        gsize len = strlen(time_units[i]);
        if (g_ascii_strncasecmp(at, time_units[i], len) == 0 && !g_ascii_isalnum(at[len]) &&
            at[len] != '_')
            return at + len;
    }
    return NULL;
}

static const char *skip_fraction(const char *at)
{
    static const char *const forms[] = {".Ne-N", ".Ne+N", ".NE-N", ".NE+N", ".N", "e-N", NULL};
    const char *end = past_any_form(at, forms);

    return end ? end : at;
}

/* In "max 7 min 2" the word names the next number; in "7 min 2 s" it is a unit. */
static const char *past_duration(const char *digits_end)
{
    const char *end = past_time_unit(skip_fraction(digits_end));
    const char *next = end ? end + strspn(end, " =:") : NULL;

    if (!end || !g_ascii_isdigit(next[*next == '-']))
        return end;
    return past_time_unit(skip_fraction(skip_digits(next))) ? end : NULL;
}

/* A date, a time of day, a duration, an IP address, or the pid in a shell's word on a death. */
static const char *past_marked_number(const char *line, const char *at)
{
    static const char *const forms[] = {
        "9999-99-99T99:99:99", "9999-99-99", "9999/99/99", "99:99:99", "9:99:99", NULL};
    static const char *const zones[] = {"Z", "+99:99", "-99:99", "+9999", "-9999", ",999", NULL};
    static const char *const hosts[] = {"N.N.N.N:N", "N.N.N.N", NULL};
    static const char *const deaths[] = {"N Segmentation", "N Aborted",  "N Killed",
                                         "N Bus error",    "N Floating", "N Illegal",
                                         "N Terminated",   NULL};
    const char *digits_end = skip_digits(at);
    const char *end = NULL;

    if (*digits_end && strchr("-/:", *digits_end) && (end = past_any_form(at, forms))) {
        const char *zone = past_any_form(skip_fraction(end), zones);
        end = zone ? zone : skip_fraction(end);
        return g_ascii_isdigit(*end) ? NULL : end;
    }
    if (*digits_end == '.' && (end = past_any_form(at, hosts)))
        return end;
    if (*digits_end == ' ' && comes_after(line, at, " ") && past_any_form(at, deaths))
        return digits_end;
    return past_duration(digits_end);
}

/* "Tue Dec 29", as date(1) and ctime(3) start. */
static const char *past_day(const char *at, gsize len)
{
    if (len != 3 || at[3] != ' ' || !g_ascii_isupper(*at) ||
        !memmem("Mon Tue Wed Thu Fri Sat Sun ", 28, at, 4))
        return NULL;
    if (strspn(at + 4, G_CSET_a_2_z G_CSET_A_2_Z) != 3 || at[7] != ' ')
        return NULL;
    return past_form(at + 7 + strspn(at + 7, " "), "N");
}

static const char *past_value(const char *at, ValueKind kind)
{
    static const char *const more_ranks[] = {",N", "-N", NULL};
    const char *end = NULL;

    if (kind == VALUE_NAME)
        return g_ascii_isalnum(*at) ? at + strspn(at, NAME_BYTES) : NULL;
    if (starts(at, "0x"))
        return at + 2 + strspn(at + 2, HEX_DIGITS);
    if (*at == '[')
        return past_form(at, "[N,N]");
    if (!(end = past_form(at, "N")))
        return NULL;
    if (kind == VALUE_TIME) {
        const char *marked = past_marked_number(at, at);
        return marked ? marked : skip_fraction(end);
    }
    while (kind == VALUE_RANKS && past_any_form(end, more_ranks))
        end = past_any_form(end, more_ranks);
    return g_ascii_isalpha(*end) || past_form(end, ".N") ? NULL : end;
}

/* Writes a label and "#" for its value, where at has both; len counts the label's letters. */
static const char *take_labelled(GString *out, const char *line, const char *at, gsize len)
{
    for (const Label *label = labels; label < labels + G_N_ELEMENTS(labels); label++) {
        if (label->len != len || label->word[0] != (*at | 0x20) ||
            g_ascii_strncasecmp(at, label->word, len) != 0)
            continue;
        if (label->after && !comes_after(line, at, label->after))
            continue;
        gboolean is_plural = label->kind == VALUE_RANKS && label->word[len - 1] == 's';
        /* "ranks=4" is how many there are. */
        const char *value = at + len + strspn(at + len, is_plural ? " " : " =:#(_");
        const char *end = past_value(value, label->kind);
        if (!end || (label->kind == VALUE_NAME && value == at + len))
            return NULL;
        g_string_append(g_string_append_len(out, at, (gssize)len - is_plural), " #");
        return end;
    }
    return NULL;
}

/* Of a path, the file's name counts. In a folder for temporary files that is random too, unless a
 * line number follows. One as short as "/group/data" may be a name inside a file, and stays. */
static const char *take_path(GString *out, const char *at)
{
    static const char *const temporary[] = {"/tmp/", "/var/tmp/", "/dev/shm/", NULL};
    const char *end = at + strcspn(at, PATH_ENDS);
    const char *name = memrchr(at, '/', end - at);
    gboolean is_temporary = past_any_form(at, temporary) != NULL;

    if (!is_temporary && (name == at || !memchr(at + 1, '/', name - at - 1)))
        return NULL;
    g_string_append_c(out, '#');
    return is_temporary && !past_form(end, ":N") ? end : name;
}

/* MPICH's error codes have the class in their low bits, and a counter above. */
static const char *take_error_code(GString *out, const char *at)
{
    const char *end = past_form(at, "Abort(9999N)");

    if (end)
        g_string_append_printf(out, "Abort(%u)",
                               (guint)(g_ascii_strtoull(at + strlen("Abort("), NULL, 10) & 0x7f));
    return end;
}

static const char *take_word(GString *out, const char *line, const char *at)
{
    const char *end = at;

    while (g_ascii_isalpha(*end))
        end++;
    gsize letters = end - at;
    if (letters && (end = take_labelled(out, line, at, letters)))
        return end;
    if (*at == 'A' && (end = take_error_code(out, at)))
        return end;
    if ((end = letters ? past_day(at, letters) : past_marked_number(line, at))) {
        g_string_append_c(out, '#');
        return end;
    }
    end = at + line_word_length(line, at);
    g_string_append_len(out, at, end - at);
    return end;
}

static const char *take_sign(GString *out, const char *line, const char *at)
{
    const char *end = NULL;

    if (*at == ' ' || *at == '\t') {
        if (out->len && out->str[out->len - 1] != ' ')
            g_string_append_c(out, ' ');
        return at + 1;
    }
    if (*at == '/' && (at == line || strchr(PATH_ENDS "=", at[-1])) && (end = take_path(out, at)))
        return end;
    if (*at == '[' || *at == '=')
        end = *at == '[' ? past_process(at) : past_form(at, "==N==");
    g_string_append_c(out, end ? '#' : *at);
    return end ? end : at + 1;
}

/* Where the address of a frame is, in the forms of glibc, UCX, gdb, gfortran, the sanitizers and
 * valgrind; NULL for another line. */
static const char *find_frame_address(const char *line)
{
    static const char *const after_number[] = {" in ", " (", "  (", NULL};
    const char *at = strrchr(line, '[');
    const char *end = at ? past_address(at + 1) : NULL;

    if (end && strcmp(end, "]") == 0 && (strchr(line, '/') || strstr(line, "+0x")))
        return at + 1;
    if (starts(line, "at 0x") || starts(line, "by 0x"))
        return (end = past_address(line + 3)) && *end == ':' && strchr(end, '(') ? line + 3 : NULL;
    if (!(at = past_form(line + (*line == '#'), "N ")))
        return NULL;
    at += strspn(at, " ");
    if (!(end = past_address(at)))
        return NULL;
    if (*line == '#')
        return !*end || past_any_form(end, after_number) ? at : NULL;
    return strstr(end, "()") ? at : NULL;
}

/* Only a place in the project's own program is worth keeping when it has no name. The frames after
 * "func:" are Open MPI's for a call of MPI_Abort, which is no crash. */
static gboolean needs_offset(const char *frame)
{
    static const char *const not_own[] = {" /lib", " /usr/lib", "(/lib", "(/usr/lib", "func:"};

    if (starts(frame, "/lib") || starts(frame, "/usr/lib"))
        return FALSE;
    for (gsize i = 0; i < G_N_ELEMENTS(not_own); i++) {
        if (strstr(frame, not_own[i]))
            return FALSE;
    }
    if (*frame == '#')
        return !strstr(frame, " in ");
    return strstr(frame, "(+0x") || strstr(frame, "()[") || strstr(frame, "() [") ||
           !strchr(frame, '(');
}

/* Returns the frame without its address and offset, but for the one that must stand for a name. */
static char *without_addresses(const char *frame, const char *address)
{
    GString *rest = g_string_new(NULL);
    gboolean unnamed = needs_offset(frame);
    gboolean has_offset = strstr(frame, "+0x") != NULL;

    for (const char *at = frame; *at;) {
        gboolean is_offset = starts(at, "0x") && comes_after(frame, at, "+");
        if (at != address && !is_offset) {
            g_string_append_c(rest, *at++);
            continue;
        }
        gsize len = 2 + strspn(at + 2, HEX_DIGITS);
        if (unnamed && (is_offset || (!has_offset && *frame != '#')))
            g_string_append_len(g_string_append(rest, "offset:"), at, (gssize)len);
        else
            g_string_append_c(rest, '#');
        at += len;
    }
    return g_string_free(rest, FALSE);
}

gboolean line_is_unnamed_frame(const char *line)
{
    return strstr(line, "+offset:0x") || strstr(line, "[offset:0x");
}

gsize line_normalize(GString *out, const char *line)
{
    const char *text = skip_tags(line);
    gsize tags = text - line;
    const char *address = strstr(text, "0x") ? find_frame_address(text) : NULL;
    g_autofree char *frame = address ? without_addresses(text, address) : NULL;

    if (frame)
        text = frame;
    g_string_truncate(out, 0);
    for (const char *at = text; *at;)
        at = g_ascii_isalnum(*at) ? take_word(out, text, at) : take_sign(out, text, at);
    if (out->len && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    return tags;
}
