/* Reads step files, which protocol.h describes. */
#include "runner/agent/agent.h"

const char *step_next(const Bytes *step, const char *key, const char *after)
{
    size_t key_len = strlen(key);
    size_t at = after ? (size_t)(after - step->data) + strlen(after) + 1 : 0;

    for (; at < step->len; at += strlen(step->data + at) + 1) {
        const char *entry = step->data + at;

        if (strncmp(entry, key, key_len) == 0 && entry[key_len] == '=')
            return entry + key_len + 1;
    }
    return NULL;
}

const char *step_get(const Bytes *step, const char *key)
{
    return step_next(step, key, NULL);
}

int64_t step_number(const Bytes *step, const char *key)
{
    const char *value = step_get(step, key);
    int64_t number = value ? strtoll(value, NULL, 10) : 0;

    /* Small enough to be added to a time or a size. */
    return number > 0 && number < INT64_MAX / 8 ? number : 0;
}

bool step_name_is_valid(const char *name)
{
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return len > 0 && len < 64 && !name[len];
}
