/* Pages of runs and of tests. They start at a key, not at an offset, so a late page is as quick as
 * the first. */
#include "bot/store/paging.h"

#include "bot/store/db.h"

static void append_ids(GArray *more, GArray *ids)
{
    g_array_append_vals(ids, more->data, more->len);
    g_array_unref(more);
}

GArray *paging_runs(Store *store, gint64 before_id, int limit)
{
    return db_ints(store, "SELECT id FROM runs WHERE id < ? ORDER BY id DESC LIMIT ?", "li",
                   before_id, limit);
}

void paging_try(Store *store, gint64 suite_run_id, gint64 after_id, guint statuses, int limit,
                GArray *ids)
{
    append_ids(db_ints(store,
                       "SELECT name_id FROM results WHERE suite_run_id = ? AND name_id > ?"
                       " AND (1 << status) & ? ORDER BY name_id LIMIT ?",
                       "llii", suite_run_id, after_id, (int)statuses, limit),
               ids);
}

void paging_try_range(Store *store, gint64 suite_run_id, gint64 *first_id, gint64 *last_id)
{
    gint64 first =
        db_int(store, "SELECT min(name_id) FROM results WHERE suite_run_id = ?", "l", suite_run_id);
    gint64 last =
        db_int(store, "SELECT max(name_id) FROM results WHERE suite_run_id = ?", "l", suite_run_id);

    if (first)
        *first_id = MIN(*first_id, first);
    *last_id = MAX(*last_id, last);
}

void paging_names(Store *store, const char *text, gint64 after_id, gint64 last_id, int limit,
                  GArray *ids)
{
    append_ids(db_ints(store,
                       "SELECT id FROM names WHERE id > ? AND id <= ? AND " DB_CONTAINS(
                           "label", "?") " ORDER BY id LIMIT ?",
                       "llsi", after_id, last_id, text, limit),
               ids);
}

GArray *paging_find_runs(Store *store, const char *text, int limit)
{
    return db_ints(
        store,
        "SELECT max(runs.id) FROM pulls CROSS JOIN runs INDEXED BY runs_by_pull"
        " ON runs.repo_id = pulls.repo_id AND pr = number"
        " WHERE CAST(number AS TEXT) = ltrim(?1, '#') OR url = ?1 OR " DB_CONTAINS(
            "author",
            "ltrim(?1, '@')") " OR " DB_CONTAINS("title",
                                                 "?1") " OR head_ref = ?1 COLLATE NOCASE"
                                                       " GROUP BY pulls.repo_id, number"
                                                       " UNION SELECT runs.id FROM repos CROSS "
                                                       "JOIN runs INDEXED BY runs_by_head"
                                                       " ON repo_id = repos.id AND head BETWEEN "
                                                       "lower(?1) AND lower(?1) || 'g' WHERE "
                                                       "length(?1) >= 7"
                                                       " ORDER BY 1 DESC LIMIT ?2",
        "si", text, limit);
}

char *paging_label(Store *store, gint64 name_id)
{
    return db_text(store, "SELECT label FROM names WHERE id = ?", "l", name_id);
}

int paging_status(Store *store, gint64 suite_run_id, gint64 name_id)
{
    return (int)db_int(store,
                       "SELECT status + 1 FROM results WHERE suite_run_id = ? AND name_id = ?",
                       "ll", suite_run_id, name_id) -
           1;
}
