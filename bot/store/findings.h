/* The tables findings and base_flakes. */
#pragma once

#include "bot/model/finding.h"
#include "bot/model/run.h"
#include "bot/store/store.h"

/* Replaces a job's findings, of Finding *. */
void findings_save(Store *store, const Job *job, const GPtrArray *findings);
/* Appends the failures of the first count jobs, of Job *: each once, from the first that has it. */
void findings_load_failures(Store *store, const GPtrArray *jobs, guint count, GPtrArray *failures);
/* Gives those of a job's failures that are still undecided this verdict. */
void findings_set_undecided(Store *store, gint64 job_id, Verdict verdict);
/* Notes the tests that both failed and passed among a build's results, of SuiteTries *. */
void findings_save_base_flakes(Store *store, gint64 build_id, const GPtrArray *results);
gboolean findings_have_unused_rules(Store *store, gint64 run_id);
/* Forgets that a rule went unused, unless that holds in at least this many jobs of the run. */
void findings_drop_unused_rule(Store *store, gint64 run_id, const char *pattern, const char *reason,
                               int jobs);
