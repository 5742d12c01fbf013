/* Frees builds and suite runs, and names their sides and purposes. */
#include "bot/model/build.h"

#include "bot/model/names.h"

DEFINE_NAMES(Side, side, SIDE_BISECT, "head", "base", "bisect", "extra")
DEFINE_NAMES(BuildOrigin, build_origin, ORIGIN_FRESH, "fresh", "reused", "incremental")
DEFINE_NAMES(Purpose, purpose, PURPOSE_RETRY, "build", "whole_job", "first_try", "retry", "sample",
             "base", "shard", "bisection", "recent", "timing")

gboolean suite_run_is_of(const SuiteRun *suite_run, const char *suite, int ranks)
{
    return suite_run->purpose != PURPOSE_BUILD && suite_run->purpose != PURPOSE_SHARD &&
           suite_run->purpose != PURPOSE_TIMING && suite_run->ranks == ranks &&
           g_str_equal(suite_run->suite, suite);
}

gboolean suite_run_has_failures(const SuiteRun *suite_run)
{
    return suite_run->purpose != PURPOSE_TIMING &&
           (suite_run->counts[TEST_FAILED] || suite_run->counts[TEST_ERROR]);
}

void suite_run_free(SuiteRun *suite_run)
{
    g_clear_pointer(&suite_run->selection, selection_free);
    g_free(suite_run->suite);
    g_free(suite_run->list_digest);
    g_free(suite_run->host_fault);
    g_free(suite_run);
}

void build_free(Build *build)
{
    if (!build)
        return;
    g_clear_pointer(&build->results, g_ptr_array_unref);
    g_clear_pointer(&build->suite_runs, g_ptr_array_unref);
    g_clear_pointer(&build->plan, g_ptr_array_unref);
    g_free(build->commit);
    g_free(build->fingerprint);
    g_free(build->build_key);
    g_free(build->base_key);
    g_free(build->host);
    g_free(build->wanted_host);
    g_free(build->environment);
    g_free(build->message);
    g_free(build);
}
