/* The client of Jenkins's remote API. Addresses in its answers name the root that Jenkins believes
 * it has, so only the numbers in them are used, and the token goes to the configured one alone. */
#include "runner/hosts/jenkins/api.h"

#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

struct Jenkins {
    const JenkinsSpec *spec;
    Http *http;
    char *root;     /* without a final "/" */
    char *job_path; /* "/job/FOLDER/job/NAME/" */
    char *authorization;
};

static char *job_path_of(const char *job)
{
    g_auto(GStrv) parts = g_strsplit(job, "/", -1);
    GString *path = g_string_new("/");

    for (char **part = parts; *part; part++) {
        g_string_append(path, "job/");
        g_string_append_uri_escaped(path, *part, NULL, FALSE);
        g_string_append_c(path, '/');
    }
    return g_string_free(path, FALSE);
}

Jenkins *jenkins_new(const JenkinsSpec *spec, GError **error)
{
    g_autoptr(Jenkins) jenkins = g_new0(Jenkins, 1);

    if (spec->user) {
        g_autofree char *token = files_read_secret(spec->token_file, error);
        if (!token)
            return NULL;
        g_autofree char *pair = g_strconcat(spec->user, ":", token, NULL);
        g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
        jenkins->authorization = g_strconcat("Authorization: Basic ", encoded, NULL);
    }
    jenkins->spec = spec;
    jenkins->http = http_new(NULL, spec->ca_file);
    jenkins->root = g_strndup(spec->url, strlen(spec->url) - g_str_has_suffix(spec->url, "/"));
    jenkins->job_path = job_path_of(spec->job);
    return g_steal_pointer(&jenkins);
}

void jenkins_free(Jenkins *jenkins)
{
    if (!jenkins)
        return;
    http_free(jenkins->http);
    g_free(jenkins->root);
    g_free(jenkins->job_path);
    g_free(jenkins->authorization);
    g_free(jenkins);
}

char *jenkins_build_url(const Jenkins *jenkins, gint64 build)
{
    return g_strdup_printf("%s%s%" G_GINT64_FORMAT "/", jenkins->root, jenkins->job_path, build);
}

static void explain_status(const Jenkins *jenkins, int status, GError **error)
{
    const JenkinsSpec *spec = jenkins->spec;

    if (status >= 500 || status == 408 || status == 429)
        error_service(error, "Jenkins at %s answered with status %d", jenkins->root, status);
    else if ((status == 401 || status == 403) && spec->user)
        error_input(error,
                    "Jenkins at %s refused %s (status %d): %s must hold an API token, not a "
                    "password, of a user who may read, build and cancel %s",
                    jenkins->root, spec->user, status, spec->token_file, spec->job);
    else if (status == 401 || status == 403)
        error_input(error, "Jenkins at %s wants a login (status %d): set user and token_file",
                    jenkins->root, status);
    else
        error_input(error, "Jenkins at %s refused a request about %s with status %d", jenkins->root,
                    spec->job, status);
}

HttpReply *jenkins_call(Jenkins *jenkins, const char *path, const HttpRequest *request,
                        GError **error)
{
    g_autofree char *url =
        g_strconcat(jenkins->root, *path == '/' ? "" : jenkins->job_path, path, NULL);
    const char *headers[] = {"Content-Type: application/x-www-form-urlencoded",
                             jenkins->authorization, NULL};
    HttpRequest whole = *request;

    whole.url = url;
    whole.headers = request->body ? headers : headers + 1;
    g_autoptr(HttpReply) reply = http_send(jenkins->http, &whole, error);
    if (!reply) {
        g_prefix_error(error, "Jenkins at %s: ", jenkins->root);
        return NULL;
    }
    if (reply->status >= 400 && reply->status != 404) {
        explain_status(jenkins, reply->status, error);
        return NULL;
    }
    return g_steal_pointer(&reply);
}

/* Takes a reply itself, to tell one that is too long, which stays so, from one that was cut. */
static gboolean take_json(const char *bytes, gsize len, gpointer data)
{
    GString *body = data;

    g_string_append_len(body, bytes, (gssize)len);
    return body->len <= HTTP_MAX_REPLY_BYTES;
}

