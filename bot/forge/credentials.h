/* The token, for the forge's API and for git. Safe to call from any thread. */
#pragma once

#include "bot/config/config.h"

/* The token to fetch this repository with, which the caller frees; NULL where there is none. The
 * file is read each time. It never uses the network: an App's token is the one that the forge's
 * thread last renewed, while that is still good. */
char *credentials_git_token(const ForgeConfig *forge, const char *repo_name);
/* A URL on the forge's git host, the only one that may see that token; NULL for the local forge. */
char *credentials_git_url(const ForgeConfig *forge);
/* Takes $GITHUB_TOKEN out of the environment, so that no child inherits it, and keeps it here. Call
 * it before any thread starts. */
void credentials_init(void);

/* The rest is for bot/forge alone. */

/* The token of the file or the environment, which the caller frees; or NULL with error set. */
char *credentials_token(const ForgeConfig *forge, GError **error);
/* Whether that text, which may be NULL, can stand in a header. */
gboolean credentials_is_token(const char *text);
/* Says that an App is logging in: for some seconds, credentials_git_token waits for the outcome. */
void credentials_expect_app_tokens(void);
/* A NULL token says that the renewal failed, and keeps an earlier one. good_until_ms is on the
 * monotonic clock. */
void credentials_set_app_token(const char *repo_name, const char *token, gint64 good_until_ms);

/* "SCHEME://HOST:PORT/" in lower case: where a token may go. */
char *credentials_origin(const char *url);
