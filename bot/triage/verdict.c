/* Whose fault a failure is. A verdict that clears a failure needs its evidence in full; whatever
 * falls short is "unknown". */
#include <string.h>

#include "bot/triage/signature.h"
#include "bot/triage/triage.h"

typedef struct {
    Verdict verdict;
    char *note;
} Judgement;

#define VERDICT(name, ...) ((Judgement){VERDICT_##name, g_strdup_printf(__VA_ARGS__)})

typedef struct {
    const Triage *triage;
    const SuiteTries *head;
    Base base;
    const char *on; /* the base's name */
    GPtrArray *findings;
    guint cut_off; /* tests that pass on the base, and that a failure may have kept from running */
} VerdictContext;

static gboolean is_programs(const SuiteTries *series)
{
    return parser_format_traits(series->format)->runs_every_test;
}

/* Whether the base has this test, which a log that names only failures can show by its count. */
static gboolean base_has(const VerdictContext *context, const TestTries *record)
{
    const SuiteTries *base = context->base.series;
    const TestTries *before = tries_find(base, record->label);

    if (before)
        return record_tries(before) > 0;
    return test_is_synthetic(record->test) ||
           (base->unnamed_passes && base->size >= context->head->size);
}

typedef struct {
    int flakes;
    gboolean same_way;
} Past;

static Past recall(const VerdictContext *context, const TestTries *record)
{
    Past past = {.same_way = context->triage->is_baseline};

    for (guint i = 0; record->history && i < record->history->builds->len; i++) {
        const PastBuild *build = &g_array_index(record->history->builds, PastBuild, i);
        gboolean flaked = build->failures < build->tries;
        if (!build->failure || build->has_change || (build->same_pull && !build->baseline))
            continue;
        g_autofree char *signature = signature_of(build->failure, NULL);
        gboolean alike = build->baseline || flaked;
        for (guint s = 0; s < record->signatures->len; s++)
            alike &= strcmp(signature, record->signatures->pdata[s]) == 0;
        past.flakes += flaked;
        past.same_way |= alike;
    }
    return past;
}

static Judgement judge_intermittent(const VerdictContext *context, const TestTries *record)
{
    const SuiteTries *base = context->base.series;
    const TestTries *before = base ? tries_find(base, record->label) : NULL;

    if (base && !base_has(context, record))
        return VERDICT(UNKNOWN,
                       "it passed on another try, but does not run on %s, so the flake "
                       "may be this change's own",
                       context->on);
    Past past = recall(context, record);
    if (record->violent && !past.same_way && !(before && record_fails_like(record, before)))
        return VERDICT(UNKNOWN,
                       "it passed on another try, but was never seen to %s like this "
                       "without this change: it may be a race",
                       record->hang_ms ? "hang" : "crash");
    if (past.flakes)
        return VERDICT(FLAKY, "it has flaked %d time%s without this change", past.flakes,
                       past.flakes == 1 ? "" : "s");
    return VERDICT(FLAKY, "not seen to flake without this change");
}

static Judgement judge_against_failure(const VerdictContext *context, const TestTries *record,
                                       const TestTries *before)
{
    if (!record_fails_like(record, before))
        return VERDICT(UNKNOWN, "fails on %s too, but in another way", context->on);
    if (signature_is_blank(record->test, context->head->format))
        return VERDICT(UNKNOWN, "fails on %s too, but with no output or exit status to compare",
                       context->on);
    if (before->failures < record_tries(before) || before->absences)
        return VERDICT(UNKNOWN, "fails on %s only at times (%d of %d)", context->on,
                       before->failures, record_tries(before) + before->absences);
    if (context->head->host_fault)
        return VERDICT(UNKNOWN, "fails on %s too, but the log looks like a host's fault",
                       context->on);
    if (test_is_synthetic(record->test) && context->head->size == 0)
        return VERDICT(UNKNOWN, "fails on %s too, but no test ran", context->on);
    return VERDICT(BASE, "also fails on %s", context->on);
}

