/* The configuration: read once, checked in full, and then never changed. Paths are absolute.
 * Defaults are filled in; vectors and arrays are never NULL. */
#pragma once

#include "mpitally/spec.h"

#define CONFIG_MAX_JOBS 1024

typedef enum { FORGE_GITHUB, FORGE_GITEA, FORGE_LOCAL } ForgeKind;

typedef struct {
    ForgeKind kind; /* local when the section is absent */
    char *url;      /* of the API, without a last slash */
    char *token_file;
    gint64 app_id; /* 0 without an App */
    char *app_key_file;
    char *api_version;
    char *proxy;               /* or NULL */
    char *ca_file;             /* or NULL */
    char *webhook_secret_file; /* or NULL */
    gint64 poll_ms;
    gint64 write_gap_ms;
    int writes_per_hour;     /* on GitHub; 0: no limit */
    gint64 timeout_ms;       /* of one request */
    gint64 fetch_timeout_ms; /* of one checkout */
} ForgeConfig;

typedef struct {
    char *listen;     /* "ADDRESS:PORT", or NULL: off */
    char *public_url; /* without a last slash, or NULL */
} WebConfig;

/* A failure that the site expects. A rule from an xfail.conf is turned into these. */
typedef struct {
    char *job; /* patterns for text_glob; "*" by default */
    char *suite;
    char *test;    /* fits test_id() or the name alone; with regex, only names the rule */
    GRegex *regex; /* instead of test, searched for in the name of a test in folder; or NULL */
    char *folder;
    char *list;       /* the file in that folder, such as "testlist.dtp" */
    GHashTable *jobs; /* with regex, the names of the jobs that meet its conditions; else NULL */
    int ranks;        /* 0: any */
    char *reason;
} KnownFailure;

/* A key of the custom form. */
typedef struct {
    char *key;       /* as typed; "args" is the rest of the test: line */
    char *variable;  /* the environment variable; repeated values are joined by newlines */
    GRegex *pattern; /* must fit a whole value */
} CustomKey;

typedef struct {
    JobSpec *spec;
    GStrv branches;   /* patterns for the base branch; empty: all */
    GPtrArray *hosts; /* of const HostSpec *, borrowed: in order of preference, never empty */
    gboolean automatic;
    gboolean incremental;
    GPtrArray *custom; /* of CustomKey *; empty unless it takes the custom form */
} JobConfig;

typedef struct {
    char *branch;
    gint64 every_ms; /* 0: on each push */
    GStrv jobs;      /* as for repo_select_jobs; empty: the automatic ones */
} Watch;

typedef struct {
    char *name;  /* "OWNER/NAME" */
    char *clone; /* NULL: as the forge says */
    GStrv submodule_urls;
    GStrv allow_test;
    GStrv allow_manage;
    gboolean match_anywhere;
    char *thumbs_up_label; /* or NULL, as is thumbs_down_label */
    char *thumbs_down_label;
    gboolean test_drafts; /* whether drafts get automatic runs */
    gboolean merge_queue; /* whether the entries of its merge queues are tested */
    GHashTable *aliases;  /* name to GStrv of job names */
    int retries;
    int race_tries;
    gint64 race_budget_ms;
    gboolean compare_base;
    gint64 base_max_age_ms;
    double max_lost_percent;
    GStrv blocking;      /* verdict names */
    GPtrArray *known;    /* of KnownFailure *; the key is expected_failures */
    GPtrArray *watch;    /* of Watch * */
    GPtrArray *jobs;     /* of JobConfig *, in the file's order */
    JenkinsSpec *notify; /* the job to trigger when a run ends, or NULL */
    GStrv selectors;     /* every alias, job name and run of leading parts */

    GHashTable *known_index; /* private */
} RepoConfig;

typedef struct {
    gint64 logs_ms;    /* how long a finished run's folder is kept */
    gint64 mirrors_ms; /* and an unused mirror or cache */
} Retention;

typedef struct {
    char *path;
    char *site;
    char *state_dir;
    ForgeConfig forge;
    WebConfig web;
    Retention retention;
    gint64 host_retry_ms; /* how long an unfit host rests before it is probed */
    GPtrArray *formats;   /* of CustomFormat * */
    GPtrArray *hosts;     /* of HostSpec * */
    GPtrArray *repos;     /* of RepoConfig * */
    gint references;      /* private */
} Config;

/* With a NULL path: $MPITALLY_CONFIG, ./mpitally.yml, then the user's and the system's folders.
 * Reads no token, and needs no path in the file to exist but an xfail.conf. */
Config *config_load(const char *path, GError **error);
/* The same from memory, as though it were the file at path. */
Config *config_parse(const char *path, const char *bytes, gsize len, GError **error);
/* Threads may share a configuration. config_unref accepts NULL. */
Config *config_ref(Config *config);
void config_unref(Config *config);

/* These return what is borrowed, or NULL. A repository's name ignores case. */
const HostSpec *config_find_host(const Config *config, const char *name);
const RepoConfig *config_find_repo(const Config *config, const char *name);
const CustomFormat *config_find_format(const Config *config, const char *name);
const JobConfig *repo_find_job(const RepoConfig *repo, const char *name);
/* The repository that --repo names, or with NULL the only one; else an error with the choices. */
const RepoConfig *config_pick_repo(const Config *config, const char *name, GError **error);
/* Every file that holds a secret, and the configuration itself. The caller frees the vector. */
GStrv config_secret_paths(const Config *config);
/* What no sandbox may show: those, ssh keys, and every host's jobs and caches. Freed likewise. */
GStrv config_hidden_paths(const Config *config);

/* Whether a glob fits a job's name or its leading parts, ignoring case. */
gboolean job_name_fits(const char *selector, const char *name);
/* Whether the job is for pull requests into that branch. Any job is for a NULL branch. */
gboolean job_config_applies(const JobConfig *job, const char *branch);
/* The next two return arrays of borrowed const JobConfig *, which the caller frees. */
GPtrArray *repo_automatic_jobs(const RepoConfig *repo, const char *branch);
/* A job, an alias, leading parts or a glob, ignoring case; among the jobs for that branch. Jobs
 * that take the custom form are selected only by their whole name. Empty when nothing fits. */
GPtrArray *repo_select_jobs(const RepoConfig *repo, const char *branch, const char *selector);
/* Borrowed: the selector that was probably meant (parts in another order too), or NULL. */
const char *repo_nearest_job(const RepoConfig *repo, const char *selector);
/* A test of MPICH's as its testlist has it: "bcast 4 arg=-count=3 env=A=1 ". The caller frees it.
 */
char *xfail_testlist_line(const char *name);
/* Whether a rule is about this job, suite and rank count; and whether about this test. */
gboolean known_failure_applies(const KnownFailure *rule, const char *job, const char *suite,
                               int ranks);
gboolean known_failure_matches(const KnownFailure *rule, const Test *test);
/* The rules that match the test, in the file's order, found without trying each. The caller frees
 * the array of borrowed const KnownFailure *, and asks of each whether it applies. */
GPtrArray *repo_known_failures_of(const RepoConfig *repo, const Test *test);
/* Whether one of those applies. */
gboolean repo_expects_failure(const RepoConfig *repo, const char *job, const char *suite, int ranks,
                              const Test *test);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)
