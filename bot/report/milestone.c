/* Which pull requests of a milestone are ready. Green here is what SITE's status calls a success,
 * for that pull request alone. */
#include "bot/report/milestone.h"

#include <string.h>

#include "bot/report/status_text.h"

enum { READY_GREEN, READY_RED, READY_PENDING, READY_STALE, READY_UNTESTED, READY_COUNT };

static const struct {
    const char *name;
    Color color;
} states[READY_COUNT] = {{"green", COLOR_GREEN},
                         {"red", COLOR_RED},
                         {"pending", COLOR_YELLOW},
                         {"stale", COLOR_YELLOW},
                         {"untested", COLOR_DIM}};

static int state_of(const PullStatus *pull_status, gboolean has_previous)
{
    gboolean stale = has_previous && pull_status->current->len == 0;

    if (pull_status->state == STATUS_SUCCESS)
        return READY_GREEN;
    for (guint i = 0; i < pull_status->histories->len; i++) {
        const JobHistory *history = pull_status->histories->pdata[i];
        if (history->state == STATUS_FAILURE ||
            (history->state == STATUS_ERROR && !history->stale &&
             history->decider->state != STATE_CANCELLED))
            return READY_RED;
        stale |= history->stale;
    }
    return pull_status->unfinished ? READY_PENDING : stale ? READY_STALE : READY_UNTESTED;
}

Readiness readiness_load(Store *store, const RepoConfig *repo, gint64 repo_id, const PullView *pull)
{
    const char *head = pull->head ? pull->head : "";
    g_autoptr(GPtrArray) jobs = view_commit_jobs(store, repo_id, head, REPORT_COUNTS);
    g_autoptr(PullStatus) pull_status = pull_status_new(jobs, repo, pull->number, pull->base_ref);
    g_autofree char *previous = view_previous_head(store, repo_id, pull->number, head);
    g_autoptr(GArray) runs = view_run_ids(store, repo_id, pull->number, 1);
    int state = state_of(pull_status, previous != NULL);

    return (Readiness){.state = states[state].name,
                       .color = states[state].color,
                       .summary = previous && pull_status->histories->len == 0
                                      ? g_strdup_printf("last tested at %.7s", previous)
                                      : status_text_headline(pull_status),
                       .run_id = runs->len ? g_array_index(runs, gint64, 0) : 0};
}

void readiness_clear(Readiness *readiness)
{
    g_clear_pointer(&readiness->summary, g_free);
}

cJSON *milestone_to_json(Store *store, const RepoConfig *repo, gint64 repo_id,
                         const char *milestone, const GPtrArray *pulls)
{
    cJSON *json = cJSON_CreateObject();
    int counts[READY_COUNT] = {0};

    json_add_string(json, "repo", repo->name);
    json_add_string(json, "milestone", milestone);
    cJSON *list = cJSON_AddArrayToObject(json, "pulls");
    for (guint i = 0; i < pulls->len; i++) {
        const PullView *pull = pulls->pdata[i];
        g_auto(Readiness) readiness = readiness_load(store, repo, repo_id, pull);
        cJSON *entry = json_append_object(list);
        json_add_int(entry, "pr", pull->number);
        json_add_string(entry, "state", readiness.state);
        json_add_string(entry, "summary", readiness.summary);
        json_add_string(entry, "title", pull->title);
        json_add_string(entry, "author", pull->author);
        json_add_string(entry, "url", pull->url);
        json_add_string(entry, "head", pull->head);
        json_add_string(entry, "branch", pull->base_ref);
        json_add_positive(entry, "run", readiness.run_id);
        for (int state = 0; state < READY_COUNT; state++)
            counts[state] += readiness.state == states[state].name;
    }
    cJSON *totals = cJSON_AddObjectToObject(json, "counts");
    for (int state = 0; state < READY_COUNT; state++)
        json_add_int(totals, states[state].name, counts[state]);
    return json;
}

void milestone_print(const Term *term, const cJSON *release)
{
    g_autoptr(Table) table = table_new("PR|STATE|TITLE|AUTHOR?|HEAD?|RUN?|RESULT");
    const cJSON *pull = NULL;
    const char *gap = ": ";

    term_print(term, COLOR_BOLD, "%s", json_string(release, "milestone"));
    for (int state = 0; state < READY_COUNT; state++) {
        int count = (int)json_int(json_get(release, "counts"), states[state].name, 0);
        if (count > 0) {
            term_print(term, COLOR_PLAIN, "%s%d %s", gap, count, states[state].name);
            gap = ", ";
        }
    }
    fputs(*gap == ':' ? " has no open pull request.\n" : "\n\n", term->out);
    cJSON_ArrayForEach (pull, json_get(release, "pulls")) {
        gint64 run_id = json_int(pull, "run", 0);
        int state = 0;
        while (strcmp(states[state].name, json_string(pull, "state")) != 0)
            state++;
        table_add(table, COLOR_CYAN, "#%" G_GINT64_FORMAT, json_int(pull, "pr", 0));
        table_add(table, states[state].color, "%s", states[state].name);
        table_take(table, COLOR_PLAIN, g_strdup(json_string(pull, "title")));
        table_take(table, COLOR_DIM, g_strdup(json_string(pull, "author")));
        table_take(table, COLOR_DIM, g_strndup(json_string(pull, "head"), 7));
        table_add(table, COLOR_PLAIN, "%.0" G_GINT64_FORMAT, run_id); /* nothing for 0 */
        table_take(table, COLOR_PLAIN, g_strdup(json_string(pull, "summary")));
    }
    table_print(table, term);
}
