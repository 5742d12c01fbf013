/* A state folder that tests of the report fill as the scheduler would. The site is "lab"; its jobs
 * are app/mpich and app/openmpi, which are automatic, and extra and legacy (for main alone), which
 * are not. Pull request 1 is open at SCENE_HEAD, into main. */
#pragma once

#include "bot/store/db.h"
#include "bot/sync/desired.h"
#include "mpitally/result.h"

#define SCENE_HEAD "4a1b2c3d4a1b2c3d4a1b2c3d4a1b2c3d4a1b2c3d"
#define SCENE_OLD_HEAD "0ddc0de00ddc0de00ddc0de00ddc0de00ddc0de0"
#define SCENE_BASE "9f8e7d6c9f8e7d6c9f8e7d6c9f8e7d6c9f8e7d6c"

typedef struct {
    char *dir;
    Config *config;
    Store *store;
    gint64 repo_id;
    gint64 clock_ms;
    DesiredState *desired; /* the latest that scene_answer gave */
} Scene;

/* What is left out is as for a whole job of pull request 1, at its head, on the host "here". */
typedef struct {
    const char *name;
    const char *state;
    gint64 pr;
    const char *head;
    const char *branch;
    const char *kind;
    const char *variant;
    const char *message;
    gboolean narrow;
} SceneJob;

/* A failure that failed 3 of 3 and blocks if it is new or unknown, unless it says otherwise. */
typedef struct {
    const char *group;
    const char *name;
    const char *verdict;
    const char *note;
    const char *signature;
    int failures;
    float seconds;
    int rank; /* the one that failed, plus 1 */
    Evidence evidence;
} SceneFailure;

void scene_set_up(Scene *scene, gconstpointer unused);
void scene_tear_down(Scene *scene, gconstpointer unused);
void scene_add_test(const char *path, void (*test)(Scene *, gconstpointer));

void scene_pull(Scene *scene, gint64 pr, const char *head, const char *base_ref, gboolean open);
/* Adds a run of one job, and returns the id of both, and of its attempt. */
gint64 scene_job(Scene *scene, SceneJob job);
/* Adds a first try with those failures and their findings, and passes named in a string with
 * spaces. Returns its id. */
gint64 scene_suite(Scene *scene, gint64 job, const char *suite, int ranks, const char *passes,
                   const SceneFailure *failures, guint count);
void scene_remark(Scene *scene, gint64 job, const char *kind, const char *name, const char *note);

/* Borrowed until the next call. */
const DesiredState *scene_answer(Scene *scene, gint64 pr);
/* Of a new answer for pull request 1: the status with that context, or NULL; and its state, or
 * "none". */
const CommitStatus *scene_status(Scene *scene, const char *context);
const char *scene_state(Scene *scene, const char *context);

#define TEST(name) static void name(Scene *scene, G_GNUC_UNUSED gconstpointer unused)
#define JOB(...) scene_job(scene, (SceneJob){__VA_ARGS__})
#define HAS(text, part) g_assert_nonnull(strstr(text, part))
#define LACKS(text, part) g_assert_null(strstr(text, part))
