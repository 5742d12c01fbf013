/* A suite as JSON and back. The document has the suite's own fields on its first line and then one
 * test a line, so that neither direction holds more than one test as a tree. */
#include "mpitally/result.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

#define TESTS_OPEN ",\"tests\":["
#define TESTS_CLOSE "]}"

static const struct {
    const char *key;
    gsize offset;
} strings[] = {
    {"message", offsetof(Evidence, message)},
    {"output", offsetof(Evidence, output)},
    {"summary", offsetof(Evidence, summary)},
    {"file", offsetof(Evidence, file)},
    {"cause", offsetof(Evidence, cause)},
    {"seed", offsetof(Evidence, seed)},
    {"stacks", offsetof(Evidence, stacks)},
    {"selector", offsetof(Evidence, selector)},
    {"log", offsetof(Evidence, log)},
    {"node", offsetof(Evidence, node)},
    {"list", offsetof(Evidence, list)},
    {"frames", offsetof(Evidence, frames)},
    {"not_recorded", offsetof(Evidence, not_recorded)},
    {"shake_seed", offsetof(Evidence, shake_seed)},
};

void evidence_to_json(const Evidence *evidence, cJSON *object)
{
    if (!evidence)
        return;
    for (gsize i = 0; i < G_N_ELEMENTS(strings); i++) {
        const char *value = G_STRUCT_MEMBER(char *, evidence, strings[i].offset);
        if (value)
            json_add_string(object, strings[i].key, value);
    }
    if (evidence->line)
        json_add_int(object, "line", evidence->line);
    if (evidence->exit_code)
        json_add_int(object, "exit_code", evidence->exit_code);
    if (evidence->diagnoses)
        cJSON_AddItemToObject(object, "diagnoses", diagnoses_to_json(evidence->diagnoses));
    if (evidence->last_calls)
        cJSON_AddItemToObject(object, "last_calls", last_calls_to_json(evidence->last_calls));

    const GArray *ranks = evidence->ranks_failed;
    if (ranks && ranks->len > 0)
        cJSON_AddItemToObject(object, "ranks_failed",
                              cJSON_CreateIntArray(&g_array_index(ranks, int, 0), (int)ranks->len));
}

void evidence_from_json(Evidence *evidence, const cJSON *object)
{
    const cJSON *rank = NULL;

    evidence_clear(evidence);
    for (gsize i = 0; i < G_N_ELEMENTS(strings); i++) {
        const char *value = json_string(object, strings[i].key);
        if (value)
            G_STRUCT_MEMBER(char *, evidence, strings[i].offset) = text_clean(value, -1);
    }
    evidence->line = (int)json_int(object, "line", 0);
    evidence->exit_code = (int)json_int(object, "exit_code", 0);
    evidence->diagnoses = diagnoses_from_json(json_get(object, "diagnoses"));
    evidence->last_calls = last_calls_from_json(json_get(object, "last_calls"));
    cJSON_ArrayForEach (rank, json_get(object, "ranks_failed")) {
        if (!evidence->ranks_failed)
            evidence->ranks_failed = g_array_new(FALSE, FALSE, sizeof(int));
        g_array_append_val(evidence->ranks_failed, rank->valueint);
    }
}

/* Whole milliseconds, since further digits of a float are noise. */
static double rounded_seconds(const Test *test)
{
    return (double)(gint64)(MIN(test->seconds, 1e9) * 1000 + 0.5) / 1000;
}

static cJSON *whole_test_to_json(const Test *test)
{
    cJSON *object = cJSON_CreateObject();

    json_add_string(object, "group", test->group);
    json_add_string(object, "name", test->name);
    json_add_string(object, "status", test_status_name(test->status));
    if (test->synthetic)
        cJSON_AddTrueToObject(object, "synthetic");
    evidence_to_json(test->evidence, object);
    if (test->seconds >= 0)
        cJSON_AddNumberToObject(object, "seconds", rounded_seconds(test));
    return object;
}

cJSON *test_to_json(const Test *test)
{
    cJSON *object = whole_test_to_json(test);

    cJSON_DeleteItemFromObjectCaseSensitive(object, "summary");
    return object;
}

cJSON *counts_to_json(const guint counts[TEST_STATUS_COUNT])
{
    cJSON *object = cJSON_CreateObject();

    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        json_add_int(object, test_status_name(status), counts[status]);
    return object;
}

/* Names are clean, so these are all the characters that JSON would escape. */
static gboolean is_plain(const char *name)
{
    return name[strcspn(name, "\"\\\t\n")] == '\0';
}

