/* Lists of findings. */
#include "bot/triage/triage.h"

static void finding_free(gpointer data)
{
    Finding *finding = data;

    if (!finding)
        return;
    g_free(finding->kind);
    g_free(finding->suite);
    g_free(finding->group);
    g_free(finding->name);
    g_free(finding->verdict);
    g_free(finding->note);
    g_free(finding->signature);
    g_free(finding->selector);
    g_free(finding);
}

GPtrArray *findings_new(void)
{
    return g_ptr_array_new_with_free_func(finding_free);
}

Finding *findings_add(GPtrArray *findings, const char *kind, const char *suite, int ranks,
                      const char *group, const char *name, char *note)
{
    Finding *finding = g_new(Finding, 1);

    *finding = (Finding){.kind = g_strdup(kind),
                         .suite = g_strdup(suite),
                         .ranks = ranks,
                         .group = g_strdup(group),
                         .name = g_strdup(name),
                         .note = note};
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
