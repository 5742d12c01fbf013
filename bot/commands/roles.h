/* Who holds a role: a list of write, admin, user:NAME, org:NAME and team:ORG/SLUG. */
#pragma once

#include "bot/commands/commands.h"

const char *role_name(Role role);
/* Borrowed: the list in the configuration. Not for ROLE_ANYONE. */
char *const *role_members(const RepoConfig *repo, Role role);
/* Whether this site answers that command at all. */
gboolean command_is_offered(const Command *command, const RepoConfig *repo);
/* Sets holds. A NULL login holds nothing. Fails where no entry says yes and one got no answer. */
gboolean role_check(const RepoContext *site, Role role, const char *login, gboolean *holds,
                    GError **error);
/* Whether everybody who can edit another's comment holds the role anyway. */
gboolean role_allows_edits(const RepoConfig *repo, Role role);
