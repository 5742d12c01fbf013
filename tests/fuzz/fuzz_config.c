/* Any bytes are a configuration or an error, and each job can then be found by its name. */
#include <string.h>

#include "bot/config/config.h"

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size);

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
    g_autoptr(GError) error = NULL;

    /* That key would open whatever file the fuzzer names. */
    if (memmem(data, size, "xfail_conf", strlen("xfail_conf")))
        return 0;
    g_autoptr(Config) config = config_parse("/site/ci.yml", (const char *)data, size, &error);
    g_assert_true(config ? !error : g_str_has_prefix(error->message, "/site/ci.yml:"));
    for (guint i = 0; config && i < config->repos->len; i++) {
        const RepoConfig *repo = config->repos->pdata[i];
        for (guint j = 0; j < repo->jobs->len; j++) {
            const JobConfig *job = repo->jobs->pdata[j];
            g_autoptr(GPtrArray) found = repo_select_jobs(repo, NULL, job->spec->name);
            g_assert_true(found->len == 1 && found->pdata[0] == job && job->hosts->len > 0);
        }
    }
    return 0;
}
