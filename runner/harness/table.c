/* The harnesses by name, and what each refuses in a configuration. */
#include <string.h>

#include "mpitally/util/error.h"
#include "runner/harness/harness.h"

static const Harness *const harnesses[] = {
    &harness_ctest,  &harness_automake, &harness_mpich,
    &harness_pytest, &harness_unittest, &harness_meson,
};

const char *const *harness_names(void)
{
    static const char *names[G_N_ELEMENTS(harnesses) + 1];
    static gsize filled;

    if (g_once_init_enter(&filled)) {
        for (gsize i = 0; i < G_N_ELEMENTS(harnesses); i++)
            names[i] = harnesses[i]->name;
        g_once_init_leave(&filled, 1);
    }
    return names;
}

const Harness *harness_of(const SuiteSpec *suite)
{
    if (!suite->harness)
        return &harness_programs;
    for (gsize i = 0; i < G_N_ELEMENTS(harnesses); i++) {
        if (strcmp(harnesses[i]->name, suite->harness) == 0)
            return harnesses[i];
    }
    return NULL;
}

/* Borrowed, or NULL. */
static const char *find_refused_arg(const Harness *harness, GStrv args)
{
    for (; *args; args++) {
        for (const char *const *start = harness->refused_args; start && *start; start++) {
            if (g_str_has_prefix(*args, *start))
                return *args;
        }
    }
    return NULL;
}

gboolean harness_check(const SuiteSpec *suite, const char **key, GError **error)
{
    const Harness *harness = harness_of(suite);
    const char *refused = find_refused_arg(harness, suite->args);

    *key = "args";
    if (refused)
        return error_input(error, "%s cannot be among the args: mpitally tells %s what to run",
                           refused, harness->name);
    *key = "ranks";
    if (suite->ranks->len && harness->ranks == RANKS_OWN)
        return error_input(error, "ranks does not go with %s, whose tests name their own counts",
                           harness->name);
    *key = "parallel";
    if (suite->parallel && !harness->can_be_parallel)
        return error_input(error, "%s runs one test at a time; use shards instead of parallel",
                           harness->name);
    if (suite->parallel && suite->ranks->len && harness->ranks == RANKS_EACH_RANK)
        return error_input(error, "with ranks, %s runs one test at a time; use shards instead",
                           harness->name);
    if (suite->parallel && harness->is_one_process && (suite->fail_on || suite->pass_on))
        return error_input(error,
                           "in parallel, %s hides the output that fail_on and pass_on search",
                           harness->name);
    return TRUE;
}
