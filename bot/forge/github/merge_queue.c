/* Finds the entries of GitHub's merge queues by their branches, which are named
 * gh-readonly-queue/BASE/pr-NUMBER-COMMIT. That commit is the one that the entry is stacked on. */
#include "bot/forge/github/merge_queue.h"

#include "bot/forge/decode.h"
#include "bot/forge/rest.h"

#define PREFIX "gh-readonly-queue/"

static gboolean add_entries(const cJSON *refs, GPtrArray *into, GError **error)
{
    g_autoptr(GRegex) form = g_regex_new(
        "^refs/heads/(" PREFIX "(.+)/pr-([1-9][0-9]{0,14})-[0-9a-f]+)\\z", G_REGEX_RAW, 0, NULL);
    const cJSON *ref = NULL;

    if (!cJSON_IsArray(refs))
        return rest_nonsense(error, "a list of references");
    cJSON_ArrayForEach (ref, refs) {
        const char *name = json_string(ref, "ref");
        const char *head = decode_hash(json_get(ref, "object"), "sha");
        g_autoptr(GMatchInfo) match = NULL;

        if (!name || !head)
            return rest_nonsense(error, "a reference");
        if (!g_utf8_validate(name, -1, NULL) || !g_regex_match(form, name, 0, &match))
            continue;
        g_autofree char *number = g_match_info_fetch(match, 3);
        ForgeQueueEntry *entry = g_new(ForgeQueueEntry, 1);
        *entry = (ForgeQueueEntry){.branch = g_match_info_fetch(match, 1),
                                   .head = g_strdup(head),
                                   .number = g_ascii_strtoll(number, NULL, 10),
                                   .base_ref = g_match_info_fetch(match, 2)};
        g_ptr_array_add(into, entry);
    }
    return TRUE;
}

/* This list has no pages. */
gboolean github_queue_entries(Forge *forge, const char *repo, GPtrArray *into, GError **error)
{
    g_autofree char *url = rest_url(forge, repo, "/git/matching-refs/heads/" PREFIX);
    GError *failure = NULL;
    const cJSON *refs = rest_get_cached(forge, repo, url, &failure);

    if (!refs)
        return rest_allow_gone(failure, error);
    if (add_entries(refs, into, error))
        return TRUE;
    g_hash_table_remove(forge->rest->cached, url);
    return FALSE;
}
