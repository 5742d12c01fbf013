/* The calls that write, for every kind of forge: the limits on their text, dry runs, and the crash
 * point between a write and its record. */
#include "bot/forge/backend.h"

#include <stdio.h>
#include <string.h>

#include "mpitally/util/crash_point.h"
#include "mpitally/util/text.h"

#define MAX_DESCRIPTION_CHARS 140
#define MAX_CONTEXT_CHARS 255
#define NUMBER "%s#%" G_GINT64_FORMAT ": "

/* In a dry run, prints what would be written and returns TRUE. body may be NULL. */
G_GNUC_PRINTF(3, 4)
static gboolean print_if_dry(const Forge *forge, const char *body, const char *format, ...)
{
    va_list args;

    if (!forge->dry_run)
        return FALSE;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *heading = text_line(what, -1, 1000);
    g_autofree char *text = text_clean(body, -1);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    printf("dry run: %s\n", heading);
    for (char **line = lines; *line; line++)
        printf("    %s\n", *line);
    fflush(stdout);
    return TRUE;
}

static gboolean after_write(Forge *forge, gboolean done)
{
    crash_point();
    return forge_note_failure(forge, done);
}

/* Cutting here could open a fence, and let out what it quotes; so that is left to the writer. */
static gboolean fits_a_comment(const char *body, GError **error)
{
    return strlen(body) <= FORGE_MAX_COMMENT_BYTES ||
           forge_fail(error, FORGE_REFUSED, "a comment of %zu bytes is past the limit of %d",
                      strlen(body), FORGE_MAX_COMMENT_BYTES);
}

gint64 forge_create_comment(Forge *forge, const char *repo, gint64 number, const char *body,
                            GError **error)
{
    if (!fits_a_comment(body, error))
        return 0;
    if (print_if_dry(forge, body, NUMBER "would comment:", repo, number))
        return -1;
    gint64 id = forge->ops->create_comment(forge, repo, number, body, error);
    return after_write(forge, id != 0) ? id : 0;
}

gboolean forge_edit_comment(Forge *forge, const char *repo, gint64 number, gint64 id,
                            const char *body, GError **error)
{
    if (!fits_a_comment(body, error))
        return FALSE;
    return print_if_dry(forge, body, NUMBER "would edit its comment:", repo, number) ||
           after_write(forge, forge->ops->edit_comment(forge, repo, id, body, error));
}

gboolean forge_react(Forge *forge, const char *repo, ForgeCommentKind kind, gint64 id,
                     const char *content, GError **error)
{
    return kind == FORGE_REVIEW ||
           print_if_dry(forge, NULL, "%s: would react with %s to %s%" G_GINT64_FORMAT, repo,
                        content, kind == FORGE_DESCRIPTION ? "#" : "comment ", id) ||
           after_write(forge, forge->ops->react(forge, repo, kind, id, content, error));
}

gboolean forge_set_label(Forge *forge, const char *repo, gint64 number, const char *name,
                         gboolean present, GError **error)
{
    return print_if_dry(forge, NULL, NUMBER "would %s the label %s", repo, number,
                        present ? "add" : "remove", name) ||
           after_write(forge, forge->ops->set_label(forge, repo, number, name, present, error));
}

gboolean forge_set_milestone(Forge *forge, const char *repo, gint64 number, const char *title,
                             GError **error)
{
    return print_if_dry(forge, NULL, NUMBER "would %s%s", repo, number,
                        title ? "set the milestone " : "clear the milestone", title ? title : "") ||
           after_write(forge, forge->ops->set_milestone(forge, repo, number, title, error));
}

gboolean forge_set_assignee(Forge *forge, const char *repo, gint64 number, const char *login,
                            gboolean present, GError **error)
{
    return print_if_dry(forge, NULL, NUMBER "would %s %s", repo, number,
                        present ? "assign" : "unassign", login ? login : "everybody") ||
           after_write(forge, forge->ops->set_assignee(forge, repo, number, login, present, error));
}

gboolean forge_request_review(Forge *forge, const char *repo, gint64 number, const char *login,
                              GError **error)
{
    return print_if_dry(forge, NULL, NUMBER "would ask %s for a review", repo, number, login) ||
           after_write(forge, forge->ops->request_review(forge, repo, number, login, error));
}

/* Two long names must not be cut to one context, where the one's success would hide the other. */
static char *short_context(const char *context)
{
    char *plain = forge_short_text(context, MAX_CONTEXT_CHARS);

    if (g_str_equal(plain, context))
        return plain;
    g_free(plain);
    g_autofree char *start = forge_short_text(context, MAX_CONTEXT_CHARS - 13);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, context, -1);
    return g_strdup_printf("%s %.12s", start, digest);
}

/* A status within the forge's rules. It owns only those two texts. */
typedef CommitStatus FittedStatus;

static FittedStatus fit_status(const CommitStatus *status)
{
    FittedStatus fitted = *status;

    fitted.context = short_context(status->context);
    fitted.description = forge_short_text(status->description, MAX_DESCRIPTION_CHARS);
    return fitted;
}

static void fitted_clear(FittedStatus *fitted)
{
    g_free(fitted->context);
    g_free(fitted->description);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FittedStatus, fitted_clear)

gboolean forge_post_status(Forge *forge, const char *repo, const CommitStatus *status,
                           GError **error)
{
    g_auto(FittedStatus) fitted = fit_status(status);

    return print_if_dry(forge, NULL, "%s@%.7s: would set the status %s to %s: %s", repo, fitted.sha,
                        fitted.context, status_state_name(fitted.state), fitted.description) ||
           after_write(forge, forge->ops->post_status(forge, repo, &fitted, error));
}

gboolean forge_shows_status(Forge *forge, const char *repo, const CommitStatus *status,
                            gboolean *shown, GError **error)
{
    g_auto(FittedStatus) fitted = fit_status(status);

    *shown = FALSE;
    return forge->dry_run || !forge->ops->shows_status ||
           forge_note_failure(forge, forge->ops->shows_status(forge, repo, &fitted, shown, error));
}

gboolean forge_put_check(Forge *forge, const char *repo, const CommitStatus *status, CheckRun *run,
                         GError **error)
{
    guint count = status->annotations->len;

    if (!print_if_dry(forge, status->summary,
                      "%s@%.7s: would set the check run %s to %s, with %u annotations", repo,
                      status->sha, status->context, status_state_name(status->state), count))
        return after_write(forge, check_run_put(forge, repo, status, run, error));
    run->id = -1;
    run->annotations = count;
    return TRUE;
}
