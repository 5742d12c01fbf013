/* Clone addresses, and which of them a stranger's .gitmodules may name. Whatever two parsers could
 * read differently (escapes, a user in a web address, dots in a path) is refused. */
#include <stdlib.h>
#include <string.h>

#include "mpitally/util/text.h"
#include "runner/checkout/internal.h"

typedef struct {
    char *scheme;
    char *host;
    int port;
    gsize path_at; /* where the path starts */
} Origin;

static void origin_clear(Origin *origin)
{
    g_free(origin->scheme);
    g_free(origin->host);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Origin, origin_clear)

static gboolean origin_parse(const char *address, Origin *origin)
{
    g_autoptr(GRegex) syntax =
        g_regex_new("^(?|(https?|ssh|git)://(?:[^/"
                    "@?#\\\\]*@)?([\\w.-]+|\\[[0-9a-f:.]+\\])(?::(\\d{1,5}))?(?=/|$)"
                    "|()(?:[\\w.-]+@)?(\\w[\\w.-]*):(?!//|:)())",
                    G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!address || !g_regex_match(syntax, address, 0, &match))
        return FALSE;
    g_auto(GStrv) groups = g_match_info_fetch_all(match);
    origin->path_at = strlen(groups[0]);
    origin->scheme = g_ascii_strdown(*groups[1] ? groups[1] : "ssh", -1);
    origin->host = g_ascii_strdown(groups[2], -1);
    origin->port = groups[3] ? (int)g_ascii_strtoll(groups[3], NULL, 10) : 0;
    if (origin->port == 0 && *origin->scheme == 'h')
        origin->port = strcmp(origin->scheme, "https") == 0 ? 443 : 80;
    else if (origin->port == 0)
        origin->port = *origin->scheme == 's' ? 22 : 9418;
    return TRUE;
}

const char *url_folder(const char *address)
{
    if (g_str_has_prefix(address, "file:///"))
        return address + strlen("file://");
    return *address == '/' ? address : NULL;
}

gboolean url_same_origin(const char *a, const char *b)
{
    g_auto(Origin) first = {0};
    g_auto(Origin) second = {0};

    return origin_parse(a, &first) && origin_parse(b, &second) && first.port == second.port &&
           strcmp(first.scheme, second.scheme) == 0 && strcmp(first.host, second.host) == 0;
}

char *url_of_redirect(const char *from, const char *location)
{
    g_auto(Origin) before = {0};
    g_auto(Origin) after = {0};

    if (!origin_parse(from, &before))
        return NULL;
    /* A user and password in the address stay with its origin. */
    if (location[0] == '/' && location[1] != '/')
        return g_strdup_printf("%.*s%s", (int)before.path_at, from, location);
    if (!origin_parse(location, &after) || !g_str_equal(before.host, after.host))
        return NULL;
    if (url_same_origin(from, location))
        return g_strdup_printf("%.*s%s", (int)before.path_at, from, location + after.path_at);
    if (!g_str_equal(after.scheme, before.scheme) && !g_str_equal(after.scheme, "https"))
        return NULL;
    return g_strdup(location);
}

gboolean url_parse_ssh(const char *address, SshUrl *url)
{
    g_autoptr(GRegex) syntax =
        g_regex_new("^((?:git\\+)?ssh(?:\\+git)?://)?(?:(\\w[\\w.@+-]*)@)?"
                    "(?|(\\w[\\w.-]*)|\\[([0-9a-f:.]+)\\])"
                    "(?(1)(?::(\\d{1,5}))?(?=/)(?:/(?=~))?|:(?!//|:))([^-].*)$",
                    G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_regex_match(syntax, address, 0, &match))
        return FALSE;
    g_auto(GStrv) groups = g_match_info_fetch_all(match);
    url->user = *groups[2] ? g_strdup(groups[2]) : NULL;
    url->host = g_strdup(groups[3]);
    url->port = *groups[4] ? g_strdup(groups[4]) : NULL;
    url->path = *groups[1] ? g_uri_unescape_string(groups[5], NULL) : g_strdup(groups[5]);
    return url->path != NULL;
}

void ssh_url_clear(SshUrl *url)
{
    g_free(url->user);
    g_free(url->host);
    g_free(url->port);
    g_free(url->path);
}

