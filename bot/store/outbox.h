/* The outbox's table: writes to the forge that happen once. */
#pragma once

#include "bot/store/inbox.h"

/* The numbers are stored. */
typedef enum {
    WRITE_LABEL,
    WRITE_MILESTONE,
    WRITE_ASSIGNEE,
    WRITE_REVIEWER,
    WRITE_REACTION, /* sent only if a command was carried out */
    WRITE_REPLY,
} WriteKind;

typedef struct {
    WriteKind kind;
    char *text;       /* a label, a milestone, a user or a reply; NULL for none or all */
    gboolean present; /* add, as against remove */
} Write;

typedef struct {
    Write write;
    gint64 id;
    char *repo;
    gint64 number;
    gint64 inbox_id;
    InboxSource source;
    gint64 source_id;
    gint64 command_id; /* of a change, as is command_text */
    char *command_text;
    gboolean attempted;
    gint64 created_ms;
} QueuedWrite;

/* What was queued in the last hour. */
typedef struct {
    int by_author;    /* for this item's author, with or without a role as trusted says */
    int by_strangers; /* for everybody without a role */
    int replies_here; /* to this author on this pull request */
    int same_replies; /* of those, with this text */
} RecentWrites;

/* Borrows the write. trusted says whether the item's author has a role. */
void queued_write_add(Store *store, const InboxItem *item, const Write *write, gint64 command_id,
                      gboolean trusted, gint64 now_ms);
/* reply may be NULL. */
RecentWrites queued_writes_recent(Store *store, const InboxItem *item, gboolean trusted,
                                  const char *reply, gint64 now_ms);
/* What may be sent now, oldest first: an array of QueuedWrite * that the caller frees. A change
 * waits for earlier ones of its kind on its pull request, and an answer for its comment's changes.
 * A dry run and a real one each get only their own. */
GPtrArray *queued_writes_ready(Store *store, gboolean dry);
/* Whether it may have reached the forge. */
void queued_write_set_attempted(Store *store, gint64 id, gboolean attempted);
/* With its last change, a command that is still pending is done. */
void queued_write_finish(Store *store, const QueuedWrite *queued);
/* Puts a line before the reply to the comment that asked for this change, making one if need be. */
void queued_write_add_to_reply(Store *store, const QueuedWrite *change, const char *line);
/* Whether one of the commands of this write's comment was carried out. */
gboolean queued_write_had_success(Store *store, const QueuedWrite *queued);
/* Puts a milestone that was set in the pull request's row, without waiting for the next poll. */
void queued_write_note_milestone(Store *store, const QueuedWrite *queued);
