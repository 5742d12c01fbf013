/* Questions about a configuration that has been read. */
#include <string.h>

#include "bot/config/config.h"
#include "mpitally/error.h"

const HostSpec *config_find_host(const Config *config, const char *name)
{
    for (guint i = 0; i < config->hosts->len; i++) {
        const HostSpec *host = config->hosts->pdata[i];
        if (g_strcmp0(host->name, name) == 0)
            return host;
    }
    return NULL;
}

const RepoConfig *config_find_repo(const Config *config, const char *name)
{
    for (guint i = 0; name && i < config->repos->len; i++) {
        const RepoConfig *repo = config->repos->pdata[i];
        if (g_ascii_strcasecmp(repo->name, name) == 0)
            return repo;
    }
    return NULL;
}

const CustomFormat *config_find_format(const Config *config, const char *name)
{
    for (guint i = 0; i < config->formats->len; i++) {
        const CustomFormat *format = config->formats->pdata[i];
        if (g_strcmp0(format->name, name) == 0)
            return format;
    }
    return NULL;
}

const RepoConfig *config_pick_repo(const Config *config, const char *name, GError **error)
{
    const RepoConfig *found = config_find_repo(config, name);
    g_autoptr(GString) choices = g_string_new(NULL);

    if (found)
        return found;
    if (!name && config->repos->len == 1)
        return config->repos->pdata[0];
    for (guint i = 0; i < config->repos->len; i++)
        g_string_append_printf(choices, "%s%s", i ? ", " : "",
                               ((const RepoConfig *)config->repos->pdata[i])->name);
    if (config->repos->len == 0)
        error_input(error, "%s has no repository under \"repos\"", config->path);
    else if (name)
        error_input(error, "no repository \"%s\" is configured; there is %s", name, choices->str);
    else
        error_input(error, "choose a repository with --repo: %s", choices->str);
    return NULL;
}

static void add_path(GPtrArray *paths, const char *path)
{
    if (path && !g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
        g_ptr_array_add(paths, g_strdup(path));
}

GStrv config_secret_paths(const Config *config)
{
    GPtrArray *paths = g_ptr_array_new();

    add_path(paths, config->path);
    add_path(paths, config->forge.token_file);
    add_path(paths, config->forge.app_key_file);
    add_path(paths, config->forge.webhook_secret_file);
    for (guint i = 0; i < config->hosts->len; i++)
        add_path(paths, ((const HostSpec *)config->hosts->pdata[i])->jenkins.token_file);
    for (guint i = 0; i < config->repos->len; i++) {
        const RepoConfig *repo = config->repos->pdata[i];
        add_path(paths, repo->notify ? repo->notify->token_file : NULL);
    }
    g_ptr_array_add(paths, NULL);
    return (GStrv)g_ptr_array_free(paths, FALSE);
}