char *url_public(const char *address)
{
    g_autoptr(GRegex) user =
        g_regex_new("^(https?://)[^/]*@", G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    return g_regex_replace(user, address, -1, 0, "\\1", 0, NULL);
}

/* As git does: each ".." takes one part off the parent's path. NULL where that is used up. */
static char *resolve_relative(const char *url, const char *parent)
{
    g_auto(Origin) origin = {0};
    const char *folder = url_folder(parent);

    if (!folder && !origin_parse(parent, &origin))
        return NULL;
    g_autoptr(GString) result = g_string_new(folder ? folder : parent);
    g_auto(GStrv) parts = g_strsplit(url, "/", -1);
    for (char **part = parts; *part; part++) {
        while (result->len > origin.path_at && result->str[result->len - 1] == '/')
            g_string_truncate(result, result->len - 1);
        if (strcmp(*part, "..") == 0) {
            if (result->len == origin.path_at)
                return NULL;
            const char *slash = strrchr(result->str + origin.path_at, '/');
            g_string_truncate(result, slash ? (gsize)(slash - result->str) : origin.path_at);
        } else if (**part && strcmp(*part, ".") != 0) {
            g_string_append_printf(result, g_str_has_suffix(result->str, ":") ? "%s" : "/%s",
                                   *part);
        }
    }
    return g_string_free(g_steal_pointer(&result), FALSE);
}

static gboolean is_plain(const char *address)
{
    g_auto(Origin) origin = {0};

    if (g_regex_match_simple("(^|[/:])\\.\\.?(/|$)|[\\x00-\\x1f\\x7f]", address, G_REGEX_RAW, 0))
        return FALSE;
    return url_folder(address) || (origin_parse(address, &origin) &&
                                   !g_regex_match_simple("[ ?#%\\\\']|^https?://[^/]*@", address,
                                                         G_REGEX_RAW | G_REGEX_CASELESS, 0));
}

static gboolean is_beside(const char *folder, const char *other)
{
    g_autofree char *own = realpath(folder, NULL);
    g_autofree char *real_other = realpath(other, NULL);
    g_autofree char *parent = g_path_get_dirname(own ? own : folder);
    g_autofree char *other_parent = g_path_get_dirname(real_other ? real_other : other);

    return strcmp(parent, other_parent) == 0;
}

static gboolean is_near(const char *address, const char *trusted)
{
    g_auto(Origin) wanted = {0};
    g_auto(Origin) known = {0};

    if (url_folder(address) || url_folder(trusted))
        return url_folder(address) && url_folder(trusted) &&
               is_beside(url_folder(address), url_folder(trusted));
    if (url_same_origin(address, trusted))
        return TRUE;
    /* People clone over ssh what names its submodules by https. */
    return origin_parse(address, &wanted) && origin_parse(trusted, &known) &&
           strcmp(wanted.host, known.host) == 0 && strcmp(wanted.scheme, "https") == 0 &&
           wanted.port == 443;
}

/* A star in a pattern's host must not reach into the path: https://evil.test/.lab.test/x */
static gboolean fits_pattern(const char *pattern, const char *address)
{
    const char *pattern_host = strstr(pattern, "://");
    const char *host = strstr(address, "://");

    if (!pattern_host || !host)
        return text_glob(pattern, address);
    const char *pattern_path = strchrnul(pattern_host + 3, '/');
    const char *path = strchrnul(host + 3, '/');
    g_autofree char *pattern_start = g_strndup(pattern, pattern_path - pattern);
    g_autofree char *start = g_strndup(address, path - address);
    return text_glob(pattern_start, start) && (!*pattern_path || text_glob(pattern_path, path));
}

char *url_of_submodule(const char *url, const char *parent, const char *top, GStrv patterns,
                       GError **error)
{
    gboolean relative = g_str_has_prefix(url, "./") || g_str_has_prefix(url, "../");
    g_autofree char *address = relative ? resolve_relative(url, parent) : g_strdup(url);

    if (!address || !is_plain(address)) {
        g_autofree char *shown = url_public(url);
        checkout_fail(error, FAULT_CODE, "\"%s\" is not a plain address or folder", shown);
        return NULL;
    }
    gboolean allowed = is_near(address, parent) || is_near(address, top);
    for (; !allowed && patterns && *patterns; patterns++)
        allowed = fits_pattern(*patterns, address);
    if (allowed)
        return g_steal_pointer(&address);
    checkout_fail(error, FAULT_CODE,
                  "%s is not %s; the site can allow it in the repository's submodule_urls", address,
                  url_folder(top) ? "a folder beside the clone" : "on the clone's own host");
    return NULL;
}
