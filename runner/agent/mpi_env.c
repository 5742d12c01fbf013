/* The environment of a step: what it inherits, the defaults for MPI, and what the job sets. */
#include "runner/agent/agent.h"

#include <fnmatch.h>

/* clang-format off */
static const char *const kept_variables[] = {
    "PATH=*", "LANG=*", "LC_*", "TZ=*", "USER=*", "LOGNAME=*",
    "MODULEPATH=*", "MODULESHOME=*", "MODULES_CMD=*", "LMOD_*",
    "BASH_FUNC_module%%=*", "BASH_FUNC__module_raw%%=*", "BASH_FUNC_ml%%=*",
    "CUDA_VISIBLE_DEVICES=*", "ROCR_VISIBLE_DEVICES=*", "ZE_AFFINITY_MASK=*", NULL,
};

/* Variables rather than flags, so that they also reach a launcher that `make check` starts. Jobs
 * share their cores: ranks that are bound, or that spin, slow each other a hundredfold. */
static const char *const default_variables[] = {
    "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
    "OMPI_MCA_rmaps_base_oversubscribe=1", "OMPI_MCA_hwloc_base_binding_policy=none",
    "PMIX_MCA_mca_base_suppress_deprecated_warning=1",
    "PALS_CPU_BIND=none", "PALS_TRANSFER=0",
    "OMPI_MCA_mpi_yield_when_idle=1",
    "PYTHONUNBUFFERED=1", "PAGER=cat", "CCACHE_NOHASHDIR=1", "CI=true",
    "CTEST_OUTPUT_ON_FAILURE=1",
    "PATH=/usr/local/bin:/usr/bin:/bin", NULL,
};

/* PRRTE 3.0.13 and 4.1 renamed these. Older ones know only the old name; newer ones take both, and
 * the old one wins. */
static const struct {
    const char *old_name, *new_name, *value;
} prrte_variables[] = {
    {"PRTE_MCA_rmaps_default_mapping_policy", "PRTE_MCA_mapby", ":oversubscribe"},
    {"PRTE_MCA_hwloc_default_binding_policy", "PRTE_MCA_bindto", "none"},
};

/* The parts of Open MPI that make files in /dev/shm. */
static const char *const shared_memory_users[] = {
    "btl_vader", "btl_sm", "osc_sm", "osc_rdma", "osc_ucx", NULL,
};
/* clang-format on */

static void env_set(List *env, const char *entry)
{
    size_t len = strcspn(entry, "=") + 1;

    for (size_t i = 0; i < env->count; i++) {
        if (strncmp(env->items[i], entry, len) == 0) {
            free(env->items[i]);
            env->items[i] = format_new("%s", entry);
            return;
        }
    }
    list_add(env, "%s", entry);
}

static bool is_kept(const char *entry)
{
    for (const char *const *pattern = kept_variables; *pattern; pattern++) {
        if (fnmatch(*pattern, entry, 0) == 0)
            return true;
    }
    /* A proxy, unless its address holds a password. */
    const char *suffix = strcasestr(entry, "_proxy=");
    return suffix && suffix < strchr(entry, '=') && !strchr(entry, '@');
}

bool mpi_env_build(const char *folder, const char *name, const Bytes *step, List *env)
{
    bool sandboxed = step_get(step, "sandbox");
    AUTO_STRING mark = mark_of(folder);
    AUTO_STRING temporary = sandboxed ? NULL : private_folder("/tmp", folder, true);
    AUTO_STRING shared = temporary ? private_folder("/dev/shm", folder, true) : NULL;
    AUTO_LIST own = {0};

    for (const char *const *entry = default_variables; *entry; entry++)
        env_set(env, *entry);
    for (size_t i = 0; i < sizeof prrte_variables / sizeof *prrte_variables; i++) {
        list_add(env, "%s=%s", prrte_variables[i].old_name, prrte_variables[i].value);
        list_add(env, "%s=%s", prrte_variables[i].new_name, prrte_variables[i].value);
    }
    for (char **entry = environ; *entry; entry++) {
        if (!sandboxed || is_kept(*entry))
            env_set(env, *entry);
    }
    if (sandboxed) {
        list_add(&own, "HOME=%s/home", folder);
        list_add(&own, "TMPDIR=/tmp");
    } else {
        /* Short, for sockets, and local to each node. */
        if (!temporary)
            return false;
        list_add(&own, "TMPDIR=%s", temporary);
        const char *backing = shared && !nodes_are_several() ? shared : "/dev/shm";
        for (const char *const *part = shared_memory_users; *part; part++)
            list_add(&own, "OMPI_MCA_%s_backing_directory=%s", *part, backing);
    }
    list_add(&own, "TERM=dumb");
    list_add(&own, "CCACHE_BASEDIR=%s", folder);
    STEP_EACH (entry, step, "env")
        list_add(&own, "%s", entry);
    list_add(&own, MARK_VARIABLE "=%s/%s", mark, name);
    for (size_t i = 0; i < own.count; i++)
        env_set(env, own.items[i]);
    return true;
}

void mpi_env_match_names(void)
{
    for (size_t i = 0; i < sizeof prrte_variables / sizeof *prrte_variables; i++) {
        const char *names[] = {prrte_variables[i].new_name, prrte_variables[i].old_name};

        for (int changed = 0; changed < 2; changed++) {
            const char *value = getenv(names[changed]);

            if (!value)
                unsetenv(names[!changed]);
            else if (strcmp(value, prrte_variables[i].value) != 0)
                setenv(names[!changed], value, 1);
        }
    }
}