static void write_test(const Test *test, FILE *out)
{
    if (test->evidence || test->synthetic || !is_plain(test->group) || !is_plain(test->name)) {
        g_autoptr(cJSON) object = whole_test_to_json(test);
        g_autofree char *text = json_print(object);
        fputs_unlocked(text, out);
        return;
    }
    /* Nearly every test comes this way, which is several times quicker than building a tree. */
    fputs_unlocked("{\"group\":\"", out);
    fputs_unlocked(test->group, out);
    fputs_unlocked("\",\"name\":\"", out);
    fputs_unlocked(test->name, out);
    fputs_unlocked("\",\"status\":\"", out);
    fputs_unlocked(test_status_name(test->status), out);
    if (test->seconds >= 0) {
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        fputs_unlocked("\",\"seconds\":", out);
        fputs_unlocked(g_ascii_formatd(number, sizeof number, "%.13g", rounded_seconds(test)), out);
        fputs_unlocked("}", out);
    } else {
        fputs_unlocked("\"}", out);
    }
}

void suite_write_json(const Suite *suite, FILE *out)
{
    g_autoptr(cJSON) head = cJSON_CreateObject();
    guint counts[TEST_STATUS_COUNT];

    suite_count(suite, counts);
    json_add_string(head, "format", suite->format);
    cJSON_AddBoolToObject(head, "ok", suite_ok(suite));
    cJSON_AddBoolToObject(head, "finished", suite->finished);
    if (suite->host_fault)
        json_add_string(head, "host_fault", suite->host_fault);
    if (suite->altered)
        json_add_string(head, "altered", suite->altered);
    if (suite->cut_short)
        json_add_string(head, "cut_short", suite->cut_short);
    if (suite->exit_code)
        json_add_int(head, "exit_code", suite->exit_code);
    cJSON_AddItemToObject(head, "counts", counts_to_json(counts));

    g_autofree char *text = json_print(head);
    flockfile(out);
    fprintf(out, "%.*s" TESTS_OPEN, (int)strlen(text) - 1, text);
    for (guint i = 0; i < suite->tests->len; i++) {
        fputs_unlocked(i ? ",\n" : "\n", out);
        write_test(suite->tests->pdata[i], out);
    }
    fputs_unlocked("\n" TESTS_CLOSE "\n", out);
    funlockfile(out);
}

/* Every test starts out as unnamed; reading its line takes it off that count. */
static Suite *read_head(const char *line, GError **error)
{
    if (!g_str_has_suffix(line, TESTS_OPEN)) {
        error_input(error, "not the start of a suite's results");
        return NULL;
    }
    g_autofree char *text = g_strconcat(line, TESTS_CLOSE, NULL);
    g_autoptr(cJSON) head = json_parse(text, strlen(text), error);
    if (!head)
        return NULL;

    Suite *suite = suite_new(json_string(head, "format"));
    suite->finished = json_bool(head, "finished");
    suite->host_fault = g_strdup(json_string(head, "host_fault"));
    suite->altered = g_strdup(json_string(head, "altered"));
    suite->cut_short = g_strdup(json_string(head, "cut_short"));
    suite->exit_code = (int)json_int(head, "exit_code", 0);
    for (int status = 0; status < TEST_STATUS_COUNT; status++) {
        gint64 count = json_int(json_get(head, "counts"), test_status_name(status), 0);
        suite->unnamed[status] = CLAMP(count, 0, G_MAXUINT);
    }
    return suite;
}

static gboolean read_test(Suite *suite, const char *line, GError **error)
{
    g_autoptr(cJSON) object = json_parse(line, strlen(line) - g_str_has_suffix(line, ","), error);
    if (!object)
        return FALSE;

    int status = 0;
    while (status < TEST_STATUS_COUNT &&
           g_strcmp0(json_string(object, "status"), test_status_name(status)) != 0)
        status++;
    if (status == TEST_STATUS_COUNT || !json_string(object, "name"))
        return error_input(error, "a test lacks its name or a known status");
    if (suite->unnamed[status] == 0)
        return error_input(error, "there are more tests than \"counts\" says");
    suite->unnamed[status]--;

    Test *test =
        suite_add(suite, json_string(object, "group"), json_string(object, "name"), status);
    test->seconds = (float)CLAMP(json_double(object, "seconds", -1), -1, 1e9);
    test->synthetic = json_bool(object, "synthetic");
    if (cJSON_GetArraySize(object) > 3 + (test->seconds >= 0) + test->synthetic)
        evidence_from_json(test_evidence(test), object);
    return TRUE;
}

Suite *suite_read_json(FILE *in, GError **error)
{
    g_autoptr(Suite) suite = NULL;
    g_autofree char *line = NULL;
    size_t capacity = 0;

    for (guint number = 1; getline(&line, &capacity, in) > 0; number++) {
        g_strchomp(line);
        if (suite && g_str_equal(line, TESTS_CLOSE))
            return g_steal_pointer(&suite);
        if (suite ? !read_test(suite, line, error) : !(suite = read_head(line, error))) {
            g_prefix_error(error, "line %u of the results: ", number);
            return NULL;
        }
    }
    if (ferror(in))
        error_errno(error, "cannot read the results");
    else
        error_input(error, "the results are cut off");
    return NULL;
}
