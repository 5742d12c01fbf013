/* Commands that wait to be handled, and the record of those that were. Times that end in _at are on
 * the forge's clock, in milliseconds. */
#pragma once

#include "bot/store/store.h"

/* The numbers are stored. The first four are those of ForgeCommentKind. */
typedef enum {
    INBOX_CONVERSATION,
    INBOX_INLINE,
    INBOX_REVIEW,
    INBOX_DESCRIPTION,
    INBOX_HEAD,    /* a head that may deserve an automatic run; body is the cause */
    INBOX_REVIEWS, /* a pull request whose reviews are to be read */
} InboxSource;

typedef struct {
    gint64 id;
    gint64 repo_id;
    gint64 number;
    InboxSource source;
    gint64 source_id;
    char *author; /* NULL for a deleted account */
    gboolean by_bot;
    char *body;
    char *head;        /* the commit that it is about, where that is known; else NULL */
    gint64 created_at; /* 0 for what is no text, which therefore comes first */
    gboolean edited;
    gint64 round;     /* of the poll that brought it */
    gint64 polled_at; /* when the poll before that one was */
    gboolean dry;     /* not stored: whether it is a dry run that handles it */
} InboxItem;

typedef enum { COMMENT_NEW, COMMENT_KNOWN, COMMENT_EDITED } CommentNews;

/* Notes that a comment was read, and says whether it is news. A NULL body marks it as one that is
 * never to be acted on. */
CommentNews inbox_note_comment(Store *store, gint64 repo_id, InboxSource source, gint64 source_id,
                               const char *body, gint64 updated_at);
/* Borrows the item, which replaces one from the same source that still waits. */
void inbox_add(Store *store, const InboxItem *item);
/* Drops what still waits from that item's source. */
void inbox_withdraw(Store *store, const InboxItem *item);
/* The ids (gint64) of what waits, in the order in which it was written, but for what must wait for
 * the same person's earlier words on that pull request. The caller frees the array. */
GArray *inbox_waiting(Store *store, gint64 repo_id);
/* The caller frees it; NULL where it no longer waits. */
InboxItem *inbox_load(Store *store, gint64 id);
void inbox_set_error(Store *store, gint64 id, const char *error, gint64 now_ms);
void inbox_finish(Store *store, gint64 id);

typedef enum { OUTCOME_PENDING, OUTCOME_DONE, OUTCOME_REFUSED, OUTCOME_IGNORED } CommandOutcome;

/* Puts a command on record, and returns its id. */
gint64 inbox_record(Store *store, const InboxItem *item, const char *text, const char *meaning,
                    CommandOutcome outcome, const char *detail, gint64 now_ms);
void inbox_set_run(Store *store, gint64 command_id, gint64 run_id);
/* Decides a command that is still pending. A NULL detail keeps the one that it has. */
void inbox_settle(Store *store, gint64 command_id, CommandOutcome outcome, const char *detail);
/* Whether any version of this item's text held a command with that meaning. */
gboolean inbox_has_meaning(Store *store, const InboxItem *item, const char *meaning);

/* What is said only once on a pull request. */
gboolean inbox_was_said(Store *store, const InboxItem *item, const char *what);
void inbox_set_said(Store *store, const InboxItem *item, const char *what);

/* The strings are other people's text: clean them on their way out. */
typedef struct {
    gint64 at_ms;  /* when it was handled */
    char *who;     /* NULL for a deleted account */
    char *text;    /* as typed; or an event, such as "(push)" */
    char *outcome; /* pending, done, refused or ignored */
    char *detail;  /* what was done, or why not: one line of Markdown that reads well as text */
    gint64 run_id; /* or 0 */
} CommandRecord;

/* A pull request's commands, oldest first: an array of CommandRecord * that the caller frees. */
GPtrArray *inbox_records(Store *store, gint64 repo_id, gint64 number);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(InboxItem, g_free)
