/* Copies a document into structures, as tables of keys say. Every function that returns FALSE or
 * NULL has set the walker's error, which starts with "FILE:LINE:COLUMN: ". */
#pragma once

#include "bot/config/config.h"
#include "bot/config/yaml.h"

/* What git allows in no branch's name, besides our own wildcards. */
#define NOT_IN_A_BRANCH "[:~^\\ \t\r\n"

typedef struct {
    Config *config;
    const Node *root;
    char *dir;        /* where relative paths start */
    RepoConfig *repo; /* the one being read */
    gsize spent;      /* see schema_charge */
    GError **error;
} SchemaWalker;

typedef struct Key Key;

/* field is the structure that the table describes, plus the key's offset. */
typedef gboolean Bind(SchemaWalker *walker, const Key *key, const Node *value, void *field);

/* A table ends in {NULL}. Keys are bound in its order, so a row may rely on those above it. */
struct Key {
    const char *name;
    Bind *bind; /* NULL: the table's user reads it */
    gsize offset;
    gint64 min; /* of a number, duration or size */
    gint64 max; /* of a number */
    gboolean required;
    gboolean or_bool; /* a section that may be a boolean instead */
    const char *const *choices;
    const Key *keys; /* of the mappings below it */
    gboolean named;  /* those come under names that the site chooses */
    guint kinds;     /* a bit for each kind of host or forge that has it; 0: all */
};

gboolean schema_fail(SchemaWalker *walker, const Node *at, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* "unknown WHAT "text"", with the nearest choice or else the choices. */
gboolean schema_unknown(SchemaWalker *walker, const Node *at, const char *what,
                        const char *const *choices);
/* Counts copies of a node against the limit on what aliases and matrices may expand to. */
gboolean schema_charge(SchemaWalker *walker, const Node *node, gsize copies);
/* A key with nothing under it counts as an empty mapping. */
gboolean schema_expect_map(SchemaWalker *walker, const Node *node, const char *what);
/* Borrowed: a scalar that is not empty. */
const char *schema_text(SchemaWalker *walker, const Node *node, const char *what);
/* The index of the choice, ignoring case, or -1. */
int schema_choice(SchemaWalker *walker, const Node *node, const char *what,
                  const char *const *choices);
/* Whether it is a name that is safe in a path and a command; and new among seen, which may be
 * NULL, ignoring case. schema_names_new makes such a set. */
gboolean schema_name(SchemaWalker *walker, const Node *name, const char *what, GHashTable *seen);
gboolean schema_unique(SchemaWalker *walker, const Node *at, const char *what, const char *name,
                       GHashTable *seen);
GHashTable *schema_names_new(void);
/* The absolute form of a path on this machine, which the caller frees. */
char *schema_path(const SchemaWalker *walker, const char *path);
GRegex *schema_regex(SchemaWalker *walker, const Node *at, const char *pattern);
/* Reads a file of at most YAML_TREE_MAX_BYTES. Its error has no position. */
GString *schema_read_file(const char *path, GError **error);

/* Binds a mapping, refusing keys that are not in the table. */
gboolean schema_map(SchemaWalker *walker, const Node *map, const char *what, const Key *keys,
                    void *base);
/* Reads "kind", and refuses the keys that belong to other kinds. Returns its index, or -1. */
int schema_kind(SchemaWalker *walker, const Node *map, const char *what, const Key *keys,
                const char *const *kinds, int fallback);

/* Values. Each replaces the default in the field. */
Bind bind_section;  /* the mapping of key->keys */
Bind bind_text;     /* char * */
Bind bind_path;     /* char *: absolute */
Bind bind_url;      /* char *: http or https, without a last slash */
Bind bind_clone;    /* char *: a URL or an absolute path */
Bind bind_bool;     /* gboolean */
Bind bind_int;      /* int */
Bind bind_int64;    /* gint64 */
Bind bind_percent;  /* double */
Bind bind_duration; /* gint64: milliseconds */
Bind bind_size;     /* gint64: bytes */
Bind bind_list;     /* GStrv; of key->choices, where there are any */
Bind bind_words;    /* GStrv: arguments; a single value is split as a shell would */
Bind bind_globs;    /* GStrv: patterns that stay inside the tree */
Bind bind_env;      /* GStrv: NAME=VALUE */

/* Sections, each in the file of its name. */
Bind bind_hosts, bind_repos, bind_jobs, bind_suites, bind_formats, bind_known;
extern const Key config_keys[], host_keys[], repo_keys[], job_keys[], suite_keys[], format_keys[],
    known_keys[];

gboolean schema_check_jenkins(SchemaWalker *walker, const Node *map, const JenkinsSpec *jenkins);
/* The cells of a job's matrix that are not excluded: an array of GStrv of key=value. */
GPtrArray *matrix_expand(SchemaWalker *walker, const Node *job);
gboolean matrix_is_name_part(const char *text);
/* Adds the rules of MPICH's file to the repository, each with the job, suite and ranks of scope. */
gboolean xfail_read(SchemaWalker *walker, const Node *at, const char *path,
                    const KnownFailure *scope);
/* Borrowed from path: what follows MPICH's test/mpi. */
const char *xfail_folder(const char *path);

GHashTable *known_failure_index_new(void);
/* Takes the rule. */
void repo_add_known_failure(RepoConfig *repo, KnownFailure *rule);

void known_failure_free(KnownFailure *rule);
void job_config_free(JobConfig *job);
void repo_config_free(RepoConfig *repo);
/* Fills repo->selectors, once the jobs and aliases are there. */
void repo_list_selectors(RepoConfig *repo);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(KnownFailure, known_failure_free)
