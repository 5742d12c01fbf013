/* Reads and changes builds. */
#include "bot/store/builds.h"

#include "bot/store/db.h"
#include "bot/store/jobs.h"
#include "bot/store/runs.h"
#include "bot/store/suite_runs.h"

#define COLUMNS                                                                                    \
    "SELECT builds.id, job_id, run_id, subject, side, commit_id, fingerprint, host, wanted_host,"  \
    " plan, builds.state, outcome, builds.message, builds.ended_ms, coalesce((SELECT step"         \
    "  FROM suite_runs WHERE suite_runs.build_id = builds.id AND state = 'running'), -1),"         \
    " build_key, base_key, origin, environment, is_early, is_for_timing"
#define COLUMN_COUNT 21
#define TABLES                                                                                     \
    " FROM builds CROSS JOIN jobs ON jobs.id = job_id CROSS JOIN runs ON runs.id = run_id"
#define LAST_HOST_WITH(key)                                                                        \
    "(SELECT kept.host FROM builds AS kept WHERE kept.build_key = builds." key                     \
    " AND kept.origin IS NOT NULL ORDER BY kept.id DESC LIMIT 1)"
#define IS_OPEN "builds.state != 'released'"

static gpointer read_build(Rows *rows)
{
    Build *build = g_new(Build, 1);

    *build = (Build){.id = rows_int(rows, 0),
                     .job_id = rows_int(rows, 1),
                     .run_id = rows_int(rows, 2),
                     .subject = subject_parse(rows_text(rows, 3)),
                     .side = side_parse(rows_text(rows, 4)),
                     .commit = rows_dup(rows, 5),
                     .fingerprint = rows_dup(rows, 6),
                     .host = rows_dup(rows, 7),
                     .wanted_host = rows_dup(rows, 8),
                     .plan = plan_parse(rows_text(rows, 9)),
                     .state = build_state_parse(rows_text(rows, 10)),
                     .outcome = build_outcome_parse(rows_text(rows, 11)),
                     .message = rows_dup(rows, 12),
                     .ended_ms = rows_int(rows, 13),
                     .step = rows_int(rows, 14),
                     .build_key = rows_dup(rows, 15),
                     .base_key = rows_dup(rows, 16),
                     .is_built = rows_text(rows, 17) != NULL,
                     .origin = build_origin_parse(rows_text(rows, 17)),
                     .environment = rows_dup(rows, 18),
                     .is_early = rows_int(rows, 19),
                     .is_for_timing = rows_int(rows, 20)};
    return build;
}

static GPtrArray *read_builds(Rows *rows)
{
    return rows_all(rows, read_build, (GDestroyNotify)build_free);
}

Build *builds_load(Store *store, gint64 id)
{
    return rows_first(db_query(store, COLUMNS TABLES " WHERE builds.id = ?", "l", id), read_build);
}

Build *builds_of_suite_run(Store *store, gint64 suite_run_id, int *step)
{
    g_autoptr(Rows) rows =
        db_query(store, "SELECT build_id, step FROM suite_runs WHERE id = ?", "l", suite_run_id);

    if (!rows_next(rows))
        return NULL;
    *step = rows_int(rows, 1);
    return builds_load(store, rows_int(rows, 0));
}

/* One that was given up while it was queued never was. */
GPtrArray *builds_of_job(Store *store, gint64 job_id)
{
    return read_builds(db_query(store,
                                COLUMNS TABLES
                                " WHERE job_id = ?"
                                " AND (host IS NOT NULL OR outcome IS NULL) ORDER BY builds.id",
                                "l", job_id));
}

GPtrArray *builds_holding_slots(Store *store)
{
    return read_builds(
        db_query(store, COLUMNS TABLES " WHERE " IS_OPEN " AND host > '' ORDER BY +builds.id", ""));
}

GPtrArray *builds_baselines(Store *store, const char *commit, const char *fingerprint)
{
    return read_builds(
        db_query(store,
                 COLUMNS TABLES
                 " WHERE baseline AND commit_id = ? AND fingerprint = ?"
                 " AND (host IS NOT NULL OR outcome IS NULL) ORDER BY builds.id DESC LIMIT 100",
                 "ss", commit, fingerprint));
}

GPtrArray *builds_ended_of_waiting_jobs(Store *store)
{
    return read_builds(db_query(store,
                                COLUMNS TABLES " WHERE outcome IS NOT NULL AND job_id IN"
                                               " (SELECT job_id FROM builds WHERE " IS_OPEN
                                               " AND host IS NULL)",
                                ""));
}

static gpointer read_open_build(Rows *rows)
{
    OpenBuild *open = g_new(OpenBuild, 1);

    *open = (OpenBuild){read_build(rows),
                        rows_int(rows, COLUMN_COUNT),
                        rows_int(rows, COLUMN_COUNT + 1),
                        rows_dup(rows, COLUMN_COUNT + 2),
                        rows_dup(rows, COLUMN_COUNT + 3),
                        rows_dup(rows, COLUMN_COUNT + 4)};
    return open;
}

