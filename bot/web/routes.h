/* The addresses. Each page is one function and one row in routes.c. */
#pragma once

#include "bot/web/page.h"

/* Borrowed: url without the path of web.public_url, which a proxy may or may not have taken off. */
const char *routes_strip_prefix(const Config *config, const char *url);
/* Fills the page, with an error's text if need be. */
void routes_answer(Page *page, const char *path);

/* Makes a whole document of the page's body. */
void layout_wrap(Page *page);
/* Static: the page's Content-Security-Policy. */
const char *layout_policy(const Page *page);

/* Each is called outside a transaction. An ERROR_INPUT is a 404. */
gboolean home_page(Page *page, GError **error);
gboolean run_page(Page *page, GError **error);
gboolean run_junit_page(Page *page, GError **error);
/* Of the run, or of one job where the path has a second number. */
gboolean run_log_page(Page *page, GError **error);
gboolean run_results_page(Page *page, GError **error);
gboolean job_page(Page *page, GError **error);
gboolean job_test_page(Page *page, GError **error);
gboolean job_artifact_page(Page *page, GError **error);
gboolean log_page(Page *page, GError **error);
gboolean test_history_page(Page *page, GError **error);
gboolean flaky_tests_page(Page *page, GError **error);
gboolean health_page(Page *page, GError **error);
gboolean metrics_page(Page *page, GError **error);
