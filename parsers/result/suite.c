/* The result model. */
#include "mpitally/result.h"

#include <string.h>

#include "mpitally/util/text.h"

#define NAME_BLOCK_BYTES 4096

typedef struct {
    GStringChunk *names;
    const char *last_group;
    /* From each Test to the last number given to a repeat of it. It is kept between merges, so
     * that merging many files takes linear time. */
    GHashTable *ids;
    guint indexed;
    const Test *last_indexed;
} Storage;

const char *test_status_name(TestStatus status)
{
    static const char *const names[] = {"passed", "failed", "error", "skipped", "xfail", "xpass"};
    return (guint)status < G_N_ELEMENTS(names) ? names[status] : "error";
}

gboolean test_status_is_bad(TestStatus status)
{
    return status == TEST_FAILED || status == TEST_ERROR;
}

gboolean test_is_synthetic(const Test *test)
{
    return test->synthetic;
}

static const char *id_separator(const char *group)
{
    if (!*group || g_str_has_suffix(group, "/"))
        return "";
    if (g_str_has_suffix(group, ".py") || strstr(group, ".py::"))
        return "::";
    return strchr(group, '/') ? "/" : ".";
}

char *test_id(const char *group, const char *name)
{
    group = group ? group : "";
    return g_strconcat(group, id_separator(group), name, NULL);
}

Evidence *test_evidence(Test *test)
{
    if (!test->evidence)
        test->evidence = g_new0(Evidence, 1);
    return test->evidence;
}

void evidence_clear(Evidence *evidence)
{
    g_free(evidence->message);
    g_free(evidence->output);
    g_free(evidence->summary);
    g_free(evidence->file);
    g_free(evidence->cause);
    g_free(evidence->seed);
    g_free(evidence->stacks);
    g_free(evidence->selector);
    g_free(evidence->list);
    g_free(evidence->log);
    g_free(evidence->node);
    g_free(evidence->frames);
    g_free(evidence->not_recorded);
    g_free(evidence->shake_seed);
    g_clear_pointer(&evidence->diagnoses, g_ptr_array_unref);
    g_clear_pointer(&evidence->last_calls, g_ptr_array_unref);
    if (evidence->ranks_failed)
        g_array_unref(evidence->ranks_failed);
    *evidence = (Evidence){0};
}

void evidence_copy(Evidence *to, const Evidence *from)
{
    evidence_clear(to);
    *to = (Evidence){
        .message = g_strdup(from->message),
        .output = g_strdup(from->output),
        .summary = g_strdup(from->summary),
        .file = g_strdup(from->file),
        .line = from->line,
        .cause = g_strdup(from->cause),
        .seed = g_strdup(from->seed),
        .stacks = g_strdup(from->stacks),
        .exit_code = from->exit_code,
        .selector = g_strdup(from->selector),
        .list = g_strdup(from->list),
        .log = g_strdup(from->log),
        .node = g_strdup(from->node),
        .diagnoses = from->diagnoses ? g_ptr_array_ref(from->diagnoses) : NULL,
        .frames = g_strdup(from->frames),
        .last_calls = from->last_calls ? g_ptr_array_ref(from->last_calls) : NULL,
        .not_recorded = g_strdup(from->not_recorded),
        .shake_seed = g_strdup(from->shake_seed),
    };
    if (from->ranks_failed) {
        to->ranks_failed = g_array_new(FALSE, FALSE, sizeof(int));
        g_array_append_vals(to->ranks_failed, from->ranks_failed->data, from->ranks_failed->len);
    }
}

char *evidence_describe_launch(const Evidence *evidence)
{
    g_autofree char *diagnoses = diagnoses_describe(evidence->diagnoses);
    g_auto(GStrv) frames = g_strsplit(evidence->frames ? evidence->frames : "", "\n", -1);
    g_autoptr(GString) text = g_string_new(NULL);

    if (diagnoses)
        g_string_append_printf(text, "%s\n", diagnoses);
    for (char **frame = frames; *frame; frame++)
        g_string_append_printf(text, "  %s %s\n", frame == frames ? "in" : "by", *frame);
    if (evidence->not_recorded)
        g_string_append_printf(text, "%s\n", evidence->not_recorded);
    if (evidence->shake_seed)
        g_string_append_printf(text, "shaken with the seed %s\n", evidence->shake_seed);
    return text->len ? g_strndup(text->str, text->len - 1) : NULL;
}

