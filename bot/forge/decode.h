/* From the JSON of GitHub and Gitea to the structures of forge.h. Only the fields that we use are
 * required; without one of those, the answer is NULL with FORGE_LATER. */
#pragma once

#include "bot/forge/forge.h"
#include "mpitally/util/json.h"

/* 0 where it is absent or no time. */
gint64 decode_time_ms(const cJSON *object, const char *key);
/* "2026-01-02T03:04:05Z", rounded down. */
char *decode_time_text(gint64 ms);
/* Borrowed: NULL unless it is a commit's full hash. */
const char *decode_hash(const cJSON *object, const char *key);
/* That string of each object in an array, which may be NULL. */
GStrv decode_names(const cJSON *array, const char *key);
/* Borrowed: the first object in an array with that string, ignoring case; or NULL. */
const cJSON *decode_find(const cJSON *array, const char *key, const char *value);

ForgeUser decode_user(const cJSON *json);
ForgeRepo *decode_repo(const cJSON *json, GError **error);
/* With a number of 0, it is read from the comment's URLs. */
ForgeComment *decode_comment(const cJSON *json, ForgeCommentKind kind, gint64 number,
                             GError **error);
/* Adds each comment of what must be an array. */
gboolean decode_comments(const cJSON *array, ForgeCommentKind kind, gint64 number, GPtrArray *into,
                         GError **error);
ForgePull *decode_issue(const cJSON *json, GError **error);
ForgePull *decode_pull(const cJSON *json, GError **error);
