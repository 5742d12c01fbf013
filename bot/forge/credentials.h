/* The token, for the forge's API and for git. Safe to call from any thread. */
#pragma once

#include "bot/config/config.h"

/* The token to fetch this repository with, which the caller frees; NULL where there is none. The
 * file is read each time. It never uses the network: an App's token is the one that the forge's
 * thread last renewed. */
char *credentials_git_token(const ForgeConfig *forge, const char *repo_name);
/* A URL on the forge's git host, the only one that may see that token; NULL for the local forge. */
char *credentials_git_url(const ForgeConfig *forge);
/* Takes $GITHUB_TOKEN out of the environment, so that no child inherits it, and keeps it here. Call
 * it before any thread starts. */
void credentials_init(void);
