/* mpitally init: writes a first configuration for the project in a folder. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bot/cli/cli.h"
#include "bot/cli/init/detect_build.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define MAX_NAME_BYTES 40

static gboolean only_print;

static const GOptionEntry options[] = {
    {"print", 0, 0, G_OPTION_ARG_NONE, &only_print, "Print it instead of writing it", NULL}, {0}};

static char *project_name(const char *dir)
{
    g_autofree char *last = g_path_get_basename(dir);
    const char *start =
        last + strspn(g_strcanon(last, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.", '-'), "-.");

    return g_strndup(*start ? start : "app", MAX_NAME_BYTES);
}

static char *state_dir_for(const char *dir, const char *name)
{
    const char *own = g_getenv("XDG_STATE_HOME");
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, dir, -1);

    return g_strdup_printf("%s/mpitally/%s-%.8s", own && *own == '/' ? own : "~/.local/state", name,
                           hash);
}

/* The sandbox hides the home folder, and with it an MPI or a Python that is installed there. */
static void append_own_tools(GString *yaml)
{
    static const char *const tools[] = {"mpiexec", "mpicc", "python3", "cmake", "meson", "cc"};
    g_autofree char *home = g_strconcat(g_get_home_dir(), "/", NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < G_N_ELEMENTS(tools); i++) {
        g_autofree char *program = g_find_program_in_path(tools[i]);
        g_autofree char *bin = program ? g_path_get_dirname(program) : NULL;
        g_autofree char *prefix = bin ? g_path_get_dirname(bin) : NULL;
        if (!prefix || !g_str_has_prefix(prefix, home) || g_str_has_suffix(prefix, "/.local") ||
            !g_hash_table_add(seen, g_strdup(prefix)))
            continue;
        if (g_hash_table_size(seen) == 1)
            g_string_append(yaml, "hosts:\n  local:\n    sandbox:\n      read:\n");
        g_string_append(yaml, "        - ");
        yaml_append_value(yaml, prefix);
        g_string_append_c(yaml, '\n');
    }
}

static GString *compose(const char *dir, const char *clone, const DetectedBuild *build,
                        gboolean sandbox)
{
    g_autofree char *name = project_name(dir);
    g_autofree char *state_dir = state_dir_for(dir, name);
    g_auto(GStrv) lines = g_strsplit(build->job->str, "\n", -1);
    GString *yaml = g_string_new("# \"mpitally check\" tries this file; \"mpitally run\" runs it.\n"
                                 "state_dir: ");

    yaml_append_value(yaml, state_dir);
    g_string_append(yaml,
                    "\nforge: {kind: local}  # for GitHub: {kind: github, token_file: FILE}\n");
    if (sandbox)
        append_own_tools(yaml);
    else
        g_string_append(yaml, "hosts:\n  local:\n    sandbox: false  # bubblewrap does not work "
                              "here: run only code that you trust\n");
    g_string_append_printf(yaml,
                           "repos:\n  local/%s:  # on GitHub, its OWNER/NAME\n    clone: ", name);
    yaml_append_value(yaml, clone);
    g_string_append_printf(yaml, "\n    jobs:\n      %s:\n", name);
    for (char **line = lines; *line && **line; line++)
        g_string_append_printf(yaml, "        %s\n", *line);
    return yaml;
}

static gboolean write_new(const char *path, const GString *text, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);

    if (!files_make_dir(folder, error))
        return FALSE;
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST)
        return error_input(error, "%s exists, and is left as it is; --print shows a new one", path);
    if (!file)
        return error_input(error, "cannot write %s: %s", path, g_strerror(errno));
    gboolean written = fwrite(text->str, 1, text->len, file) == text->len;
    if (fclose(file) == 0 && written)
        return TRUE;
    error_errno(error, "cannot write %s", path);
    remove(path);
    return FALSE;
}

static void add_sentences(cJSON *json, const char *key, const GPtrArray *sentences)
{
    cJSON *array = cJSON_AddArrayToObject(json, key);

    for (guint i = 0; i < sentences->len; i++)
        cJSON_AddItemToArray(array, cJSON_CreateString(sentences->pdata[i]));
}

