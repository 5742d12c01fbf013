/* Who holds a role: a list of write, admin, user:NAME, org:NAME and team:ORG/SLUG. */
#pragma once

#include "bot/commands/commands.h"

/* Sets holds. A NULL login holds nothing. Fails where no entry says yes and one got no answer. */
gboolean role_check(const RepoContext *repo_context, Role role, const char *login, gboolean *holds,
                    GError **error);
/* Whether everybody who can edit another's comment holds the role anyway. */
gboolean role_allows_edits(const RepoConfig *repo, Role role);
