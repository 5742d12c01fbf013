/* Whether a script, and the project's scripts that it runs, go on after a test has failed.
 *
 * A command has run all its tests if it is a harness, a test program, or a shell script in which
 * nothing that follows the first test depends on how that ended. Anything else is in doubt. */
#include "runner/journal/called_files.h"

#include <string.h>

#include "mpitally/util/text.h"
#include "runner/agent/protocol.h"
#include "runner/util/script.h"

#define MAX_DEPTH 16
#define STARTS_PROGRAMS                                                                            \
    "\\b(?:subprocess|child_process|execute_process|ctest_test|qx)\\b|\\b(?:system|[Pp]open|"      \
    "spawn\\w*) *[(\"'$]|(?s:pytest\\.main.*pytest\\.main)"
#define ERREXIT_OPTION " +(?:[^\\s;]+ +)*?(?:-\\w*e|-o +errexit)"
#define ERREXIT "^[^#\\n]*\\b(?:set" ERREXIT_OPTION "|trap .* ERR\\b)|\\A#!.*sh" ERREXIT_OPTION

struct CalledFiles {
    const GPtrArray *files;
    const char *format;
    GHashTable *seen; /* from a file's path and mode to its Runs */
    char *doubt;      /* the first */
    int depth;
};

/* What a command runs. Of several answers the highest holds. */
typedef enum { RUNS_UNKNOWN, RUNS_NO_TESTS, RUNS_TESTS } Runs;

typedef struct {
    const char *name;
    const char *text;
    const char *ran; /* only of the suite's own script */
    gboolean has_errexit;
    gboolean went_well; /* it exited 0, so only what is known to be a test counts as one */
    gboolean is_recipe;
} Script;

static Runs check_script(CalledFiles *called, const Script *script);

static gboolean has(const char *text, const char *pattern)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

static void add_doubt(CalledFiles *called, const char *name, const char *why)
{
    g_autofree char *shown = text_line(name, -1, 100);

    if (!called->doubt)
        called->doubt = g_strdup_printf("%s %s", shown, why);
}

/* These print their tests themselves, and no test program does. */
static gboolean needs_harness(const CalledFiles *called)
{
    return has(called->format, "^(?:ctest|automake|meson|mpich)$");
}

static gboolean prints_own_plan(const CalledFiles *called, const char *text)
{
    return g_str_equal(called->format, "tap") &&
           has(text, "^[^#\\n]*(?:(?<![\\w{])1\\.\\.|\\b(?:test_done|done_testing)\\b)|Test::More");
}

static Runs read_file(CalledFiles *called, const CalledFile *file, const Script *as)
{
    const char *text = file->text;
    gboolean is_shell = g_str_has_prefix(text, "#!") ? has(text, "\\A.*\\b(?:ba|da|k|z)?sh\\b")
                                                     : !has(file->path, "\\.(?:py|pl|t|cmake)$");

    if (g_str_equal(text, "\177ELF") || has(text, "^# .* - temporary wrapper script for "))
        return needs_harness(called) ? RUNS_NO_TESTS : RUNS_TESTS;
    if (prints_own_plan(called, text))
        return RUNS_TESTS;
    if (!is_shell && g_str_equal(called->format, "unittest") &&
        has(text, "^\\s*(?:import|from) .*unittest"))
        return RUNS_TESTS;
    if (*text && is_shell)
        return check_script(called, as);
    if (as->went_well)
        return RUNS_NO_TESTS;
    if (!*text || has(text, STARTS_PROGRAMS))
        add_doubt(called, file->path,
                  "may have stopped at the failure, which cannot be told from "
                  "its text; let the suite call the harness itself");
    return needs_harness(called) ? RUNS_NO_TESTS : RUNS_TESTS;
}

static Runs check_file(CalledFiles *called, const CalledFile *file, Script as)
{
    char *key = g_strdup_printf("%d%d%s", as.has_errexit, as.went_well, file->path);
    gpointer known = NULL;

    if (g_hash_table_lookup_extended(called->seen, key, NULL, &known)) {
        g_free(key);
        return GPOINTER_TO_INT(known);
    }
    as.name = file->path;
    as.text = file->text;
    g_hash_table_insert(called->seen, key, GINT_TO_POINTER(RUNS_TESTS));
    Runs runs = read_file(called, file, &as);
    g_hash_table_insert(called->seen, g_strdup(key), GINT_TO_POINTER(runs));
    return runs;
}