static Judgement judge_persistent(const VerdictContext *context, const TestTries *record)
{
    const SuiteTries *base = context->base.series;

    if (!base)
        return VERDICT(UNKNOWN, "not compared with a base");
    const TestTries *before = tries_find(base, record->label);
    if (before && before->failures)
        return judge_against_failure(context, record, before);
    if (before)
        return VERDICT(NEW, "%s on %s", before->passes ? "passes" : "does not run", context->on);
    if (test_is_synthetic(record->test) && !base->ok)
        return VERDICT(UNKNOWN, "the suite fails on %s in another way", context->on);
    if (!base->finished)
        return VERDICT(UNKNOWN, "the suite ends early on %s", context->on);
    return VERDICT(NEW, "%s %s", base_has(context, record) ? "passes on" : "is not on",
                   context->on);
}

static Judgement judge_failure(const VerdictContext *context, const TestTries *record)
{
    const KnownFailure *rule = triage_rule(context->triage, context->head, record->test);

    if (rule)
        return VERDICT(KNOWN, "%s", rule->reason);
    if (context->base.state == BASE_PENDING)
        return (Judgement){VERDICT_UNDECIDED, g_strdup("")};
    if (!record->passes && record->altered)
        return VERDICT(UNKNOWN, "it passed on a retry, but %s", record->altered);
    if (!record->passes && record->passes_alone)
        return VERDICT(UNKNOWN, "passes alone, but fails in its suite");
    if (!record->passes && record->absences)
        return VERDICT(UNKNOWN, "missing from the retry");
    if (context->base.state == BASE_UNAVAILABLE)
        return VERDICT(UNKNOWN, "%s could not be built or run", context->on);
    return record->passes ? judge_intermittent(context, record) : judge_persistent(context, record);
}

static Finding *add(const VerdictContext *context, FindingKind kind, const char *group,
                    const char *name, char *note)
{
    return findings_add(context->findings, kind, context->head->suite, context->head->ranks, group,
                        name, note);
}

static Finding *add_failure(const VerdictContext *context, const char *group, const char *name,
                            Judgement verdict)
{
    Finding *finding = add(context, FINDING_FAILURE, group, name, verdict.note);

    finding->verdict = verdict.verdict;
    finding->blocking = verdict.verdict == VERDICT_UNDECIDED ||
                        g_strv_contains((const char *const *)context->triage->repo->blocking,
                                        verdict_name(verdict.verdict));
    finding->tries = finding->failures = 1;
    return finding;
}

static void add_remark(const VerdictContext *context, FindingKind kind, const TestTries *record,
                       char *note)
{
    Finding *finding = add(context, kind, record->test->group, record->test->name, note);

    finding->tries = record_tries(record);
    finding->suite_run_id = record->suite_run_id;
}

static gboolean is_separable(const VerdictContext *context, const TestTries *record)
{
    const SuiteTries *head = context->head;

    if (!record->failures_alone || record->failures < record_tries(record) || !head->finished)
        return FALSE;
    /* Without a base, only a suite of programs is known to go on after a failure. */
    if (!context->base.series)
        return is_programs(head);
    /* A recursive `make check` may have skipped folders that the base skips too. */
    return !context->cut_off && !parser_format_traits(head->format)->may_skip_folders;
}

static void report_failure(const VerdictContext *context, const TestTries *record)
{
    Finding *finding = add_failure(context, record->test->group, record->test->name,
                                   judge_failure(context, record));
    gboolean telling = FALSE;
    g_autofree char *signature = signature_of(record->test, &telling);

    finding->tries = record_tries(record);
    finding->failures = record->failures;
    finding->suite_run_id = record->suite_run_id;
    finding->fails_alone = is_separable(context, record);
    finding->signature = telling ? g_steal_pointer(&signature) : NULL;
}

