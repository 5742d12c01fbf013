/* The "hosts" section. */
#include <string.h>

#include "bot/config/schema.h"

#define LOCAL (1U << HOST_LOCAL)
#define SSH (1U << HOST_SSH)
#define SLURM (1U << HOST_SLURM)
#define JENKINS (1U << HOST_JENKINS)
#define BATCH (1U << HOST_BATCH)
#define WITH_AGENT (LOCAL | SSH | SLURM | BATCH)
#define HOST(field) .offset = offsetof(HostSpec, field)
#define SANDBOX(field) .offset = offsetof(SandboxSpec, field)

static const char *const host_kinds[] = {"local", "ssh", "slurm", "jenkins", "batch", NULL};

static gboolean bind_absolute_paths(SchemaWalker *walker, const Key *key, const Node *value,
                                    void *field)
{
    const GPtrArray *hosts = walker->config->hosts;
    const HostSpec *host = hosts->pdata[hosts->len - 1];

    if (!bind_list(walker, key, value, field))
        return FALSE;
    GStrv paths = *(GStrv *)field;
    for (guint i = 0; paths[i]; i++) {
        if (host->address && !g_path_is_absolute(paths[i]))
            return schema_fail(walker, node_item(value, i),
                               "a path on another machine must be absolute here");
        g_autofree char *given = paths[i];
        paths[i] = schema_path(walker, given);
    }
    return TRUE;
}

static const Key sandbox_keys[] = {
    {"read", bind_absolute_paths, SANDBOX(read)},
    {"write", bind_absolute_paths, SANDBOX(write)},
    {"devices", bind_absolute_paths, SANDBOX(devices)},
    {"network", bind_bool, SANDBOX(network)},
    {0},
};

static gboolean bind_sandbox(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    SandboxSpec *sandbox = field;

    if (value->kind == NODE_SCALAR)
        return bind_bool(walker, key, value, &sandbox->enabled);
    sandbox->enabled = TRUE;
    return bind_section(walker, key, value, sandbox);
}

/* On another machine a path stays as it is written. */
static gboolean bind_host_path(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    const HostSpec *host = (const HostSpec *)((char *)field - key->offset);
    return (host->address ? bind_text : bind_path)(walker, key, value, field);
}

static gboolean bind_address(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    if (!bind_text(walker, key, value, field))
        return FALSE;
    return (*value->text != '-' && !strpbrk(value->text, " \t\r\n")) ||
           schema_fail(walker, value, "address takes HOST or USER@HOST; options go in ssh_options");
}

const Key host_keys[] = {
    {"kind", .choices = host_kinds},
    {"slots", bind_int, HOST(slots), .min = 1, .max = 10000},
    {"labels", bind_list, HOST(labels)},
    {"env", bind_env, HOST(env)},
    {"lost_timeout", bind_duration, HOST(lost_timeout_ms), .min = 1},
    {"address", bind_address, HOST(address), .kinds = SSH | SLURM | BATCH},
    {"ssh_options", bind_words, HOST(ssh_options), .kinds = SSH | SLURM | BATCH},
    {"cores", bind_int, HOST(cores), .max = 1000000, .kinds = WITH_AGENT},
    {"workdir", bind_host_path, HOST(workdir), .kinds = WITH_AGENT},
    {"agent", bind_host_path, HOST(agent), .kinds = WITH_AGENT},
    {"preflight", bind_text, HOST(preflight), .kinds = WITH_AGENT},
    {"keep_builds", bind_size, HOST(keep_builds_bytes), .kinds = WITH_AGENT},
    {"memory", bind_size, HOST(memory_bytes), .kinds = WITH_AGENT},
    {"processes", bind_int, HOST(processes), .max = 100000000, .kinds = WITH_AGENT},
    {"min_free", bind_size, HOST(min_free_bytes), .kinds = WITH_AGENT},
    {"sandbox", bind_sandbox, HOST(sandbox), .keys = sandbox_keys, .or_bool = TRUE,
     .kinds = WITH_AGENT},
    {"sbatch", bind_words, HOST(sbatch), .kinds = SLURM},
    {"submit", bind_text, HOST(batch.submit), .kinds = BATCH},
    {"query", bind_text, HOST(batch.query), .kinds = BATCH},
    {"cancel", bind_text, HOST(batch.cancel), .kinds = BATCH},
    {"queue_timeout", bind_duration, HOST(queue_timeout_ms), .min = 1,
     .kinds = SLURM | BATCH | JENKINS},
    {"url", bind_url, HOST(jenkins.url), .kinds = JENKINS},
    {"job", bind_text, HOST(jenkins.job), .kinds = JENKINS},
    {"user", bind_text, HOST(jenkins.user), .kinds = JENKINS},
    {"token_file", bind_path, HOST(jenkins.token_file), .kinds = JENKINS},
    {"ca_file", bind_path, HOST(jenkins.ca_file), .kinds = JENKINS},
    {0},
};

gboolean schema_check_jenkins(SchemaWalker *walker, const Node *map, const JenkinsSpec *jenkins)
{
    if (!jenkins->url || !jenkins->job)
        return schema_fail(walker, map, "Jenkins needs the key \"%s\"",
                           jenkins->url ? "job" : "url");
    return !jenkins->user == !jenkins->token_file ||
           schema_fail(walker, map, "Jenkins needs both user and token_file, or neither");
}

static gboolean complete_batch(SchemaWalker *walker, const Node *map, HostSpec *host)
{
    const char *const scripts[][2] = {{"submit", host->batch.submit},
                                      {"query", host->batch.query},
                                      {"cancel", host->batch.cancel}};

    for (gsize i = 0; i < G_N_ELEMENTS(scripts); i++) {
        if (!scripts[i][1])
            return schema_fail(walker, map, "a host of kind batch needs the key \"%s\"",
                               scripts[i][0]);
    }
    host->batch.dir = host->address ? NULL : schema_path(walker, ".");
    return TRUE;
}

static gboolean bind_host(SchemaWalker *walker, const char *name, const Node *map, GPtrArray *hosts)
{
    int kind = schema_kind(walker, map, "host", host_keys, host_kinds, HOST_LOCAL);
    if (kind < 0)
        return FALSE;

    HostSpec *host = host_spec_new(name, kind);
    g_ptr_array_add(hosts, host);
    if (!schema_map(walker, map, "a host", host_keys, host))
        return FALSE;
    if (kind == HOST_SSH && !host->address)
        return schema_fail(walker, map, "a host of kind ssh needs the key \"address\"");
    if (kind == HOST_BATCH)
        return complete_batch(walker, map, host);
    return kind != HOST_JENKINS || schema_check_jenkins(walker, map, &host->jenkins);
}

gboolean bind_hosts(SchemaWalker *walker, const Key *key, const Node *value, void *field)
{
    g_autoptr(GHashTable) seen = schema_names_new();
    GPtrArray *hosts = *(GPtrArray **)field;

    if (!schema_expect_map(walker, value, key->name))
        return FALSE;
    if (value->keys->len > 0)
        g_ptr_array_set_size(hosts, 0);
    for (guint i = 0; i < value->keys->len; i++) {
        const Node *name = value->keys->pdata[i];
        if (!schema_name(walker, name, "host", seen) ||
            !bind_host(walker, name->text, value->items->pdata[i], hosts))
            return FALSE;
    }
    return TRUE;
}
