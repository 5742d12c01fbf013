/* The result model. Tests and their names are cut from large blocks, so that a pass costs 40 bytes
 * and its name. They stay allocated until the suite is freed, even if taken out of suite->tests. */
#include "mpitally/result.h"

#include <string.h>

#include "mpitally/util/text.h"
#include "parsers/util/memory.h"

#define FIRST_BLOCK_BYTES 1024
#define MAX_BLOCK_BYTES (16 * 1024 * 1024)

typedef struct {
    GPtrArray *blocks;
    char *spare; /* the unused end of the newest block */
    gsize spare_bytes;
    gsize block_bytes;
    GHashTable *groups; /* interned */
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
    const char *close = test->name[0] == '(' ? strchr(test->name, ')') : NULL;
    return close && close[1] == '\0';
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
    g_free(evidence->file);
    g_free(evidence->cause);
    g_free(evidence->seed);
    g_free(evidence->stacks);
    g_free(evidence->selector);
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
        .file = g_strdup(from->file),
        .line = from->line,
        .cause = g_strdup(from->cause),
        .seed = g_strdup(from->seed),
        .stacks = g_strdup(from->stacks),
        .exit_code = from->exit_code,
        .selector = g_strdup(from->selector),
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

static void test_clear(gpointer data)
{
    Test *test = data;

    if (test && test->evidence) {
        evidence_clear(test->evidence);
        g_clear_pointer(&test->evidence, g_free);
    }
}

static gpointer storage_take(Storage *storage, gsize bytes)
{
    bytes = (bytes + sizeof(gpointer) - 1) & ~(sizeof(gpointer) - 1);
    if (bytes > storage->spare_bytes) {
        storage->block_bytes = CLAMP(storage->block_bytes * 2, FIRST_BLOCK_BYTES, MAX_BLOCK_BYTES);
        storage->spare_bytes = MAX(bytes, storage->block_bytes);
        storage->spare = memory_new_large(storage->spare_bytes);
        g_ptr_array_add(storage->blocks, storage->spare);
    }
    storage->spare += bytes;
    storage->spare_bytes -= bytes;
    return storage->spare - bytes;
}

static char *storage_keep(Storage *storage, const char *text)
{
    g_autofree char *cleaned = text && text_is_clean(text, -1) ? NULL : text_clean(text, -1);
    const char *clean = cleaned ? cleaned : text;
    gsize bytes = strlen(clean) + 1;

    return memcpy(storage_take(storage, bytes), clean, bytes);
}

static const char *storage_group(Storage *storage, const char *group)
{
    if (!group || !*group)
        return "";
    if (storage->last_group && strcmp(group, storage->last_group) == 0)
        return storage->last_group;

    char *kept = g_hash_table_lookup(storage->groups, group);
    if (!kept) {
        kept = storage_keep(storage, group);
        g_hash_table_add(storage->groups, kept);
    }
    storage->last_group = kept;
    return kept;
}

Suite *suite_new(const char *format)
{
    Suite *suite = g_new0(Suite, 1);
    Storage *storage = g_new0(Storage, 1);

    storage->blocks = g_ptr_array_new_with_free_func(g_free);
    storage->groups = g_hash_table_new(g_str_hash, g_str_equal);
    suite->storage = storage;
    suite->format = g_strdup(format);
    suite->tests = g_ptr_array_new_with_free_func(test_clear);
    return suite;
}

Test *suite_add(Suite *suite, const char *group, const char *name, TestStatus status)
{
    Test *test = storage_take(suite->storage, sizeof(Test));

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
    if (test->evidence)
        evidence_copy(test_evidence(copy), test->evidence);
    return copy;
}

Test *suite_add_problem(Suite *suite, const char *name, const char *cause, const char *message)
{
    Test *test = suite_add(suite, NULL, name, TEST_ERROR);
    Evidence *evidence = test_evidence(test);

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

static guint id_hash(gconstpointer data)
{
    const Test *test = data;
    guint hash = hash_more(2166136261U, test->group);

    return hash_more(hash_more(hash, id_separator(test->group)), test->name);
}

static gboolean id_equal(gconstpointer a_data, gconstpointer b_data)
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
        storage->ids = g_hash_table_new(id_hash, id_equal);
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

static void move_all(GPtrArray *to, GPtrArray *from)
{
    for (guint i = 0; i < from->len; i++)
        g_ptr_array_add(to, from->pdata[i]);
    g_ptr_array_set_free_func(from, NULL);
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
    for (int status = 0; status < TEST_STATUS_COUNT; status++)
        suite->unnamed[status] = add_saturating(suite->unnamed[status], other->unnamed[status]);
    move_all(suite->tests, other->tests);
    move_all(((Storage *)suite->storage)->blocks, ((Storage *)other->storage)->blocks);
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
    g_hash_table_unref(storage->groups);
    g_ptr_array_unref(storage->blocks);
    g_free(storage);
    g_free(suite->format);
    g_free(suite->host_fault);
    g_free(suite->altered);
    g_free(suite);
}