static void report_change(const VerdictContext *context, const TestTries *record)
{
    const SuiteTries *base = context->base.series;
    const TestTries *before = base ? tries_find(base, record->label) : NULL;
    const KnownFailure *rule =
        record->passes ? triage_rule(context->triage, context->head, record->test) : NULL;

    if (rule || record->test->status == TEST_XPASS)
        add_remark(context, FINDING_UNEXPECTED_PASS, record,
                   g_strdup(rule ? rule->reason : "its harness expects it to fail"));
    else if (before && record->passes && before->failures == record_tries(before) &&
             before->failures)
        add_remark(context, FINDING_FIXED, record, g_strdup_printf("fails on %s", context->on));
    else if (before && before->passes && !record->passes)
        add_remark(context, FINDING_SKIPPED, record, g_strdup_printf("passes on %s", context->on));
}

/* A harness may stop at a failure and still sign off, as a recursive `make check` does. */
static gboolean may_have_stopped(const VerdictContext *context)
{
    const SuiteTries *head = context->head;
    int intermittent = 0;

    if (head->ok || !head->finished)
        return !head->ok;
    if (is_programs(head))
        return FALSE;
    for (guint i = 0; i < head->records->len; i++) {
        const TestTries *record = head->records->pdata[i];
        const TestTries *before = tries_find(context->base.series, record->label);
        if (!record->failures || (before && before->failures && !before->passes))
            continue;
        /* The try in which one passed went on past it, but two may have taken turns. */
        if (!record->passes || ++intermittent > 1)
            return TRUE;
    }
    return FALSE;
}

/* `make -k check` passes over a folder whose tests do not compile, and an excused failure elsewhere
 * then explains its exit status. Returns the folders that did run; NULL where none is in doubt. */
static GHashTable *folders_that_ran(const SuiteTries *head)
{
    if (head->ok || !parser_format_traits(head->format)->may_skip_folders)
        return NULL;
    GHashTable *folders = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < head->records->len; i++)
        g_hash_table_add(folders, (gpointer)((TestTries *)head->records->pdata[i])->test->group);
    return folders;
}

/* Returns how many tests pass on the base and were cut off here; the others have vanished. */
static guint report_missing(const VerdictContext *context)
{
    const SuiteTries *base = context->base.series, *head = context->head;
    gboolean stopped = may_have_stopped(context);
    g_autoptr(GHashTable) folders = folders_that_ran(head);
    guint missing = 0;

    if (base->unnamed_passes || head->unnamed_passes)
        return stopped && base->size > head->size ? base->size - head->size : 0;
    for (guint i = 0; i < base->records->len; i++) {
        const TestTries *before = base->records->pdata[i];
        if (!before->passes || test_is_synthetic(before->test) || tries_find(head, before->label))
            continue;
        if (stopped || (folders && !g_hash_table_contains(folders, before->test->group)))
            missing++;
        else
            add(context, FINDING_VANISHED, before->test->group, before->test->name,
                g_strdup_printf("passes on %s", context->on));
    }
    return missing;
}

/* Failures that are all excused may still hide what the suite never got to, or never named. */
static void report_hidden(const VerdictContext *context, gboolean subset, gboolean blocked)
{
    const SuiteTries *base = context->base.series, *head = context->head;
    guint missing = context->cut_off;
    Finding *finding = NULL;

    if (blocked)
        return;
    if (missing)
        finding =
            add_failure(context, "", "(tests not run)",
                        VERDICT(UNKNOWN, "the suite ended early: %u that pass%s on %s never ran",
                                missing, missing == 1 ? "es" : "", context->on));
    else if (!head->finished && (!base || (base->finished && !subset && base->size > head->size)))
        finding = add_failure(context, "", "(tests not run)",
                              VERDICT(UNKNOWN, "the suite ended early, so tests may not have run"));
    else if (head->unnamed_failures && !head->ok)
        finding = add_failure(context, "", "(unnamed failures)",
                              VERDICT(UNKNOWN, "the log counts %u more failures than it names",
                                      head->unnamed_failures));
    if (finding)
        finding->failures = finding->tries = head->suite_tries;
}

