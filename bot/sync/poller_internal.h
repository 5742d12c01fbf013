/* The poller's parts: reading one repository, and working through what that left in the inbox. */
#pragma once

#include "bot/commands/commands.h"
#include "bot/store/poll_state.h"

/* Reads every feed, and stores the news in one transaction. Where the reading is not complete
 * without another poll, sets again_ms to the wait before that; else to -1. */
gboolean poller_read_feeds(const RepoContext *site, gint64 *again_ms, GError **error);
/* Queues the runs of watched branches that are due. */
gboolean poller_read_watches(const RepoContext *site, gint64 now_ms, GError **error);
/* Queues a run for each new entry of a merge queue, and cancels those whose entries have gone. */
gboolean poller_read_queue(const RepoContext *site, gint64 now_ms, GError **error);
/* After an error the item still waits. */
gboolean poller_handle_item(const RepoContext *site, const InboxItem *item, gint64 now_ms,
                            GError **error);

/* These three are called in a transaction, and ask the forge nothing. */
/* Brings the store up to date with a pull request, and acts on what has changed. Returns whether
 * its head or base is new to us, and may have come after the opening. */
gboolean ingest_pull(const RepoContext *site, const Cursor *cursor, const ForgePull *pull);
/* Puts a comment in the inbox if it is news and holds a command. */
void ingest_comment(const RepoContext *site, const Cursor *cursor, const ForgeUser *self,
                    const ForgeComment *comment);
/* Has a pull request's reviews read. */
void ingest_ask_for_reviews(const RepoContext *site, const Cursor *cursor, gint64 number);
/* Whether the pull request differs from its snapshot in what decides its runs. */
gboolean ingest_pull_differs(const PullSnapshot *snapshot, const ForgePull *pull);