gboolean evidence_message_is_diagnosis(const Evidence *evidence)
{
    const Diagnosis *first = evidence->diagnoses ? evidence->diagnoses->pdata[0] : NULL;

    return first && g_strcmp0(evidence->message, first->text) == 0;
}

static void test_free(gpointer data)
{
    Test *test = data;

    if (test && test->evidence) {
        evidence_clear(test->evidence);
        g_free(test->evidence);
    }
    g_free(test);
}

static char *storage_keep(Storage *storage, const char *text)
{
    g_autofree char *cleaned = text && text_is_clean(text, -1) ? NULL : text_clean(text, -1);

    return g_string_chunk_insert(storage->names, cleaned ? cleaned : text);
}

/* Tests in a row mostly share their group. */
static const char *storage_group(Storage *storage, const char *group)
{
    if (!group || !*group)
        return "";
    if (g_strcmp0(group, storage->last_group) != 0)
        storage->last_group = storage_keep(storage, group);
    return storage->last_group;
}

Suite *suite_new(const char *format)
{
    Suite *suite = g_new0(Suite, 1);
    Storage *storage = g_new0(Storage, 1);

    storage->names = g_string_chunk_new(NAME_BLOCK_BYTES);
    suite->storage = storage;
    suite->format = g_strdup(format);
    suite->tests = g_ptr_array_new_with_free_func(test_free);
    return suite;
}

Test *suite_add(Suite *suite, const char *group, const char *name, TestStatus status)
{
    Test *test = g_new(Test, 1);

    *test = (Test){.seconds = -1, .status = status};
    test->group = storage_group(suite->storage, group);
    test->name = storage_keep(suite->storage, name);
    g_ptr_array_add(suite->tests, test);
    return test;
}

void suite_rename(Suite *suite, Test *test, const char *group, const char *name)
{
    Storage *storage = suite->storage;

    g_clear_pointer(&storage->ids, g_hash_table_unref);
    test->group = storage_group(storage, group);
    if (name != test->name)
        test->name = storage_keep(storage, name);
}

Test *suite_add_copy(Suite *suite, const Test *test)
{
    Test *copy = suite_add(suite, test->group, test->name, test->status);

    copy->seconds = test->seconds;
    copy->synthetic = test->synthetic;
    if (test->evidence)
        evidence_copy(test_evidence(copy), test->evidence);
    return copy;
}

Test *suite_add_problem(Suite *suite, const char *name, const char *cause, const char *message)
{
    Test *test = suite_add(suite, NULL, name, TEST_ERROR);
    Evidence *evidence = test_evidence(test);

    test->synthetic = TRUE;
    evidence->cause = cause ? text_clean(cause, -1) : NULL;
    evidence->message = message ? text_clean(message, -1) : NULL;
    return test;
}

/* FNV-1a: with g_str_hash, names that differ only in their numbers collide often. */
static guint hash_more(guint hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (guchar)*text) * 16777619U;
    return hash;
}

guint test_id_hash(gconstpointer data)
{
    static gsize seed; /* random, so that a log cannot choose names that collide */
    const Test *test = data;

    if (g_once_init_enter(&seed))
        g_once_init_leave(&seed, g_random_int() | 1);
    return hash_more(hash_more(hash_more(seed, test->group), id_separator(test->group)),
                     test->name);
}

gboolean test_id_equal(gconstpointer a_data, gconstpointer b_data)
{
    const Test *a = a_data;
    const Test *b = b_data;

    if (strcmp(a->group, b->group) == 0)
        return strcmp(a->name, b->name) == 0;
    g_autofree char *a_id = test_id(a->group, a->name);
    g_autofree char *b_id = test_id(b->group, b->name);
    return strcmp(a_id, b_id) == 0;
}

