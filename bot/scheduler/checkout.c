/* Checkouts in a child with a deadline, tried again while the failure may pass. */
#include "bot/scheduler/checkout.h"

#include "bot/forge/credentials.h"
#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define FIRST_RETRY_MS 500
#define LONGEST_RETRY_MS 60000
#define ROOM_LOOK_MS 500
#define HASTY_TRIES 4
/* About two hours, at one a minute. */
#define PATIENT_TRIES 125
#define CONFLICTS_NAMED 20

static cJSON *failure(const char *message, gboolean transient)
{
    cJSON *answer = cJSON_CreateObject();

    json_add_string(answer, "error", message);
    cJSON_AddBoolToObject(answer, "transient", transient);
    return answer;
}

/* NULL once the child runs. */
static cJSON *start(StepContext *step, Checkout *checkout, const Run *run,
                    CheckoutRequestFunc request, gconstpointer data)
{
    const Config *config = step->config;
    const RepoConfig *repo = config_find_repo(config, run->repo);
    g_autoptr(GError) error = NULL;

    if (!repo)
        return failure("the repository is no longer in the configuration", FALSE);
    g_autofree char *mirrors = g_build_filename(config->state_dir, "mirrors", NULL);
    g_autofree char *token_url = credentials_git_url(&config->forge);
    g_autofree char *token = credentials_git_token(&config->forge, repo->name);
    g_auto(GStrv) secrets = config_secret_paths(config);
    const CheckoutRemote remote = {.mirrors_dir = mirrors,
                                   .clone = repo->clone ? repo->clone : run->clone_url,
                                   .source_dir = run->source_dir,
                                   .token_url = token_url,
                                   .token = token,
                                   .proxy = config->forge.proxy,
                                   .ca_file = config->forge.ca_file,
                                   .submodule_urls = repo->submodule_urls,
                                   .exclude_dir = config->state_dir,
                                   .secrets = secrets};
    if (!remote.clone && !remote.source_dir)
        return failure("the forge has not said where to clone from; set clone", TRUE);
    checkout->lacked_token = config->forge.app_id && !token && !run->source_dir;
    g_autoptr(cJSON) json = request(&remote, data);
    g_autofree char *text = json_print(json);
    if (!watched_start(&checkout->process, (const char *[]){"checkout", NULL}, text, &error))
        return failure(error->message, TRUE);
    return NULL;
}

static cJSON *read_answer(const Child *child, gboolean late, gint64 timeout_ms)
{
    cJSON *answer = json_parse(child->output->str, child->output->len, NULL);

    if (cJSON_IsObject(answer))
        return answer;
    cJSON_Delete(answer);
    g_autofree char *how = late ? text_duration(timeout_ms) : child_describe_exit(child);
    g_autofree char *message = g_strdup_printf(
        late ? "the checkout did not end within %s (forge.fetch_timeout)" : "the checkout %s", how);
    return failure(message, TRUE);
}

cJSON *checkout_step(StepContext *step, Checkout *checkout, const Run *run,
                     CheckoutRequestFunc request, gconstpointer data)
{
    WatchedChild *process = &checkout->process;
    gint64 timeout_ms = step->config->forge.fetch_timeout_ms;
    gboolean late = process->child && clock_steady_ms() >= process->started_ms + timeout_ms;
    g_autoptr(Child) ended = watched_take_ended(process);
    g_autoptr(cJSON) answer = NULL;

    /* A full disk is waited out, and uses up no tries. */
    if (!ended && !process->child && !files_has_room(step->config->state_dir, 0)) {
        step_again_by(step, clock_steady_ms() + ROOM_LOOK_MS);
        return NULL;
    }
    if (ended)
        answer = read_answer(ended, late, timeout_ms);
    else if (!process->child && backoff_wait_ms(&process->backoff) == 0)
        answer = start(step, checkout, run, request, data);

    int tries = step->mode == SCHEDULE_FOREVER ? PATIENT_TRIES : HASTY_TRIES;
    /* After an outage, git can be back before the App has a new token. And libgit2 has many words
     * for a full disk. */
    gboolean may_pass = json_bool(answer, "transient") ||
                        (json_get(answer, "error") &&
                         (checkout->lacked_token || !files_has_room(step->config->state_dir, 0)));
    if (answer && (!may_pass || process->backoff.failures + 1 >= tries))
        return g_steal_pointer(&answer);
    if (answer) {
        log_line("run %" G_GINT64_FORMAT ": %s; trying again", run->id,
                 json_string(answer, "error"));
        backoff_fail_between(&process->backoff, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    }
    if (process->child && late)
        watched_kill(process);
    else
        step_again_by(step,
                      process->child ? process->started_ms + timeout_ms : process->backoff.due_ms);
    return NULL;
}

char *checkout_problem(const cJSON *answer, const char *branch, gboolean *code_fault)
{
    *code_fault = json_get(answer, "conflicts") || json_bool(answer, "code_fault");
    if (!json_get(answer, "conflicts"))
        return g_strdup(json_string(answer, "error"));
    g_auto(GStrv) paths = json_strv(answer, "conflicts");
    guint count = g_strv_length(paths);
    GString *text = g_string_new(NULL);

    g_string_printf(text, "it conflicts with %s in ", branch ? branch : "the base");
    for (guint i = 0; i < MIN(count, CONFLICTS_NAMED); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", paths[i]);
    if (count > CONFLICTS_NAMED)
        g_string_append_printf(text, " and %u more", count - CONFLICTS_NAMED);
    return g_string_free(text, FALSE);
}