gboolean jenkins_get(Jenkins *jenkins, const char *path, const char *tree, cJSON **json,
                     GError **error)
{
    g_autofree char *fields = g_uri_escape_string(tree, ",", FALSE);
    g_autofree char *call = g_strconcat(path, "api/json?tree=", fields, NULL);
    g_autoptr(GString) body = g_string_new(NULL);
    HttpRequest get = {.method = "GET", .sink = take_json, .data = body};
    g_autoptr(HttpReply) reply = jenkins_call(jenkins, call, &get, error);

    *json = NULL;
    if (body->len > HTTP_MAX_REPLY_BYTES) {
        g_clear_error(error);
        return error_input(error, "the answer of Jenkins about %s/%s is over the limit of %zu MiB",
                           jenkins->spec->job, path, HTTP_MAX_REPLY_BYTES >> 20);
    }
    if (!reply || reply->status == 404)
        return reply != NULL;
    if (reply->status >= 300)
        return error_input(error, "Jenkins at %s redirects (status %d): give its final address",
                           jenkins->root, reply->status);
    g_autoptr(cJSON) document = json_parse(body->str, body->len, NULL);
    if (!cJSON_IsObject(document))
        return error_service(error, "the answer of Jenkins at %s is not a JSON object",
                             jenkins->root);
    *json = g_steal_pointer(&document);
    return TRUE;
}

static cJSON *get_job(Jenkins *jenkins, const char *tree, GError **error)
{
    cJSON *json = NULL;

    if (jenkins_get(jenkins, "", tree, &json, error) && !json)
        error_input(error, "Jenkins at %s has no job %s that this user may see", jenkins->root,
                    jenkins->spec->job);
    return json;
}

gboolean jenkins_describe(Jenkins *jenkins, JenkinsAbout *about, GError **error)
{
    g_autoptr(cJSON) job =
        get_job(jenkins, "buildable,nextBuildNumber,property[parameterDefinitions[name]]", error);
    const cJSON *property = NULL;
    const cJSON *definition = NULL;

    if (!job)
        return FALSE;
    if (!json_bool(job, "buildable"))
        return error_input(error, "the Jenkins job %s is disabled, or is a folder",
                           jenkins->spec->job);

    GPtrArray *names = g_ptr_array_new();
    cJSON_ArrayForEach (property, json_get(job, "property")) {
        cJSON_ArrayForEach (definition, json_get(property, "parameterDefinitions")) {
            if (json_string(definition, "name"))
                g_ptr_array_add(names, g_strdup(json_string(definition, "name")));
        }
    }
    g_ptr_array_add(names, NULL);
    about->declared = (GStrv)g_ptr_array_free(names, FALSE);
    about->next_build = json_int(job, "nextBuildNumber", 1);
    return TRUE;
}

void jenkins_about_clear(JenkinsAbout *about)
{
    g_clear_pointer(&about->declared, g_strfreev);
}

static char *form_of(char *const *declared, char *const *parameters)
{
    GString *form = g_string_new(NULL);

    for (char *const *name = declared; *name; name++) {
        const char *value = g_environ_getenv((GStrv)parameters, *name);
        if (!value)
            continue;
        if (form->len)
            g_string_append_c(form, '&');
        g_string_append_uri_escaped(form, *name, NULL, FALSE);
        g_string_append_c(form, '=');
        g_string_append_uri_escaped(form, value, NULL, FALSE);
    }
    return g_string_free(form, FALSE);
}

