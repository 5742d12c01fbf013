/* A diagnosis is known on the base if the same test has one of that kind there, about the same
 * calls in the same files. Lines and ranks do not count, since an edit elsewhere moves them. */
#include "bot/triage/mpi_errors.h"

#include <string.h>

static gboolean has_call(const Diagnosis *diagnosis, const DiagnosisCall *wanted)
{
    for (guint i = 0; i < diagnosis->calls->len; i++) {
        const DiagnosisCall *call = diagnosis->calls->pdata[i];

        if (strcmp(call->call, wanted->call) == 0 && g_strcmp0(call->file, wanted->file) == 0)
            return TRUE;
    }
    return FALSE;
}

static gboolean is_alike(const Diagnosis *here, const Diagnosis *there)
{
    for (guint i = 0; i < here->calls->len; i++) {
        if (!has_call(there, here->calls->pdata[i]))
            return FALSE;
    }
    return strcmp(here->kind, there->kind) == 0;
}

/* Each of the base's accounts for one, so that a second error like an old one still shows. */
static gboolean take_known(GPtrArray *known, const Diagnosis *diagnosis, gboolean by_text)
{
    for (guint i = 0; i < known->len; i++) {
        const Diagnosis *other = known->pdata[i];

        if (is_alike(diagnosis, other) && (!by_text || strcmp(diagnosis->text, other->text) == 0)) {
            g_ptr_array_remove_index(known, i);
            return TRUE;
        }
    }
    return FALSE;
}

static GPtrArray *diagnoses_of(const TestTries *record)
{
    const Evidence *evidence = record ? record->test->evidence : NULL;
    GPtrArray *all = g_ptr_array_new();

    for (guint i = 0; evidence && evidence->diagnoses && i < evidence->diagnoses->len; i++)
        g_ptr_array_add(all, evidence->diagnoses->pdata[i]);
    return all;
}

void mpi_errors_report(const SuiteEvidence *evidence, const TestTries *record,
                       const SuiteTries *reference, GPtrArray *findings, Need *need)
{
    if (!record->test->evidence || !record->test->evidence->diagnoses)
        return;
    g_autoptr(GPtrArray) fresh = diagnoses_of(record);
    g_autoptr(GPtrArray) known = diagnoses_of(tries_find(reference, record->label));

    for (int by_text = 1; by_text >= 0; by_text--) {
        for (guint i = fresh->len; i-- > 0;) {
            if (take_known(known, fresh->pdata[i], by_text))
                g_ptr_array_remove_index(fresh, i);
        }
    }
    if (!fresh->len || evidence->base_state == BASE_PENDING)
        return;
    need->suite |= !reference && evidence->base_state == BASE_READY;
    Finding *finding =
        findings_add(findings, FINDING_DIAGNOSIS, evidence->head->suite, evidence->head->ranks,
                     record->test->group, record->test->name, diagnoses_describe(fresh));
    finding->tries = test_tries_count(record);
    finding->suite_run_id = record->suite_run_id;
}
