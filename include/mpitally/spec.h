/* What to run and where, as the configuration describes it. Every field is owned, has its default
 * filled in, and is NULL or 0 only where its comment allows. Vectors are never NULL. */
#pragma once

#include "mpitally/parser.h"
#include "mpitally/recording.h"

typedef enum { HOST_LOCAL, HOST_SSH, HOST_SLURM, HOST_JENKINS, HOST_BATCH } HostKind;

/* What a kind of host can do. */
typedef struct {
    gboolean needs_tree; /* the tree is checked out for it; else it fetches the code itself */
    gboolean can_retry;  /* it takes suite runs after the build, so a test can be run again */
    /* It has no agent and ignores the job's steps: the build's result holds all the tests. */
    gboolean runs_whole_job;
    gboolean is_this_machine; /* it shares the daemon's files, and is never out of reach */
    gboolean has_queue;       /* a batch system starts its agent, and knows whether that lives */
    const char *remedy;       /* what to look at when it takes no job */
} HostCaps;

typedef struct {
    gboolean enabled; /* by default on local hosts only */
    GStrv read;
    GStrv write;
    GStrv devices;
    gboolean network;
} SandboxSpec;

/* The site's scripts for its batch system. All are NULL on other kinds of host. */
typedef struct {
    char *submit;
    char *query;
    char *cancel;
    char *dir; /* where they start; NULL: the home folder on the login node */
} BatchSpec;

/* A job on a Jenkins server. */
typedef struct {
    char *url;
    char *job;        /* "NAME" or "FOLDER/NAME" */
    char *user;       /* NULL: anonymous */
    char *token_file; /* NULL with it */
    char *ca_file;    /* or NULL */
} JenkinsSpec;

typedef struct {
    char *name;
    HostKind kind;
    int slots;
    int cores; /* for a suite's parallel; 0: all that the host has */
    GStrv labels;
    char *address; /* for ssh; NULL on a batch system means this machine */
    GStrv ssh_options;
    char *workdir;   /* NULL: the state folder here, ~/.cache/mpitally elsewhere */
    char *preflight; /* or NULL */
    char *agent;     /* a prebuilt agent on that host, or NULL */
    GStrv env;       /* NAME=VALUE for every script on this host */
    SandboxSpec sandbox;
    GStrv sbatch;
    BatchSpec batch;
    gint64 queue_timeout_ms; /* the longest wait in a batch system's or Jenkins's queue */
    gint64 lost_timeout_ms;  /* how long it may be out of reach in mid-job */
    gint64 min_free_bytes;
    gint64 memory_bytes;      /* for one job; 0: no limit */
    int processes;            /* likewise, threads included */
    gint64 keep_builds_bytes; /* 0: none is kept */
    JenkinsSpec jenkins;
} HostSpec;

typedef struct {
    char *name;
    char *run;            /* exactly one of run, programs and harness is set */
    GStrv programs;       /* globs */
    char *harness;        /* a name from harness_names() */
    char *dir;            /* where the harness runs; NULL: at the top of the tree */
    GStrv args;           /* for the harness */
    char *rerun;          /* runs $MPITALLY_TEST alone; or NULL */
    char *format;         /* "auto", a name from parser_formats(), or the custom format's name */
    CustomFormat *custom; /* or NULL */
    GArray *ranks;        /* of int; empty: not started under a launcher */
    char *fail_on;        /* regular expressions for each test's output; or NULL */
    char *pass_on;
    GStrv reports; /* globs of JUnit files that it writes */
    gint64 timeout_ms;
    gint64 program_timeout_ms; /* 0: only the suite's */
    gint64 test_timeout_ms;    /* of each test of a harness; 0: only the suite's */
    gint64 stall_ms;           /* 0: never */
    gboolean parallel;
    int shards; /* 1 or more */
} SuiteSpec;

typedef struct {
    char *name;
    char *clone;
    char *ref;
} SourceSpec;

/* One cell of a matrix. */
typedef struct {
    char *name;   /* "oshmpi/mpich/builtin" */
    GStrv matrix; /* key=value, in order */
    GStrv env;    /* NAME=VALUE */
    char *setup;  /* or NULL */
    char *build;  /* or NULL */
    gint64 build_timeout_ms;
    gint64 log_limit_bytes; /* of a step */
    gboolean builds_mpi;    /* said outright; a launcher or compiler inside the tree also tells */
    gboolean record;        /* suites run under the recorder */
    MpiErrors mpi_errors;
    GPtrArray *sources; /* of SourceSpec * */
    GStrv artifacts;
    GPtrArray *suites; /* of SuiteSpec *; may be empty, where the build or Jenkins is the test */
} JobSpec;

/* Empty but valid, with the defaults. The free functions accept NULL. */
HostSpec *host_spec_new(const char *name, HostKind kind);
void host_spec_free(HostSpec *host);
SuiteSpec *suite_spec_new(const char *name);
void suite_spec_free(SuiteSpec *suite);
void source_spec_free(SourceSpec *source);
void custom_format_free(CustomFormat *format);
void jenkins_spec_clear(JenkinsSpec *jenkins);
JobSpec *job_spec_new(const char *name);
void job_spec_free(JobSpec *job);

/* Whether a SuiteRequest can ask for single tests of it. */
gboolean suite_can_select(const SuiteSpec *suite);
/* Whether its tests can be listed, and so asked for by shard or left out. */
gboolean suite_can_shard(const SuiteSpec *suite);
/* Borrowed, or NULL. */
const SuiteSpec *job_spec_suite(const JobSpec *job, const char *name);
const char *host_kind_name(HostKind kind);
/* Borrowed. */
const HostCaps *host_caps(const HostSpec *host);

/* Every field, there and back; the caller frees the result. Equal specs give equal JSON. */
cJSON *host_spec_to_json(const HostSpec *host);
HostSpec *host_spec_from_json(const cJSON *json);
cJSON *job_spec_to_json(const JobSpec *job);
JobSpec *job_spec_from_json(const cJSON *json);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostSpec, host_spec_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobSpec, job_spec_free)
