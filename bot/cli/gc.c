/* mpitally gc: removes the files that have outlived the retention. The database stays. */
#include <signal.h>
#include <string.h>

#include "bot/cli/reader.h"
#include "bot/store/retention.h"
#include "mpitally/build_dir.h"
#include "mpitally/checkout.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

static gboolean dry_run;
static gboolean quiet;
static gboolean all_builds;

static const GOptionEntry options[] = {
    {"dry-run", 'n', 0, G_OPTION_ARG_NONE, &dry_run, "Only list what would be removed", NULL},
    {"builds", 0, 0, G_OPTION_ARG_NONE, &all_builds,
     "Remove all kept builds, as after an upgrade of MPI", NULL},
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Say nothing where nothing is removed", NULL},
    {0}};

/* Whether the entry of this name has been idle since before that time. */
typedef gboolean (*Expired)(Store *store, const char *name, gint64 before_ms);

static gboolean run_expired(Store *store, const char *name, gint64 before_ms)
{
    gint64 run_id = 0;

    if (!g_ascii_string_to_signed(name, 10, 1, G_MAXINT64, &run_id, NULL))
        return FALSE;
    /* A folder without a run may belong to one that is being committed right now. */
    gint64 over_ms = retention_run_over_ms(store, run_id);
    return over_ms > 0 && over_ms < before_ms;
}

static gboolean host_expired(Store *store, const char *name, gint64 before_ms)
{
    gint64 used_ms = retention_host_used_ms(store, name);
    return used_ms > 0 && used_ms < before_ms;
}

static gboolean sweep(Store *store, const char *folder, Expired expired, gint64 before_ms,
                      GPtrArray *removed, GError **error)
{
    g_autofree char *parent = g_build_filename(store_dir(store), folder, NULL);
    g_autoptr(GDir) dir = g_dir_open(parent, 0, NULL);

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(parent, name, NULL);
        gboolean goes = expired(store, name, before_ms);
        if (!store_check(store, error) || (goes && !dry_run && !files_remove_tree(path, error)))
            return FALSE;
        if (goes)
            g_ptr_array_add(removed, g_steal_pointer(&path));
    }
    return TRUE;
}

/* A host that is out of reach does not hold up the rest. */
static gboolean remove_kept_builds(const Config *config, GPtrArray *removed)
{
    gboolean reached_all = TRUE;

    signal(SIGPIPE, SIG_IGN);
    for (guint i = 0; i < config->hosts->len; i++) {
        g_autoptr(GError) error = NULL;

        if (kept_builds_remove(config->hosts->pdata[i], config->state_dir,
                               all_builds ? KEPT_BUILDS_ALL : KEPT_BUILDS_EXPIRED, dry_run, removed,
                               &error))
            continue;
        fprintf(stderr, "mpitally: %s\n", error->message);
        reached_all = FALSE;
    }
    return reached_all;
}

static void tell(const Cli *cli, GStrv runs, GStrv caches, GStrv mirrors)
{
    guint counts[] = {g_strv_length(runs), g_strv_length(caches), g_strv_length(mirrors)};

    if (cli->json) {
        g_autoptr(cJSON) json = cJSON_CreateObject();
        cJSON_AddBoolToObject(json, "dry_run", dry_run);
        json_add_strv(json, "runs", runs);
        json_add_strv(json, "caches", caches);
        json_add_strv(json, "mirrors", mirrors);
        cli_print_json(json);
    } else if (counts[0] + counts[1] + counts[2] == 0) {
        if (!quiet)
            puts("Nothing is old enough to remove.");
    } else if (!dry_run) {
        printf("Removed the files of runs: %u, hosts' caches: %u, mirrors: %u.\n", counts[0],
               counts[1], counts[2]);
    } else {
        for (GStrv *list = (GStrv[]){runs, caches, mirrors, NULL}; *list; list++) {
            for (char **path = *list; *path; path++)
                printf("Would remove %s\n", *path);
        }
    }
}

static ExitStatus run(const Cli *cli, GError **error)
{
    g_autoptr(Reader) reader = reader_open(cli, FALSE, error);
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) caches = g_ptr_array_new_with_free_func(g_free);

    if (!reader)
        return EXIT_USAGE;
    Store *store = reader->store;
    const Retention *keep = &reader->config->retention;
    gint64 now_ms = clock_now_ms();
    /* An unfinished run needs the mirror that it was pinned in, and may be about to use a cache. */
    gint64 oldest_open_ms = retention_oldest_open_ms(store);
    gint64 idle_ms = MIN(now_ms - keep->mirrors_ms, oldest_open_ms - 1000);
    g_autofree char *mirrors_dir = g_build_filename(store_dir(store), "mirrors", NULL);

    gboolean reached_all = remove_kept_builds(reader->config, caches);

    if (!store_check(store, error) ||
        !sweep(store, "runs", run_expired, now_ms - keep->logs_ms, runs, error) ||
        !sweep(store, "hosts", host_expired, idle_ms, caches, error))
        return EXIT_SERVICE;
    g_auto(GStrv) mirrors = checkout_expire_mirrors(mirrors_dir, idle_ms, dry_run, error);
    if (!mirrors)
        return EXIT_SERVICE;
    g_ptr_array_add(runs, NULL);
    g_ptr_array_add(caches, NULL);
    tell(cli, (GStrv)runs->pdata, (GStrv)caches->pdata, mirrors);
    return reached_all || !all_builds ? EXIT_FINE : EXIT_SERVICE;
}

const CliCommand cli_gc = {
    .name = "gc",
    .summary = "Remove old logs, workspaces, caches, mirrors and kept builds",
    .details =
        "It keeps a run's files for retention.logs after its end, and a mirror or a local host's\n"
        "cache for retention.mirrors after its last use, and a kept build for base_max_age.\n"
        "Results and their evidence stay. The daemon does this itself every hour.",
    .shared = CLI_CONFIG | CLI_JSON,
    .options = options,
    .run = run,
};