static const char *name_of(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Every file of that name counts, since the folder is not known. */
static Runs check_named(CalledFiles *called, const char *word, const Script *as)
{
    Runs runs = RUNS_UNKNOWN;

    for (guint i = 0; called->files && i < called->files->len; i++) {
        const CalledFile *file = called->files->pdata[i];

        if (!*file->path)
            add_doubt(called, "the script",
                      "names too many files to tell whether all tests ran; " SCRIPT_REMEDY);
        else if (text_glob(name_of(word), name_of(file->path))) {
            Runs own = check_file(called, file, *as);
            runs = MAX(runs, own);
        }
    }
    return runs;
}

/* Appends what the script gives to the variable that name is, by "=" or by "for". */
static void add_values(GString *words, const char *script, const char *name)
{
    const char *start = name + strspn(name, "${");
    int len = (int)strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    g_autofree char *pattern =
        g_strdup_printf("(?:\\bfor +%.*s +in +|\\b%.*s *:?=)([^;\\n]*)", len, start, len, start);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    for (g_regex_match(regex, script, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *value = g_match_info_fetch(match, 1);
        g_string_append_printf(words, " %s", value);
    }
}

/* The words of a command without its leading variables, and then the values of those that it uses.
 */
static GStrv words_of(const char *command, const char *script)
{
    g_autoptr(GRegex) unused = g_regex_new(
        "\\A(?:\\w+=(?:\"[^\"]*\"|'[^']*'|[^\\s\"'])*\\s+)+|>+\\s*\\S+", G_REGEX_RAW, 0, NULL);
    g_autofree char *bare = g_regex_replace_literal(unused, command, -1, 0, "", 0, NULL);
    g_auto(GStrv) words = g_strsplit_set(bare, CALLED_WORD_ENDS, -1);
    g_autoptr(GString) all = g_string_new(bare);

    for (char **word = words; *word; word++) {
        if (has(name_of(*word), "^\\$\\{?[A-Za-z_]"))
            add_values(all, script, name_of(*word));
    }
    return g_strsplit_set(all->str, CALLED_WORD_ENDS, -1);
}

static gboolean is_harness(const char *word)
{
    return has(name_of(word),
               "(?i)^(?:\\$\\{?(?:\\w+:?-)?)?(?:ctest|py\\.?test(?:-3)?|unittest|g?make|meson|"
               "prove|bats|runtests)(?:_command)?\\}?$");
}

static gboolean only_prepares(const char *command)
{
    return has(command, "\\A(?:command +-v |hash |[\\w-]+ +--version\\z)") ||
           has(command,
               "\\A(?:\\w+=\\S* +)*(?:\\S*/)?(?:(?:configure|autogen\\.sh|autoreconf|pip3?|git|"
               "gcc|g\\+\\+|cc|gfortran|mpi(?:cc|cxx|fort|f90)\\S*|meson "
               "+(?:setup|compile))(?:\\s|\\z)|"
               "(?:cmake|\\$\\{CMAKE_COMMAND\\})(?!.*(?:test|check| -P)))") ||
           has(command,
               "\\A(?:g?make|ninja)(?: +(?:-C +\\S+|-\\S+|\\d+|\\w+=\\S*|all|install|clean))*\\z");
}

/* The script of "sh -c". Returns RUNS_UNKNOWN for any other command. */
static Runs check_inline(CalledFiles *called, const char *command, Script as)
{
    g_auto(GStrv) argv = NULL;

    if (!has(command, "sh +(?:-\\S+ +)*-\\w*c ") || !g_shell_parse_argv(command, NULL, &argv, NULL))
        return RUNS_UNKNOWN;
    for (int i = 1; argv[i] && argv[i + 1]; i++) {
        as.text = argv[i + 1];
        if (has(argv[i], "^-\\w*c$"))
            return check_script(called, &as);
    }
    return RUNS_UNKNOWN;
}

static Runs check_words(CalledFiles *called, const char *command, const char *script,
                        const Script *as)
{
    g_auto(GStrv) words = words_of(command, script);
    Runs runs = check_inline(called, command, *as);

    if (runs != RUNS_UNKNOWN)
        return runs;
    /* Any other target of theirs may be a row of commands. */
    if (has(command, "\\b(?:ninja|cmake +--build)\\b.* test(?:\\s|\\z)"))
        return RUNS_TESTS;
    for (char **word = words; *word; word++) {
        /* A project's own runtests is a harness only if it is MPICH's. */
        gboolean is_own =
            !g_str_equal(called->format, "mpich") && g_str_has_suffix(*word, "runtests");

        if (!**word || **word == '-')
            continue;
        if (is_harness(*word) && !is_own)
            return RUNS_TESTS;
        Runs own = check_named(called, *word, as);
        runs = MAX(runs, own);
    }
    return runs;
}

static gboolean calls_harness(const char *script)
{
    return has(script,
               "^[^#\\n]*\\b(?:ctest|pytest|unittest|meson test|make\\b.* (?:check|test))\\b");
}

/* For a command that names neither a harness nor a file of the project's. */
static Runs check_unknown(CalledFiles *called, const Script *script, const ScriptCommand *command,
                          const char *text)
{
    gboolean is_outside = !has(text, "\\A(?:\\S*[$/]|eval |(?:ba)?sh |source |\\. )");

    if (command->is_call || script->is_recipe || has(text, "\\$\\{?[@*1]"))
        return RUNS_TESTS;
    if (is_outside && calls_harness(script->text))
        return RUNS_NO_TESTS;
    if (!is_outside || has(text, STARTS_PROGRAMS "|<<") || !has(called->format, "^(?:tap|exit)$"))
        add_doubt(called, text,
                  "may have stopped at the failure, and is no harness or script that "
                  "can be read; let the suite call the harness itself");
    return RUNS_TESTS;
}

static Runs check_command(CalledFiles *called, const Script *script, const ScriptCommand *command,
                          gboolean is_last)
{
    g_autofree char *text = g_strndup(script->text + command->start, command->end - command->start);
    gboolean is_sourced = has(text, "\\A(?:source|\\.) ");
    Script as = {
        .name = script->name,
        .has_errexit =
            is_sourced ? script->has_errexit
                       : has(text, "\\b(?:ba|da|k|z)?sh +(?:-\\S+ +)*(?:-\\w*e|-\\w*o +errexit)"),
        .went_well = script->went_well || (script->ran && !is_last && !command->is_checked &&
                                           !has(script->text, "\\bset +\\+"))};

    if (command->role != COMMAND_WORKS || only_prepares(text))
        return RUNS_NO_TESTS;
    Runs runs = check_words(called, text, script->text, &as);
    if (runs != RUNS_UNKNOWN)
        return runs;
    if (as.went_well || (is_sourced && !is_last))
        return RUNS_NO_TESTS;
    return check_unknown(called, script, command, text);
}

static gboolean has_run(const Script *script, const ScriptCommand *command, guint index)
{
    g_autofree char *line = g_strdup_printf("\n%u\n", index);

    return script->ran && script_command_is_marked(command) && strstr(script->ran, line);
}

/* Whether that command may have been left out, or have made the script leave, after a failure. */
static gboolean may_leave_out(const Script *script, const ScriptCommand *command, guint index,
                              gboolean follows_test, gboolean has_more)
{
    const char *text = script->text + command->start;
    gboolean is_marked = script->ran && script_command_is_marked(command);

    /* The marks of a suite's own script show all but what happens in a loop. */
    if (command->role == COMMAND_LEAVES)
        return follows_test && has_more && (!script->ran || command->repeats);
    if (command->role != COMMAND_WORKS)
        return FALSE;
    if (follows_test && !command->is_handler && !has_run(script, command, index) &&
        (command->is_conditional || is_marked))
        return TRUE;
    if (script->ran || !has_more)
        return FALSE;
    return g_str_has_prefix(text, "exec ") ||
           (script->has_errexit && !script->went_well && !command->is_checked);
}

/* Whether a function that was defined before the first test, and may exit, is called after it. */
static gboolean may_exit_in_call(const Script *script, const ScriptCommand *all, guint first_test,
                                 guint last_work)
{
    gboolean exits = FALSE, calls = FALSE;

    for (guint i = 0; i < first_test; i++)
        exits |= all[i].repeats && g_str_has_prefix(script->text + all[i].start, "exit");
    for (guint i = first_test; i <= last_work; i++)
        calls |= all[i].is_call && (i < last_work || all[i].repeats);
    return exits && calls && !script->ran;
}

static void check_flow(CalledFiles *called, const Script *script, const GArray *commands,
                       guint first_test, guint last_work)
{
    const ScriptCommand *all = (const ScriptCommand *)(gconstpointer)commands->data;
    guint from = first_test;
    gboolean repeats = FALSE;

    if (may_exit_in_call(script, all, first_test, last_work))
        add_doubt(called, script->name, "may have stopped at the failure; " SCRIPT_REMEDY);
    while (from > 0 && all[from].repeats && all[from - 1].repeats)
        from--;
    for (guint i = from; i < commands->len; i++) {
        repeats = all[i].repeats && (repeats || i <= last_work);
        if (i > last_work && all[i].role == COMMAND_WORKS && !repeats)
            continue;
        if (may_leave_out(script, &all[i], i, i > first_test || repeats, i < last_work || repeats))
            add_doubt(called, script->name,
                      "may have left out what follows the failure; " SCRIPT_REMEDY);
    }
}

static gboolean sources_errexit(const CalledFiles *called, const char *script)
{
    for (guint i = 0; called->files && i < called->files->len; i++) {
        const CalledFile *file = called->files->pdata[i];

        if (!strstr(script, name_of(file->path)))
            continue;
        g_autofree char *name = g_regex_escape_string(name_of(file->path), -1);
        g_autofree char *pattern = g_strconcat("(?<![^\\s;])(?:source|\\.) [^;&|\\n]*", name, NULL);
        if (has(script, pattern) && has(file->text, ERREXIT))
            return TRUE;
    }
    return FALSE;
}

static Runs check_script(CalledFiles *called, const Script *given)
{
    g_autoptr(GArray) commands = called->depth < MAX_DEPTH ? script_commands(given->text) : NULL;
    Script script = *given;
    guint first = G_MAXUINT, last = 0;

    if (!commands) {
        if (!script.went_well)
            add_doubt(called, script.name,
                      "is too intricate to tell whether all tests ran; " SCRIPT_REMEDY);
        return script.went_well ? RUNS_NO_TESTS : RUNS_TESTS;
    }
    script.has_errexit |= has(script.text, ERREXIT) || sources_errexit(called, script.text);
    called->depth++;
    for (guint i = 0; i < commands->len; i++) {
        const ScriptCommand *command = &g_array_index(commands, ScriptCommand, i);

        /* What was not run has printed no failure. */
        if (first == G_MAXUINT && script.ran && script_command_is_marked(command) &&
            !has_run(&script, command, i) && !has(script.text, "\\$\\?|PIPESTATUS"))
            continue;
        if (check_command(called, &script, command, i + 1 == commands->len) == RUNS_TESTS)
            first = MIN(first, i);
        /* What follows a test may check something too, whether or not it prints tests. */
        if (command->role == COMMAND_WORKS && (i == first || !command->is_handler))
            last = i;
    }
    called->depth--;
    if (first == G_MAXUINT)
        return RUNS_NO_TESTS;
    if (!prints_own_plan(called, script.text))
        check_flow(called, &script, commands, first, last);
    return RUNS_TESTS;
}

char *called_files_check_script(CalledFiles *called, const char *script, const char *ran)
{
    check_script(called, &(Script){.name = "the script",
                                   .text = script,
                                   .ran = ran ? ran : "",
                                   .has_errexit = TRUE});
    return g_steal_pointer(&called->doubt);
}

char *called_files_check_recipe(CalledFiles *called, const char *name, const char *script,
                                gboolean has_failed)
{
    check_script(
        called,
        &(Script){.name = name, .text = script, .has_errexit = has_failed, .is_recipe = TRUE});
    return g_steal_pointer(&called->doubt);
}

gboolean called_files_may_test(CalledFiles *called, const char *script)
{
    Runs runs = check_script(called, &(Script){.name = "", .text = script, .is_recipe = TRUE});

    g_clear_pointer(&called->doubt, g_free);
    g_hash_table_remove_all(called->seen);
    return runs == RUNS_TESTS;
}

CalledFiles *called_files_new(const GPtrArray *files, const char *format)
{
    CalledFiles *called = g_new(CalledFiles, 1);

    *called = (CalledFiles){.files = files,
                            .format = format,
                            .seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return called;
}

void called_files_free(CalledFiles *called)
{
    g_hash_table_unref(called->seen);
    g_free(called->doubt);
    g_free(called);
}