static void print_warnings(const DetectedBuild *build, FILE *out)
{
    for (guint i = 0; i < build->warnings->len; i++)
        fprintf(out, "Check this: %s\n", (const char *)build->warnings->pdata[i]);
}

static void print_next_steps(const Cli *cli, const char *path, const DetectedBuild *build,
                             const GError *no_sandbox)
{
    g_autofree char *shown = text_clean(path, -1);
    g_autofree char *word = text_shell_word(shown);
    g_autofree char *flag = g_strconcat(cli->config_path || cli->arg_count ? " -c " : "",
                                        cli->config_path || cli->arg_count ? word : "", NULL);
    g_autofree char *dir = text_clean(cli->args[0], -1);
    g_autofree char *dir_word = text_shell_word(dir);
    g_autofree char *source = g_strconcat(*dir ? " --source " : "", *dir ? dir_word : "", NULL);

    if (cli->json) {
        g_autoptr(cJSON) json = cJSON_CreateObject();
        json_add_string(json, "path", path);
        json_add_string(json, "kind", build->kind);
        cJSON_AddBoolToObject(json, "sandbox", !no_sandbox);
        add_sentences(json, "found", build->found);
        add_sentences(json, "warnings", build->warnings);
        cli_print_json(json);
        return;
    }
    printf("Wrote %s for this %s project.\n", shown, build->kind);
    for (guint i = 0; i < build->found->len; i++)
        printf("  %s\n", (const char *)build->found->pdata[i]);
    g_auto(GStrv) lines = g_strsplit(build->job->str, "\n", -1);
    for (char **line = lines; *line; line++)
        printf("%s%s%s\n", line == lines ? "\n" : "", **line ? "    " : "", *line);
    print_warnings(build, stdout);
    if (!build->has_tests)
        puts("No tests were found, so the job only builds: add its suites there.");
    if (no_sandbox)
        puts("bubblewrap does not work here, so jobs will run without a sandbox.");
    printf("\n  mpitally run%s%s\n      builds and tests the files as they are now\n"
           "  mpitally comment%s BRANCH bot:retest && mpitally serve%s --until-idle\n"
           "      tests a branch as a pull request\n",
           flag, source, flag, flag);
}

static ExitStatus init(const Cli *cli, GError **error)
{
    const char *given = cli->arg_count ? cli->args[0] : ".";
    g_autofree char *dir = realpath(given, NULL);
    g_autoptr(GError) no_sandbox = NULL;

    if (!dir || !g_utf8_validate(dir, -1, NULL))
        return error_input(error, "%s is not a folder with a name in UTF-8", given);
    g_autoptr(DetectedBuild) build = detect_build(dir, error);
    if (!build)
        return EXIT_USAGE;
    g_autofree char *path =
        cli->config_path ? g_strdup(cli->config_path)
                         : g_build_filename(cli->arg_count ? given : "", "mpitally.yml", NULL);
    g_autoptr(GString) yaml =
        compose(dir, cli->config_path ? dir : ".", build, sandbox_check(&no_sandbox));
    if (only_print) {
        fputs(yaml->str, stdout);
        print_warnings(build, stderr);
    } else if (write_new(path, yaml, error)) {
        print_next_steps(cli, path, build, no_sandbox);
    }
    return EXIT_FINE;
}

const CliCommand cli_init = {
    .name = "init",
    .usage = "[DIR]",
    .summary = "Write a first configuration for a project",
    .details =
        "It knows CMake, meson, autotools, make and Python projects. It shows the tests that it\n"
        "found, and says what looks wrong. The file is\n"
        "DIR/mpitally.yml, or the one that -c names; it is never overwritten. The state goes\n"
        "under ~/.local/state/mpitally, out of the project's way.",
    .shared = CLI_CONFIG | CLI_JSON,
    .max_args = 1,
    .options = options,
    .run = init,
};
