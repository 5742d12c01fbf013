/* Lists of findings. */
#include "bot/model/finding.h"

#include "bot/model/names.h"

DEFINE_NAMES(Verdict, verdict, VERDICT_UNKNOWN, "new", "unknown", NULL, "base", "flaky", "known")
DEFINE_NAMES(FindingKind, finding_kind, FINDING_FAILURE, "failure", "fixed", "vanished", "skipped",
             "unexpected_pass", "unused_rule", "diagnosis", "slower")

static void finding_free(gpointer data)
{
    Finding *finding = data;

    g_free(finding->suite);
    g_free(finding->group);
    g_free(finding->name);
    g_free(finding->note);
    g_free(finding->signature);
    g_free(finding->selector);
    g_free(finding);
}

GPtrArray *findings_new(void)
{
    return g_ptr_array_new_with_free_func(finding_free);
}

Finding *findings_add(GPtrArray *findings, FindingKind kind, const char *suite, int ranks,
                      const char *group, const char *name, char *note)
{
    Finding *finding = g_new(Finding, 1);

    *finding = (Finding){.kind = kind,
                         .suite = g_strdup(suite),
                         .ranks = ranks,
                         .group = g_strdup(group),
                         .name = g_strdup(name),
                         .verdict = VERDICT_UNDECIDED,
                         .note = note};
    g_ptr_array_add(findings, finding);
    return finding;
}

Finding *findings_add_copy(GPtrArray *findings, const Finding *other)
{
    Finding *finding = g_new(Finding, 1);

    *finding = *other;
    finding->suite = g_strdup(other->suite);
    finding->group = g_strdup(other->group);
    finding->name = g_strdup(other->name);
    finding->note = g_strdup(other->note);
    finding->signature = g_strdup(other->signature);
    finding->selector = g_strdup(other->selector);
    g_ptr_array_add(findings, finding);
    return finding;
}

gboolean findings_block(const GPtrArray *findings)
{
    for (guint i = 0; i < findings->len; i++) {
        if (((const Finding *)findings->pdata[i])->blocking)
            return TRUE;
    }
    return FALSE;
}

gboolean finding_is_race(const Finding *finding)
{
    return finding->blocking && finding->failures < finding->tries &&
           (finding->failures > 1 || finding->verdict == VERDICT_NEW);
}
