/* Compares the failing tries of one test on two commits. */
#include "bot/triage/same_way.h"

#include "bot/triage/signature.h"

static gboolean has_signature(const GPtrArray *tries, const char *wanted)
{
    for (guint i = 0; i < tries->len; i++) {
        g_autofree char *signature = signature_of(tries->pdata[i], NULL);
        if (g_str_equal(signature, wanted))
            return TRUE;
    }
    return FALSE;
}

WayComparison same_way_compare(const GPtrArray *head, const GPtrArray *base,
                               const WayContext *context)
{
    for (guint i = 0; i < head->len; i++) {
        g_autofree char *signature = signature_of(head->pdata[i], NULL);
        if (!has_signature(base, signature))
            return (WayComparison){.way = WAY_DIFFERENT,
                                   .difference = g_strdup("the output differs")};
        if (context->format && signature_is_blank(head->pdata[i], context->format))
            return (WayComparison){.way = WAY_CANNOT_TELL,
                                   .difference = g_strdup("no output or exit status to compare")};
    }
    return (WayComparison){.way = WAY_SAME};
}

void way_comparison_clear(WayComparison *comparison)
{
    g_clear_pointer(&comparison->difference, g_free);
}
