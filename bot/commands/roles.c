/* Who holds a role. The forge is asked each time, so that a right that was taken away is gone at
 * once. */
#include "bot/commands/roles.h"

#include <string.h>

const char *role_name(Role role)
{
    return role == ROLE_TEST ? "test" : role == ROLE_MANAGE ? "manage" : "anyone";
}

char *const *role_members(const RepoConfig *repo, Role role)
{
    return role == ROLE_TEST ? repo->allow_test : repo->allow_manage;
}

gboolean command_is_offered(const Command *command, const RepoConfig *repo)
{
    if (command->thumb && !(command->thumb > 0 ? repo->thumbs_up_label : repo->thumbs_down_label))
        return FALSE;
    return command->role == ROLE_ANYONE || *role_members(repo, command->role);
}

static gboolean check_entry(const RepoContext *site, const char *entry, const char *login,
                            gboolean *holds, GError **error)
{
    const char *repo = site->repo->name;
    g_auto(GStrv) parts = g_strsplit_set(entry, ":/", 3);
    ForgePermission permission = FORGE_NO_ACCESS;

    if (g_str_has_prefix(entry, "user:")) {
        *holds = g_ascii_strcasecmp(parts[1], login) == 0;
        return TRUE;
    }
    if (g_str_has_prefix(entry, "org:") || g_str_has_prefix(entry, "team:"))
        return forge_is_member(site->forge, repo, parts[1], parts[2], login, holds, error);
    if (!forge_permission(site->forge, repo, login, &permission, error))
        return FALSE;
    *holds = permission >= (g_str_equal(entry, "write") ? FORGE_WRITE : FORGE_ADMIN);
    return TRUE;
}

gboolean role_check(const RepoContext *site, Role role, const char *login, gboolean *holds,
                    GError **error)
{
    g_autoptr(GError) first = NULL;

    *holds = FALSE;
    for (char *const *entry = role_members(site->repo, role); login && *entry; entry++) {
        gboolean member = FALSE;
        if (check_entry(site, *entry, login, &member, first ? NULL : &first) && member) {
            *holds = TRUE;
            return TRUE;
        }
    }
    if (!first)
        return TRUE;
    g_propagate_prefixed_error(error, g_steal_pointer(&first),
                               "cannot tell whether %s has the %s role: ", login, role_name(role));
    return FALSE;
}

gboolean role_allows_edits(const RepoConfig *repo, Role role)
{
    return role == ROLE_ANYONE ||
           g_strv_contains((const char *const *)role_members(repo, role), "write");
}
