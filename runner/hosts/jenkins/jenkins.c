/* The Jenkins host: a whole job is one build of an existing Jenkins job, which fetches the code
 * itself. This file only sets the pace; build.c takes the steps. */
#include "runner/hosts/host.h"
#include "runner/hosts/jenkins/build.h"

#define FIRST_PAUSE_MS 100
#define LAST_PAUSE_MS 5000

static gboolean pause_longer(Host *host, gint64 *pause_ms, GError **error)
{
    *pause_ms = CLAMP(*pause_ms * 5 / 4, FIRST_PAUSE_MS, LAST_PAUSE_MS);
    return host_wait(host, NULL, 0, *pause_ms, error);
}

static CollectorResult *jenkins_run(Host *host, GError **error)
{
    g_autoptr(JenkinsBuild) build = jenkins_build_new(host->dir, host->request);
    CollectorResult *result = NULL;
    gint64 pause_ms = 0;

    while (!(result = jenkins_build_poll(build))) {
        host_progress(host, jenkins_build_phase(build));
        if (!pause_longer(host, &pause_ms, error))
            return NULL;
    }
    return result;
}

/* The artifacts stay with Jenkins. */
static gboolean jenkins_end(Host *host, GError **error)
{
    g_autoptr(JenkinsBuild) build = jenkins_build_new(host->dir, host->request);
    gint64 pause_ms = 0;

    while (!jenkins_build_stop(build)) {
        if (!pause_longer(host, &pause_ms, error))
            return FALSE;
    }
    return TRUE;
}

const HostOps host_jenkins = {
    .caps = {.runs_whole_job = TRUE, .remedy = "check url, job, user and token_file"},
    .run_job = jenkins_run,
    .stop_job = jenkins_end,
};