void triage_judge(const Triage *triage, const SuiteTries *head, Base base, gboolean subset,
                  GPtrArray *findings)
{
    VerdictContext context = {triage, head, base, triage->base_name, findings, 0};
    gboolean blocked = FALSE;

    if (base.series && !subset)
        context.cut_off = report_missing(&context);
    for (guint i = 0; i < head->records->len; i++) {
        const TestTries *record = head->records->pdata[i];
        if (!record->failures) {
            report_change(&context, record);
            continue;
        }
        report_failure(&context, record);
        blocked |= ((Finding *)findings->pdata[findings->len - 1])->blocking;
    }
    if (base.state != BASE_PENDING)
        report_hidden(&context, subset, blocked);
}

void triage_judge_lost(const Triage *triage, const SuiteTries *lost, const char *host,
                       GPtrArray *findings)
{
    const VerdictContext context = {.triage = triage, .head = lost, .findings = findings};
    g_autoptr(GHashTable) judged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    if (lost->host_fault)
        return;
    for (guint i = 0; i < findings->len; i++) {
        const Finding *other = findings->pdata[i];
        if (other->kind == FINDING_FAILURE && strcmp(other->suite, lost->suite) == 0 &&
            other->ranks == lost->ranks)
            g_hash_table_add(judged, test_id(other->group, other->name));
    }
    for (guint i = 0; i < lost->records->len; i++) {
        const TestTries *record = lost->records->pdata[i];
        if (!record->failures || g_hash_table_contains(judged, record->label) ||
            triage_rule(triage, lost, record->test))
            continue;
        Finding *finding = add_failure(
            &context, record->test->group, record->test->name,
            VERDICT(UNKNOWN, "the attempt on %s was then lost, and the next did not show it",
                    host));
        finding->tries = record_tries(record);
        finding->failures = record->failures;
        finding->suite_run_id = record->suite_run_id;
    }
}

static GHashTable *rules_that_match(const Triage *triage, const GPtrArray *all_series)
{
    GHashTable *used = g_hash_table_new(NULL, NULL);

    for (guint s = 0; triage->repo->known->len > 0 && s < all_series->len; s++) {
        const SuiteTries *series = all_series->pdata[s];
        for (guint i = 0; i < series->records->len; i++) {
            const TestTries *record = series->records->pdata[i];
            g_autoptr(GPtrArray) rules = repo_known_failures_of(triage->repo, record->test);
            for (guint r = 0; r < rules->len; r++) {
                if (known_failure_applies(rules->pdata[r], triage->job, series->suite,
                                          series->ranks))
                    g_hash_table_add(used, rules->pdata[r]);
            }
        }
    }
    return used;
}

static gboolean rule_had_its_chance(const Triage *triage, const KnownFailure *rule,
                                    const GPtrArray *all_series)
{
    gboolean applies = FALSE;

    for (guint s = 0; s < all_series->len; s++) {
        const SuiteTries *series = all_series->pdata[s];
        if (!known_failure_applies(rule, triage->job, series->suite, series->ranks))
            continue;
        /* Its test may be one that was not reached, or passed without being named. */
        if (!series->finished || series->unnamed_passes)
            return FALSE;
        applies = TRUE;
    }
    return applies;
}

void triage_unused_rules(const Triage *triage, const GPtrArray *all_series, GPtrArray *findings)
{
    g_autoptr(GHashTable) used = rules_that_match(triage, all_series);

    for (guint i = 0; i < triage->repo->known->len; i++) {
        const KnownFailure *rule = triage->repo->known->pdata[i];
        if (!g_hash_table_contains(used, rule) && rule_had_its_chance(triage, rule, all_series))
            findings_add(findings, FINDING_UNUSED_RULE, rule->suite, rule->ranks, "", rule->test,
                         g_strdup(rule->reason));
    }
}