gint64 jenkins_submit(Jenkins *jenkins, const JenkinsAbout *about, char *const *parameters,
                      GError **error)
{
    static const char marker[] = "/queue/item/";
    g_autofree char *form = form_of(about->declared, parameters);
    const char *call = *about->declared ? "buildWithParameters?delay=0sec" : "build?delay=0sec";
    g_autoptr(HttpReply) reply =
        jenkins_call(jenkins, call, &(HttpRequest){.method = "POST", .body = form}, error);

    if (!reply)
        return 0;
    const char *location = http_header(reply, "location");
    const char *found = location ? strstr(location, marker) : NULL;
    gint64 item = found ? g_ascii_strtoll(found + strlen(marker), NULL, 10) : 0;
    if (item > 0)
        return item;
    error_service(error,
                  "Jenkins at %s answered the request for a build with status %d and no item",
                  jenkins->root, reply->status);
    return 0;
}

/* A job may trim its string parameters. */
static gboolean equal_but_for_space(const char *one, const char *other)
{
    g_autofree char *first = g_utf8_make_valid(one, -1);
    g_autofree char *second = g_utf8_make_valid(other, -1);

    return g_str_equal(g_strstrip(first), g_strstrip(second));
}

gboolean jenkins_has_parameters(const cJSON *request, char *const *parameters)
{
    const cJSON *action = NULL;
    const cJSON *parameter = NULL;
    gboolean some = FALSE;

    cJSON_ArrayForEach (action, json_get(request, "actions")) {
        cJSON_ArrayForEach (parameter, json_get(action, "parameters")) {
            const char *name = json_string(parameter, "name");
            const char *got = json_string(parameter, "value");
            const char *sent = name ? g_environ_getenv((GStrv)parameters, name) : NULL;
            /* Jenkins may put its default in the place of an empty value. */
            if (!got || !sent || !*sent)
                continue;
            if (!equal_but_for_space(got, sent))
                return FALSE;
            some = TRUE;
        }
    }
    return some;
}

static gboolean is_for_this_job(const Jenkins *jenkins, const cJSON *item)
{
    g_autofree char *theirs =
        g_uri_unescape_string(json_string(json_get(item, "task"), "url"), NULL);
    g_autofree char *ours = g_uri_unescape_string(jenkins->job_path, NULL);

    /* The job's path must be all of theirs: a job of the same name may be in a folder. */
    return theirs && g_strcmp0(strstr(theirs, "/job/"), ours) == 0;
}

gboolean jenkins_find(Jenkins *jenkins, char *const *parameters, gint64 first_build,
                      JenkinsPlace *place, GError **error)
{
    g_autoptr(cJSON) queue = NULL;
    const cJSON *each = NULL;

    *place = (JenkinsPlace){0};
    /* In this order, a request that starts between the two calls is still seen. */
    if (!jenkins_get(jenkins, "/queue/", "items[id,task[url]," JENKINS_PARAMETERS_TREE "]", &queue,
                     error))
        return FALSE;
    cJSON_ArrayForEach (each, json_get(queue, "items")) {
        if (is_for_this_job(jenkins, each) && jenkins_has_parameters(each, parameters)) {
            place->item = json_int(each, "id", 0);
            return TRUE;
        }
    }

    g_autoptr(cJSON) job =
        get_job(jenkins, "builds[number,queueId," JENKINS_PARAMETERS_TREE "]", error);
    cJSON_ArrayForEach (each, json_get(job, "builds")) {
        if (json_int(each, "number", 0) >= first_build && jenkins_has_parameters(each, parameters))
            *place = (JenkinsPlace){json_int(each, "queueId", 0), json_int(each, "number", 0)};
    }
    return job != NULL;
}

gboolean jenkins_trigger(const JenkinsSpec *spec, char *const *parameters, gboolean may_repeat,
                         GError **error)
{
    g_autoptr(Jenkins) jenkins = jenkins_new(spec, error);
    g_auto(JenkinsAbout) about = {0};
    JenkinsPlace place = {0};

    if (!jenkins || !jenkins_describe(jenkins, &about, error))
        return FALSE;
    /* Without the id, an older build with equal parameters would be taken for this one. */
    if (may_repeat && g_strv_contains((const char *const *)about.declared, "MPITALLY_ID") &&
        !jenkins_find(jenkins, parameters, 1, &place, error))
        return FALSE;
    return place.item || place.build || jenkins_submit(jenkins, &about, parameters, error);
}
