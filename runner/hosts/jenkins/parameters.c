/* The parameters of a Jenkins build. Unlike the ghprb plugin's, sha1 is always a hash: a ref could
 * move to code that nobody approved while the request waits in the queue. */
#include "runner/hosts/jenkins/parameters.h"

#include <string.h>

#include "mpitally/util/error.h"

typedef enum { AS_IS, ESCAPED, MENTION } Form;

static const struct {
    const char *name;
    const char *fact; /* NULL: not known here, but sent so that no default takes its place */
    Form form;
} ghprb[] = {
    {"ghprbPullId", "MPITALLY_PR", AS_IS},
    {"ghprbPullLink", "MPITALLY_PR_URL", AS_IS},
    {"ghprbGhRepository", "MPITALLY_REPO", AS_IS},
    {"ghprbTargetBranch", "MPITALLY_BASE_REF", AS_IS},
    {"ghprbSourceBranch", "MPITALLY_HEAD_REF", AS_IS},
    {"GIT_BRANCH", "MPITALLY_HEAD_REF", AS_IS},
    {"ghprbAuthorRepoGitUrl", "MPITALLY_HEAD_CLONE", AS_IS},
    {"ghprbPullTitle", "MPITALLY_PR_TITLE", ESCAPED},
    {"ghprbCommentBody", "MPITALLY_COMMENT", ESCAPED},
    {"ghprbPullAuthorLogin", "MPITALLY_PR_AUTHOR", AS_IS},
    {"ghprbPullAuthorLoginMention", "MPITALLY_PR_AUTHOR", MENTION},
    {"ghprbTriggerAuthor", "MPITALLY_REQUESTER", AS_IS},
    {"ghprbTriggerAuthorLogin", "MPITALLY_REQUESTER", AS_IS},
    {"ghprbTriggerAuthorLoginMention", "MPITALLY_REQUESTER", MENTION},
    {"ghprbPullLongDescription", NULL, AS_IS},
    {"ghprbPullAuthorEmail", NULL, AS_IS},
    {"ghprbTriggerAuthorEmail", NULL, AS_IS},
    {"ghprbActualCommitAuthor", NULL, AS_IS},
    {"ghprbActualCommitAuthorEmail", NULL, AS_IS},
};

static const char *fact_of(const BuildRequest *request, const char *name)
{
    const char *value = name ? g_environ_getenv(request->env, name) : NULL;

    return value ? value : "";
}

/* On the head side our own commit is a merge that exists on this machine alone. */
static const char *commit_of(const BuildRequest *request)
{
    const char *side = fact_of(request, "MPITALLY_SIDE");
    gboolean other = g_str_equal(side, "base") || g_str_equal(side, "bisect");

    return fact_of(request, other ? "MPITALLY_COMMIT" : "MPITALLY_HEAD");
}

static char *in_form(const char *value, Form form)
{
    GString *text = g_string_new(form == MENTION && *value ? "@" : "");

    for (const char *c = value; *c; c++) {
        if (form == ESCAPED && strchr("\n\r\"", *c))
            g_string_append(text, *c == '\n' ? "\\n" : *c == '\r' ? "\\r" : "\\\"");
        else
            g_string_append_c(text, *c);
    }
    return g_string_free(text, FALSE);
}

static GStrv set_all(GStrv parameters, char *const *assignments)
{
    for (char *const *each = assignments; *each; each++) {
        g_auto(GStrv) pair = g_strsplit(*each, "=", 2);
        if (pair[0] && pair[1])
            parameters = g_environ_setenv(parameters, pair[0], pair[1], TRUE);
    }
    return parameters;
}

GStrv jenkins_parameters(const BuildRequest *request)
{
    const char *commit = commit_of(request);
    const char *pr = fact_of(request, "MPITALLY_PR");
    g_autofree char *cause =
        *pr ? g_strdup_printf("GitHub pull request #%s of commit %s", pr, commit)
            : g_strdup_printf("Commit %s", commit);
    GStrv all = g_new0(char *, 1);

    all = set_all(all, request->host->env);
    all = set_all(all, request->job->env);
    all = set_all(all, request->job->matrix);
    all = set_all(all, request->env);
    for (gsize i = 0; i < G_N_ELEMENTS(ghprb); i++) {
        g_autofree char *value = in_form(fact_of(request, ghprb[i].fact), ghprb[i].form);
        all = g_environ_setenv(all, ghprb[i].name, value, TRUE);
    }
    if (!*fact_of(request, "MPITALLY_COMMENT"))
        all = g_environ_setenv(all, "ghprbCommentBody", "null", TRUE);
    all = g_environ_setenv(all, "ghprbPullDescription", cause, TRUE);
    all = g_environ_setenv(all, "sha1", commit, TRUE);
    all = g_environ_setenv(all, "ghprbActualCommit", commit, TRUE);
    all = g_environ_setenv(all, "MPITALLY_COMMIT", commit, TRUE);
    return g_environ_setenv(all, "MPITALLY_ID", request->id, TRUE);
}

gboolean jenkins_parameters_suffice(const BuildRequest *request, char *const *declared,
                                    GError **error)
{
    const char *const *names = (const char *const *)declared;
    const char *job = request->host->jenkins.job;

    if (!g_strv_contains(names, "sha1") && !g_strv_contains(names, "ghprbActualCommit") &&
        !g_strv_contains(names, "MPITALLY_COMMIT"))
        return error_input(error,
                           "the Jenkins job %s would not learn which commit to build: declare the "
                           "string parameter sha1 there",
                           job);
    if (!request->job || request->launcher_only)
        return TRUE;
    if (!g_regex_match_simple("^([0-9a-f]{40}|[0-9a-f]{64})\\z", commit_of(request), 0, 0))
        return error_input(error, "Jenkins fetches the code itself, so it needs a pushed commit");
    for (char **value = request->job->matrix; *value; value++) {
        g_autofree char *key = g_strndup(*value, strcspn(*value, "="));
        if (!g_strv_contains(names, key) && !g_strv_contains(names, "MPITALLY_JOB"))
            return error_input(error,
                               "the Jenkins job %s would build every cell of the matrix alike: "
                               "declare the string parameter %s there",
                               job, key);
    }
    return TRUE;
}