static void open_build_free(gpointer data)
{
    OpenBuild *open = data;

    build_free(open->build);
    g_free(open->repo);
    g_free(open->job);
    g_free(open->kept_on);
    g_free(open);
}

GPtrArray *builds_open(Store *store)
{
    Rows *rows = db_query(
        store,
        COLUMNS ", repo_id, pr, repos.name, jobs.name,"
                " coalesce(" LAST_HOST_WITH("build_key") ", " LAST_HOST_WITH(
                    "base_key") ")" TABLES " CROSS JOIN repos ON repos.id = repo_id WHERE " IS_OPEN
                                " AND (host IS NOT NULL OR cancel IS NULL) ORDER BY " DB_RUN_TURN
                                ", jobs.id, +builds.id",
        "");
    return rows_all(rows, read_open_build, open_build_free);
}

gboolean builds_tried_since(Store *store, const char *commit, const char *key, gint64 since_ms)
{
    return db_int(store,
                  "SELECT 1 FROM builds WHERE baseline AND commit_id = ? AND build_key = ? AND"
                  " (outcome IS NULL OR (origin = 'fresh' OR outcome = 'build_failed')"
                  "  AND ended_ms > ?)",
                  "ssl", commit, key, since_ms) != 0;
}

gboolean builds_any_queued(Store *store)
{
    return db_int(store, "SELECT 1 FROM builds WHERE " IS_OPEN " AND host IS NULL", "") != 0;
}

/* Jobs that have this commit as their base can now wait for the build, or use its results. */
static void touch_jobs_on_this_base(Store *store, gint64 id)
{
    db_run(
        store,
        "UPDATE jobs SET revision = revision + 1 WHERE id IN (SELECT other.id FROM builds"
        " CROSS JOIN jobs AS own ON own.id = job_id CROSS JOIN jobs AS other INDEXED BY jobs_open"
        " CROSS JOIN runs ON runs.id = other.run_id WHERE builds.id = ? AND baseline"
        " AND other.ended_ms IS NULL AND other.state = 'running' AND other.name = own.name"
        " AND other.id != own.id AND base = commit_id)",
        "l", id);
}

gint64 builds_add(Store *store, const Build *wanted, gboolean baseline)
{
    g_autofree char *plan = plan_print(wanted->plan);
    gint64 id =
        db_insert(store,
                  "INSERT INTO builds (job_id, side, commit_id, fingerprint, baseline,"
                  " wanted_host, plan, build_key, base_key, is_early, is_for_timing, state)"
                  " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'queued')",
                  "lsssissssii", wanted->job_id, side_name(wanted->side), wanted->commit,
                  wanted->fingerprint, baseline, wanted->wanted_host, plan, wanted->build_key,
                  wanted->base_key, wanted->is_early, wanted->is_for_timing);

    touch_jobs_on_this_base(store, id);
    return id;
}

void builds_set_host(Store *store, gint64 id, const char *host, const char *fingerprint,
                     const char *environment, gint64 now_ms)
{
    db_run(
        store,
        "UPDATE builds SET host = ?, fingerprint = ?, environment = ?, started_ms = ? WHERE id = ?",
        "sssll", host, fingerprint, environment, now_ms, id);
}

void builds_set_origin(Store *store, gint64 id, BuildOrigin origin)
{
    db_run(store, "UPDATE builds SET origin = ? WHERE id = ?", "sl", build_origin_name(origin), id);
}

void builds_set_state(Store *store, gint64 id, BuildState state, BuildOutcome outcome,
                      const char *message, gint64 now_ms)
{
    g_autoptr(Build) build = builds_load(store, id);

    if (!build)
        return;
    if (!build_state_may_become(build->state, state))
        db_refuse_step(store, "build", id, build_state_name(build->state), build_state_name(state));
    db_run(store,
           "UPDATE builds SET state = ?, outcome = coalesce(outcome, ?),"
           " message = coalesce(?, message), ended_ms = coalesce(ended_ms, ?) WHERE id = ?",
           "sssnl", build_state_name(state), build_outcome_name(outcome), message,
           outcome == ENDED_NOT ? 0 : now_ms, id);
    if (build->state == BUILD_RELEASING || state == BUILD_BUILDING)
        return;
    jobs_touch(store, build->job_id);
    runs_touch(store, build->run_id);
    if (outcome != ENDED_NOT)
        touch_jobs_on_this_base(store, id);
}

void builds_release(Store *store, gint64 id, BuildOutcome outcome, const char *message,
                    gint64 now_ms)
{
    g_autoptr(Build) build = builds_load(store, id);

    if (!build || build->outcome != ENDED_NOT)
        return;
    if (build->step >= 0)
        suite_runs_set_state(store, suite_runs_under_way(store, id), SUITE_RUN_LOST);
    builds_set_state(store, id, build->host ? BUILD_RELEASING : BUILD_RELEASED, outcome, message,
                     now_ms);
}
