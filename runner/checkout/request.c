/* Writes the requests that `mpitally checkout` reads. */
#include "mpitally/checkout.h"

static cJSON *request_new(const char *action, const CheckoutRemote *remote,
                          const GPtrArray *sources)
{
    cJSON *request = cJSON_CreateObject();

    json_add_string(request, "action", action);
    json_add_string(request, "mirrors_dir", remote->mirrors_dir);
    json_add_string(request, "clone", remote->clone);
    json_add_string(request, "source_dir", remote->source_dir);
    json_add_string(request, "token_url", remote->token_url);
    json_add_string(request, "token", remote->token);
    json_add_string(request, "proxy", remote->proxy);
    json_add_string(request, "ca_file", remote->ca_file);
    json_add_strv(request, "submodule_urls", remote->submodule_urls);
    json_add_string(request, "exclude_dir", remote->exclude_dir);
    json_add_strv(request, "secrets", remote->secrets);

    cJSON *list = cJSON_AddArrayToObject(request, "sources");
    for (guint i = 0; sources && i < sources->len; i++) {
        const SourceSpec *source = sources->pdata[i];
        cJSON *item = json_append_object(list);
        json_add_string(item, "name", source->name);
        json_add_string(item, "clone", source->clone);
        json_add_string(item, "ref", source->ref);
    }
    return request;
}

cJSON *checkout_resolve_request(const CheckoutRemote *remote, const char *head_ref,
                                const char *head, const char *base_ref, const GPtrArray *sources)
{
    cJSON *request = request_new("pin", remote, sources);

    json_add_string(request, "head_ref", head_ref);
    json_add_string(request, "head", head);
    json_add_string(request, "base_ref", base_ref);
    return request;
}

void checkout_request_no_merge(cJSON *request)
{
    cJSON_AddBoolToObject(request, "no_merge", TRUE);
}

void checkout_request_since(cJSON *request, const char *commit)
{
    json_add_string(request, "since", commit);
}

cJSON *checkout_tree_request(const CheckoutRemote *remote, const char *commit,
                             const char *merge_into, const GPtrArray *sources,
                             const cJSON *resolved, const char *tree_dir, const char *sources_dir)
{
    cJSON *request = request_new("lay", remote, sources);

    json_add_string(request, "commit", commit);
    json_add_string(request, "merge_into", merge_into);
    if (resolved)
        cJSON_AddItemToObject(request, "pinned", cJSON_Duplicate(resolved, TRUE));
    json_add_string(request, "tree_dir", tree_dir);
    json_add_string(request, "sources_dir", sources_dir);
    return request;
}

cJSON *checkout_list_request(const CheckoutRemote *remote)
{
    return request_new("list", remote, NULL);
}
