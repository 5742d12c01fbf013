/* Checkouts in a child with a deadline, tried again while the failure may pass. */
#include "bot/scheduler/internal.h"

#include <signal.h>

#include "bot/forge/credentials.h"
#include "bot/util/log.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"
#include "mpitally/util/text.h"

#define FIRST_RETRY_MS 500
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

static gboolean start_child(Subprocess *child, GError **error)
{
    return subprocess_start(child, (const char *[]){"checkout", NULL}, ORPHAN_IS_KILLED, error);
}

static Subprocess *spare_child(Scheduler *scheduler)
{
    return &scheduler_worker(scheduler, "spare checkout")->child;
}

void fetch_expect_another(Scheduler *scheduler)
{
    Subprocess *spare = spare_child(scheduler);

    /* One that died is not replaced: the checkout that needed it will say why. */
    if (!spare->pid && !spare->exited)
        start_child(spare, NULL);
}

/* NULL once the child runs. */
static cJSON *start(Scheduler *scheduler, Worker *worker, const RunRow *run, FetchRequest request,
                    gconstpointer data)
{
    const Config *config = scheduler->config;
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
    worker->lacked_token = config->forge.app_id && !token && !run->source_dir;
    g_autoptr(cJSON) json = request(&remote, data);
    g_autofree char *text = json_print(json);
    Subprocess *spare = spare_child(scheduler);
    if (spare->pid)
        subprocess_take_over(&worker->child, spare);
    else if (!start_child(&worker->child, &error))
        return failure(error->message, TRUE);
    subprocess_ask(&worker->child, text);
    return NULL;
}

static cJSON *read_answer(const Subprocess *child, gint64 timeout_ms)
{
    cJSON *answer = json_parse(child->said->str, child->said->len, NULL);

    if (cJSON_IsObject(answer))
        return answer;
    cJSON_Delete(answer);
    gboolean late = clock_steady_ms() - child->started_ms >= timeout_ms;
    g_autofree char *how = late ? text_duration(timeout_ms) : subprocess_describe_exit(child);
    g_autofree char *message = g_strdup_printf(
        late ? "the checkout did not end within %s (forge.fetch_timeout)" : "the checkout %s", how);
    return failure(message, TRUE);
}

cJSON *fetch_step(Scheduler *scheduler, Worker *worker, const RunRow *run, FetchRequest request,
                  gconstpointer data)
{
    Subprocess *child = &worker->child;
    gint64 timeout_ms = scheduler->config->forge.fetch_timeout_ms;
    g_autoptr(cJSON) answer = NULL;

    if (subprocess_take_exit(child))
        answer = read_answer(child, timeout_ms);
    else if (!child->pid && clock_steady_ms() >= child->retry_ms)
        answer = start(scheduler, worker, run, request, data);

    int tries = scheduler->mode == SCHEDULE_FOREVER ? PATIENT_TRIES : HASTY_TRIES;
    /* After an outage, git can be back before the App has a new token. And libgit2 has many words
     * for a full disk. */
    gboolean may_pass =
        json_bool(answer, "transient") ||
        (json_get(answer, "error") &&
         (worker->lacked_token || !files_has_room(scheduler->config->state_dir, 0)));
    if (answer && (!may_pass || child->failures + 1 >= tries))
        return g_steal_pointer(&answer);
    if (answer) {
        log_line("run %" G_GINT64_FORMAT ": %s; trying again", run->id,
                 json_string(answer, "error"));
        subprocess_back_off(child, FIRST_RETRY_MS);
    }
    if (child->pid && clock_steady_ms() >= child->started_ms + timeout_ms)
        kill(child->pid, SIGKILL);
    else
        scheduler_due(scheduler, child->pid ? child->started_ms + timeout_ms : child->retry_ms);
    return NULL;
}

char *fetch_conflict(const cJSON *answer, const char *branch)
{
    if (!json_get(answer, "conflicts"))
        return NULL;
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
