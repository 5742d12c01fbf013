/* From a path to a page, and from an error to a status. */
#include "bot/web/routes.h"

#include <string.h>

#include "mpitally/util/error.h"

typedef struct {
    const char *pattern; /* "#" is a number */
    gboolean (*make)(Page *page, GError **error);
    gboolean has_json; /* at the same path with ".json" */
} Route;

static const Route routes[] = {
    {"", home_page, FALSE},
    {"/index", home_page, TRUE},
    {"/runs/#", run_page, TRUE},
    {"/runs/#/grid.json", run_results_page, FALSE},
    {"/runs/#/junit.xml", run_junit_page, FALSE},
    {"/runs/#/log.txt", run_log_page, FALSE},
    {"/runs/#/jobs/#/log.txt", run_log_page, FALSE},
    {"/runs/#/jobs/#", job_page, TRUE},
    {"/runs/#/jobs/#/tests/#", job_test_page, TRUE},
    {"/runs/#/jobs/#/artifact", job_artifact_page, FALSE},
    {"/runs/#/logs/#/#", log_page, FALSE},
    {"/test", test_history_page, TRUE},
    {"/flaky", flaky_tests_page, TRUE},
    {"/healthz", health_page, FALSE},
    {"/metrics", metrics_page, FALSE},
};

static gboolean route_fits(const Route *route, const char *path, Page *page)
{
    gint64 *id = memset(page->ids, 0, sizeof page->ids);

    for (const char *at = route->pattern; *at; at++) {
        gsize digits = strspn(path, G_CSET_DIGITS);
        if (*at == '#' ? digits == 0 || digits > 18 : *at != *path)
            return FALSE;
        if (*at == '#')
            *id++ = g_ascii_strtoll(path, NULL, 10);
        path += *at == '#' ? digits : 1;
    }
    if (route->has_json && strcmp(path, ".json") == 0)
        return page->json = TRUE;
    return !*path || strcmp(path, "/") == 0;
}

static const Route *find_route(const char *path, Page *page)
{
    for (guint i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (route_fits(&routes[i], path, page))
            return &routes[i];
    }
    return NULL;
}

static const char *prefix_of(const Config *config)
{
    const char *url = config->web.public_url;
    return url ? strchrnul(strstr(url, "://") + 3, '/') : "";
}

const char *routes_strip_prefix(const Config *config, const char *url)
{
    const char *prefix = prefix_of(config);
    gsize length = strlen(prefix);
    Page scratch = {0};

    /* The prefix may be a path of ours, such as /test. */
    if (!g_str_has_prefix(url, prefix) || (url[length] && url[length] != '/') ||
        (strcmp(url + length, "/") != 0 && find_route(url, &scratch)))
        return url;
    return url + length;
}

static char *root_of(const char *path)
{
    GString *root = g_string_new(NULL);

    for (const char *at = strchr(path + 1, '/'); at; at = strchr(at + 1, '/'))
        g_string_append(root, "../");
    return g_string_free(root->len ? root : g_string_append(root, "./"), FALSE);
}

static void show_error(Page *page, guint status, const char *message, gboolean as_html)
{
    page_say(page, status, message);
    page->live = FALSE;
    page->json_link = NULL;
    if (page->json) {
        cJSON *json = cJSON_CreateObject();
        json_add_string(json, "error", message);
        page_set_json(page, json);
    } else if (as_html) {
        page->type = PAGE_HTML;
        page->title = status == 404 ? "Not found" : status == 400 ? "Bad request" : "Error";
        g_string_truncate(page->body, 0);
        page_add(page, "<section><h1>%s</h1><p>%s</p></section>", page->title, message);
    }
}

void routes_answer(Page *page, const char *path)
{
    g_autoptr(GError) error = NULL;

    if (!*path) {
        /* Without the slash, relative links would leave the prefix. */
        page_say(page, 302, "the address ends in a slash");
        page->header = "Location";
        page->header_value = page_format(page, "%s/", prefix_of(page->config));
        return;
    }
    const Route *route = find_route(path, page);
    gboolean as_html = !route || route->has_json || !*route->pattern || page->for_browser;

    page->root = page_keep(page, root_of(path));
    if (!route)
        show_error(page, 404, "there is no such page", as_html);
    else if (!route->make(page, &error))
        show_error(page, g_error_matches(error, MPITALLY_ERROR, ERROR_INPUT) ? 404 : 500,
                   error->message, as_html);
    if (page->refusal)
        show_error(page, 400, page->refusal, as_html);
    if (strcmp(page->type, PAGE_HTML) == 0)
        layout_wrap(page);
}
