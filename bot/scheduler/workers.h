/* Threads for all that is slow: storing results, planning, and removing trees. Call these from the
 * main thread; a task that ends wakes the main context. */
#pragma once

#include "bot/config/config.h"
#include "bot/store/store.h"

typedef struct Workers Workers;

Workers *workers_new(const char *state_dir);
/* While a task runs it frees nothing, and does not wait. */
void workers_free(Workers *workers);

/* Has the job's new results stored, and the job planned if it has changed. */
void workers_update_job(Workers *workers, gint64 job_id);
/* Whether that is under way or to come. */
gboolean workers_have_job(const Workers *workers, gint64 job_id);
/* Renames a folder out of the way, if it is there, and has it removed. */
gboolean workers_discard(Workers *workers, const char *dir, GError **error);
/* Takes the tasks that have ended, and starts those that wait. Sets *changed if one ended
 * well. FALSE for as long as some job's update keeps failing. */
gboolean workers_step(Workers *workers, Config *config, gboolean *changed, GError **error);
gboolean workers_are_idle(const Workers *workers);
