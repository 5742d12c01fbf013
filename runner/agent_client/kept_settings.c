/* Tells the agent where its host keeps builds, and which of them may serve this job. */
#include <string.h>
#include <sys/stat.h>

#include "runner/agent_client/session.h"
#include "runner/build_dir_internal.h"

#define PREFIX "MPITALLY_"
/* Anything larger is no script. */
#define SCRIPT_MAX_BYTES (1024 * 1024)

/* The request's variables that a build may read: those that its scripts or its tree name. */
typedef struct {
    GStrv env;
    gboolean *is_named; /* for each of them */
} Variables;

static void search_text(Variables *variables, const char *text, gsize len)
{
    if (!text || !memmem(text, len, PREFIX, strlen(PREFIX)))
        return;
    for (guint i = 0; variables->env[i]; i++) {
        const char *entry = variables->env[i];
        gsize name_len = strcspn(entry, "=");

        for (const char *at = text; (at = memmem(at, text + len - at, entry, name_len));) {
            at += name_len;
            variables->is_named[i] |= !g_ascii_isalnum(*at) && *at != '_';
        }
    }
}

static void search_folder(Variables *variables, const char *path)
{
    g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *below = g_build_filename(path, name, NULL);
        g_autofree char *text = NULL;
        struct stat info;
        gsize len = 0;

        if (strcmp(name, ".git") == 0 || lstat(below, &info) != 0)
            continue;
        if (S_ISDIR(info.st_mode))
            search_folder(variables, below);
        else if (S_ISREG(info.st_mode) && info.st_size <= SCRIPT_MAX_BYTES &&
                 g_file_get_contents(below, &text, &len, NULL))
            search_text(variables, text, len);
    }
}

/* Their values, which the caller frees. The run's number is left out: it only labels a build. Sets
 * differs_from_base where one may make the base's build a wrong start. */
static char *named_values(const Host *host, gboolean *differs_from_base)
{
    const JobSpec *job = host->request->job;
    g_auto(GStrv) env = g_environ_setenv(g_strdupv(host->request->env), PREFIX "CACHE", "", TRUE);
    g_autofree gboolean *is_named = g_new0(gboolean, g_strv_length(env));
    Variables variables = {env, is_named};
    g_autofree char *scripts = g_strjoin("\n", job->setup ? job->setup : "", job->build, NULL);
    g_autofree char *checkout = build_dir_host(host->dir);
    GString *values = g_string_new(NULL);

    search_text(&variables, scripts, strlen(scripts));
    search_folder(&variables, checkout);
    for (guint i = 0; variables.env[i]; i++) {
        const char *entry = variables.env[i];

        if (!is_named[i] || g_str_has_prefix(entry, PREFIX "RUN="))
            continue;
        g_string_append_printf(values, "%zu %s", strlen(entry), entry);
        /* Without the sandbox, a stranger's copy of the cache has another path than the base's. */
        if (g_str_has_prefix(entry, PREFIX "CACHE="))
            *differs_from_base |= !host->spec->sandbox.enabled && !host->request->trusted;
        /* People pass options through these. */
        *differs_from_base |= g_str_has_prefix(entry, PREFIX "COMMENT=") ||
                              g_str_has_prefix(entry, PREFIX "PR_TITLE=");
    }
    return g_string_free(values, FALSE);
}

static char *digest_of(const char *text)
{
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    digest[32] = '\0';
    return digest;
}

/* Adds all that the host's settings may do to a build, and the cache that it sees. */
static char *key_on_host(const BuildRequest *request, const char *key)
{
    static const char *const harmless[] = {
        "slots",          "labels",           "preflight",       "keep_builds_bytes",
        "min_free_bytes", "queue_timeout_ms", "lost_timeout_ms", NULL};
    g_autoptr(cJSON) all = host_spec_to_json(request->host);

    for (const char *const *name = harmless; *name; name++)
        cJSON_DeleteItemFromObjectCaseSensitive(all, *name);
    json_add_string(all, "build_key", key);
    json_add_string(all, "cache_key", request->cache_key);
    json_add_int(all, "max_age_ms", request->max_age_ms);
    g_autofree char *text = json_print(all);
    return digest_of(text);
}

static void add_keys(GString *settings, const Host *host)
{
    const BuildRequest *request = host->request;
    gboolean differs_from_base = FALSE;
    g_autofree char *values = named_values(host, &differs_from_base);
    g_autofree char *variant = digest_of(values);
    g_autofree char *key = key_on_host(request, request->build_key);
    g_autofree char *base_key = request->base_key ? key_on_host(request, request->base_key) : NULL;

    g_string_append_printf(settings, "key=%s-%s.%c", key, variant, 0);
    if (base_key && !differs_from_base)
        g_string_append_printf(settings, "base_key=%s-%c", base_key, 0);
    g_string_append_printf(settings, "max_age_s=%" G_GINT64_FORMAT "%c",
                           (request->max_age_ms + 999) / 1000, 0);
}

char *kept_builds_dir(const Host *host)
{
    g_autofree char *name = g_uri_escape_string(host->spec->name, NULL, FALSE);
    return g_build_filename(host->base, KEPT_BUILDS_DIR, name, NULL);
}

GString *kept_settings_new(const Host *host)
{
    GString *settings = g_string_new(NULL);
    g_autofree char *all = g_build_filename(host->base, KEPT_BUILDS_DIR, NULL);
    g_autofree char *dir = kept_builds_dir(host);

    g_string_append_printf(settings, "all=%s%cdir=%s%c", all, 0, dir, 0);
    g_string_append_printf(settings, "limit=%" G_GINT64_FORMAT "%cmin_free=%" G_GINT64_FORMAT "%c",
                           host->spec->keep_builds_bytes, 0, host->spec->min_free_bytes, 0);
    if (build_request_is_kept(host->request))
        add_keys(settings, host);
    return settings;
}
