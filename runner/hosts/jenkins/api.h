/* The calls of Jenkins's remote API, for one of its jobs. An ERROR_INPUT is a refusal, which asking
 * again will not change; an ERROR_SERVICE may pass. */
#pragma once

#include "mpitally/jenkins.h"
#include "mpitally/util/http.h"

typedef struct Jenkins Jenkins;

/* Where a request has got to. Each number is 0 while unknown. */
typedef struct {
    gint64 item; /* in the queue */
    gint64 build;
} JenkinsPlace;

/* What a job's page says about it. */
typedef struct {
    GStrv declared; /* its parameters; Jenkins drops any other without a word */
    gint64 next_build;
} JenkinsAbout;

/* The spec is borrowed. NULL with error set where the token cannot be read. */
Jenkins *jenkins_new(const JenkinsSpec *spec, GError **error);
void jenkins_free(Jenkins *jenkins);

/* A path that starts with "/" is below the server, any other below the job. Returns a reply whose
 * status is below 400 or is 404, which the caller frees; else NULL with error set. */
HttpReply *jenkins_call(Jenkins *jenkins, const char *path, const HttpRequest *request,
                        GError **error);
/* The fields in tree of the object at path, which ends in "/" or is empty. Sets *json to a document
 * that the caller frees, or to NULL where Jenkins has no such object. */
gboolean jenkins_get(Jenkins *jenkins, const char *path, const char *tree, cJSON **json,
                     GError **error);
/* The address of a build, for people. The caller frees it. */
char *jenkins_build_url(const Jenkins *jenkins, gint64 build);

/* Fails where the job is absent or disabled. */
gboolean jenkins_describe(Jenkins *jenkins, JenkinsAbout *about, GError **error);
void jenkins_about_clear(JenkinsAbout *about);
/* Asks for a build with those of the NAME=VALUE parameters that the job declares. Returns the queue
 * item; or 0 with error set, and after an ERROR_SERVICE the request may still have arrived. */
gint64 jenkins_submit(Jenkins *jenkins, const JenkinsAbout *about, char *const *parameters,
                      GError **error);
/* Looks in the queue, then among the builds from first_build on, for a request with these
 * parameters. Leaves place zeroed where there is none. */
gboolean jenkins_find(Jenkins *jenkins, char *const *parameters, gint64 first_build,
                      JenkinsPlace *place, GError **error);

/* The part of a tree that jenkins_has_parameters reads. */
#define JENKINS_PARAMETERS_TREE "actions[parameters[name,value]]"
/* Whether a build or queue item got some of these parameters, and none with another value. */
gboolean jenkins_has_parameters(const cJSON *request, char *const *parameters);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Jenkins, jenkins_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JenkinsAbout, jenkins_about_clear)