static void number_repeat(Storage *storage, Test *test, Test *first, guint number)
{
    const char *name = test->name;
    gboolean synthetic = test_is_synthetic(test);

    /* The harness knows nothing of the number, and a rerun is only wanted for a failure. */
    if (!synthetic && test_status_is_bad(test->status) && !test_evidence(test)->selector)
        test->evidence->selector = test_id(test->group, name);
    do {
        g_autofree char *numbered =
            synthetic ? g_strdup_printf("%.*s #%u)", (int)strlen(name) - 1, name, ++number)
                      : g_strdup_printf("%s #%u", name, ++number);
        test->name = storage_keep(storage, numbered);
    } while (g_hash_table_contains(storage->ids, test));
    g_hash_table_insert(storage->ids, first, GUINT_TO_POINTER(number));
}

static void index_new_tests(Suite *suite)
{
    Storage *storage = suite->storage;
    GPtrArray *tests = suite->tests;

    if (storage->indexed > tests->len ||
        (storage->indexed > 0 && tests->pdata[storage->indexed - 1] != storage->last_indexed))
        g_clear_pointer(&storage->ids, g_hash_table_unref);
    if (!storage->ids) {
        storage->ids = g_hash_table_new(test_id_hash, test_id_equal);
        storage->indexed = 0;
    }
    for (; storage->indexed < tests->len; storage->indexed++) {
        Test *test = tests->pdata[storage->indexed];
        gpointer first = NULL;
        gpointer number = NULL;
        if (g_hash_table_lookup_extended(storage->ids, test, &first, &number))
            number_repeat(storage, test, first, GPOINTER_TO_UINT(number));
        g_hash_table_insert(storage->ids, test, GUINT_TO_POINTER(1));
        storage->last_indexed = test;
    }
}

void suite_number_repeats(Suite *suite)
{
    Storage *storage = suite->storage;

    g_clear_pointer(&storage->ids, g_hash_table_unref);
    index_new_tests(suite);
    g_clear_pointer(&storage->ids, g_hash_table_unref);
}

static guint add_saturating(guint a, guint b)
{
    return a + MIN(b, G_MAXUINT - a);
}

static gboolean has_tests(const Suite *suite)
{
    for (int status = 0; status < TEST_STATUS_COUNT; status++) {
        if (suite->unnamed[status])
            return TRUE;
    }
    return suite->tests->len > 0;
}

void suite_merge(Suite *suite, Suite *other)
{
    gboolean blank = !suite->finished && !has_tests(suite);

    suite->finished = (blank || suite->finished) && other->finished;
    if (!suite->format || (g_str_equal(suite->format, "unknown") && other->format)) {
        g_free(suite->format);
        suite->format = g_steal_pointer(&other->format);
    }
    if (!suite->host_fault)
        suite->host_fault = g_steal_pointer(&other->host_fault);
    if (!suite->cut_short)
        suite->cut_short = g_steal_pointer(&other->cut_short);
    if (!suite->exit_code)
        suite->exit_code = other->exit_code;
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        suite->unnamed[status] = add_saturating(suite->unnamed[status], other->unnamed[status]);
    for (guint i = 0; i < other->tests->len; i++) {
        Test *test = g_steal_pointer(&other->tests->pdata[i]);

        test->group = storage_group(suite->storage, test->group);
        test->name = storage_keep(suite->storage, test->name);
        g_ptr_array_add(suite->tests, test);
    }
    suite_free(other);
    index_new_tests(suite);
}

void suite_count(const Suite *suite, guint counts[TEST_STATUS_COUNT])
{
    memcpy(counts, suite->unnamed, sizeof suite->unnamed);
    for (guint i = 0; i < suite->tests->len; i++) {
        const Test *test = suite->tests->pdata[i];
        counts[test->status] = add_saturating(counts[test->status], 1);
    }
}

gboolean suite_ok(const Suite *suite)
{
    guint counts[TEST_STATUS_COUNT];

    suite_count(suite, counts);
    return suite->finished && has_tests(suite) && !counts[TEST_FAILED] && !counts[TEST_ERROR];
}

void suite_free(Suite *suite)
{
    if (!suite)
        return;
    Storage *storage = suite->storage;

    g_ptr_array_unref(suite->tests);
    g_clear_pointer(&storage->ids, g_hash_table_unref);
    g_string_chunk_free(storage->names);
    g_free(storage);
    g_free(suite->format);
    g_free(suite->host_fault);
    g_free(suite->altered);
    g_free(suite->cut_short);
    g_free(suite);
}
