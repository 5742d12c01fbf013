/* Decides what a job needs next: an attempt on the head, one on the base, or its end. It reads only
 * the database, so deciding again gives the same answer. */
#include "bot/scheduler/internal.h"

typedef struct {
    const Work *work;
    GPtrArray *attempts;
    const AttemptRow *head;
    GPtrArray *plan;
    GPtrArray *results;   /* of SuiteTries *: the head's */
    GPtrArray *base;      /* of SuiteTries *: those of the base that are known */
    BaseState base_state; /* for a suite that failed and is not among them */
    char *base_note;
} Case;

static void case_clear(Case *c)
{
    g_clear_pointer(&c->plan, g_ptr_array_unref);
    g_clear_pointer(&c->results, g_ptr_array_unref);
    g_clear_pointer(&c->base, g_ptr_array_unref);
    g_clear_pointer(&c->attempts, g_ptr_array_unref);
    g_free(c->base_note);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Case, case_clear)

static const AttemptRow *latest(const GPtrArray *attempts, const char *side)
{
    for (guint i = attempts->len; i-- > 0;) {
        if (is(((const AttemptRow *)attempts->pdata[i])->side, side))
            return attempts->pdata[i];
    }
    return NULL;
}

/* Whether earlier, from schedule_earlier_jobs, rests on a whole job whose suites all ran. */
static gboolean has_foundation(const Work *work, const GPtrArray *earlier)
{
    const JobRow *whole = earlier->len ? earlier->pdata[earlier->len - 1] : NULL;

    if (!whole || !whole->whole || !(is(whole->state, "passed") || is(whole->state, "failed")))
        return FALSE;
    for (guint i = 0; i < earlier->len; i++) {
        const char *state = ((const JobRow *)earlier->pdata[i])->state;
        if (is(state, "queued") || is(state, "running"))
            return FALSE;
    }
    g_autoptr(GPtrArray) attempts = schedule_attempts_of(work->store, whole->id);
    const AttemptRow *head = latest(attempts, "head");
    return head && is(head->outcome, "done");
}

/* The latest attempt on this head that ran all of the job and so knows its tests, or 0. */
static gint64 last_full_attempt(const Work *work, const JobRow *before)
{
    g_autoptr(GPtrArray) earlier = schedule_earlier_jobs(work->store, work->run, before);

    if (!has_foundation(work, earlier))
        return 0;
    const JobRow *whole = earlier->pdata[earlier->len - 1];
    return whole->only || whole->failed_only ? last_full_attempt(work, whole) : whole->attempt_id;
}

static GPtrArray *plan_for_head(const Work *work)
{
    const JobRow *job = work->job;
    GPtrArray *plan = plan_whole(work->config->spec, job->only_suite, job->only_ranks);

    if (!job->failed_only && !job->only)
        return plan;
    g_autoptr(GPtrArray) earlier = schedule_earlier_jobs(work->store, work->run, job);
    if (job->only) {
        g_autoptr(GPtrArray) results = ledger_all_series(work->store, last_full_attempt(work, job));
        plan_keep_matching(plan, work->config->spec, job->only, results);
    } else if (has_foundation(work, earlier)) {
        g_autoptr(GPtrArray) failures = ledger_failures(work->store, earlier);
        plan_keep_failed(plan, failures);
        /* What failed was not a suite of ours: an import, or a job on Jenkins. */
        if (plan->len == 0) {
            g_ptr_array_unref(plan);
            plan = plan_whole(work->config->spec, NULL, 0);
        }
    }
    return plan;
}

static void start_head(const Case *c)
{
    const Work *work = c->work;

    if (!placement_has_host(work, c->attempts, "head", work->run->merged, NULL)) {
        g_autofree char *why = placement_explain(work, c->attempts, "head", work->run->merged);
        work_end(work, "error", why);
        return;
    }
    g_autoptr(GPtrArray) plan = plan_for_head(work);
    work_request(work, "head", work->run->merged, plan);
    if (c->head)
        schedule_set_phase(work->store, work->job, "waiting for another host");
}

static gboolean has_failure(const SuiteTries *series)
{
    for (guint i = 0; i < series->records->len; i++) {
        if (((const TestTries *)series->records->pdata[i])->failures)
            return TRUE;
    }
    return FALSE;
}

static void give_up_base(Case *c, const char *format, const char *detail)
{
    c->base_state = BASE_UNAVAILABLE;
    c->base_note = g_strdup_printf(format, c->work->triage.base_name, detail);
}

/* Sees to it that the base will be run with this plan, or says why it cannot be. */
static void seek_base(Case *c, const GPtrArray *plan)
{
    const Work *work = c->work;
    const char *base = work->run->base, *fingerprint = c->head->fingerprint;
    const AttemptRow *own = latest(c->attempts, "base");
    gint64 sharer = ledger_baseline_pending(work->store, base, fingerprint);
    gboolean built = TRUE;

    ledger_baseline_build(work->store, base, fingerprint, work->run->created_ms, &built);
    c->base_state = BASE_PENDING;
    if (own && !own->outcome) {
        schedule_set_next(work->store, work->job->id, "wait", NULL, NULL);
    } else if (!built || (own && is(own->outcome, "build_failed"))) {
        give_up_base(c, "%s does not build%s", "");
    } else if (own && !attempt_was_unlucky(own)) {
        give_up_base(c, "%s could not be run: %s",
                     own->message ? own->message : "it gave no sound result for the same suites");
    } else if (sharer && scheduler_in_charge(work->scheduler, sharer)) {
        schedule_set_next(work->store, work->job->id, "share", base, NULL);
    } else if (placement_has_host(work, c->attempts, "base", base, NULL)) {
        work_request(work, "base", base, plan);
    } else {
        g_autofree char *why = placement_explain(work, c->attempts, "base", base);
        give_up_base(c, "%s could not be run: %s", why);
    }
}

static gboolean compares(const Work *work)
{
    return work->run->base && (work->repo->compare_base || work->run->kind == RUN_LOCAL);
}

/* Takes what is known of the base, for passing suites too, and asks for the failing ones that lack.
 */
static void compare(Case *c)
{
    const Work *work = c->work;
    g_autoptr(GPtrArray) plan = plan_new();
    gboolean lacking = FALSE;

    for (guint i = 0; i < c->results->len; i++) {
        const SuiteTries *head = c->results->pdata[i];
        gint64 attempt_id = ledger_baseline(work->store, work->run->base, c->head->fingerprint,
                                            head->suite, head->ranks);
        SuiteTries *base = ledger_series(work->store, attempt_id, head->suite, head->ranks);
        const SuiteSpec *spec = job_spec_suite(work->config->spec, head->suite);
        if (base) {
            g_ptr_array_add(c->base, base);
        } else if (has_failure(head)) {
            lacking = TRUE;
            if (spec)
                plan_add(plan, spec, head->ranks);
        }
    }
    if (lacking)
        seek_base(c, plan);
}

static GPtrArray *judge(const Case *c)
{
    GPtrArray *findings = findings_new();

    for (guint i = 0; i < c->results->len; i++) {
        const SuiteTries *head = c->results->pdata[i];
        const SuiteTries *known = tries_pick(c->base, head->suite, head->ranks);
        const SuiteSelection *target = plan_find(c->plan, head->suite, head->ranks);
        triage_judge(&c->work->triage, head, (Base){known ? BASE_READY : c->base_state, known},
                     target && target_is_subset(target), findings);
    }
    return findings;
}

static void publish_so_far(const Case *c, const char *phase)
{
    g_autoptr(GPtrArray) findings = judge(c);

    ledger_save(c->work->store, c->work->job, findings);
    schedule_set_phase(c->work->store, c->work->job, phase);
}

static gboolean ran_everything(const Case *c)
{
    g_autoptr(GPtrArray) whole = plan_whole(c->work->config->spec, NULL, 0);
    g_autofree char *wanted = plan_print(whole);

    return is(c->head->plan, wanted);
}

static gboolean matched_anything(const Case *c, const char *pattern)
{
    for (guint s = 0; s < c->results->len; s++) {
        const SuiteTries *series = c->results->pdata[s];
        for (guint i = 0; i < series->records->len; i++) {
            const TestTries *record = series->records->pdata[i];
            if (record->failures ||
                plan_pattern_fits(pattern, record->test->group, record->test->name))
                return TRUE;
        }
        if (series->unnamed_passes)
            return TRUE;
    }
    return FALSE;
}

/* The last line of defence against a false green: every suite of the plan has a result, and one
 * that is not good has a failure to show for it. */
static const char *find_gap(const Case *c)
{
    for (guint i = 0; i < c->plan->len && !tries_pick(c->results, "jenkins", 0); i++) {
        const SuiteSelection *target = c->plan->pdata[i];
        if (!tries_pick(c->results, target->suite, target->ranks))
            return "a suite gave no result";
    }
    for (guint i = 0; i < c->results->len; i++) {
        const SuiteTries *series = c->results->pdata[i];
        const SuiteSelection *target = plan_find(c->plan, series->suite, series->ranks);
        /* A pattern may fit nothing here, and a Jenkins job may be only a build. */
        gboolean rightly_empty = series->finished && !series->size && (!target || target->pattern);
        if (!series->ok && !has_failure(series) && !rightly_empty)
            return "a suite did not end well, and named no failure";
    }
    if (c->work->job->only && !matched_anything(c, c->work->job->only))
        return "no test fits the pattern that was asked for";
    return NULL;
}

/* An attempt that was left on the word of its log is the one kind whose failures are dropped. */
static void judge_lost_attempts(const Case *c, GPtrArray *findings)
{
    for (guint i = 0; i < c->attempts->len; i++) {
        const AttemptRow *attempt = c->attempts->pdata[i];
        if (!is(attempt->side, "head") || !attempt_was_unlucky(attempt) ||
            is(attempt->outcome, "suspect"))
            continue;
        g_autoptr(GPtrArray) results = ledger_all_series(c->work->store, attempt->id);
        for (guint s = 0; s < results->len; s++)
            triage_judge_lost(&c->work->triage, results->pdata[s], attempt->host, findings);
    }
}

static void conclude(const Case *c)
{
    const Work *work = c->work;
    g_autoptr(GPtrArray) findings = judge(c);
    const char *gap = find_gap(c);
    gboolean whole = work->job->whole || (!gap && ran_everything(c));

    judge_lost_attempts(c, findings);
    if (whole) {
        triage_unused_rules(&work->triage, c->results, findings);
    } else if (!gap) {
        g_autoptr(GPtrArray) earlier = schedule_earlier_jobs(work->store, work->run, work->job);
        g_autoptr(GPtrArray) failures = ledger_failures(work->store, earlier);
        whole = has_foundation(work, earlier);
        if (whole)
            plan_carry(c->plan, c->results, failures, findings);
    }
    ledger_save(work->store, work->job, findings);
    schedule_describe_job(work->store, work->job, whole, c->base_note);
    if (findings_block(findings))
        work_end(work, "failed", NULL);
    else
        work_end(work, gap ? "error" : "passed", gap);
}

/* No rule and no verdict excuses a build: without one, nothing was tested. */
static void conclude_build(Case *c)
{
    const Work *work = c->work;
    g_autoptr(GPtrArray) nothing = plan_new();
    g_autoptr(GPtrArray) findings = findings_new();
    const char *on = work->triage.base_name;
    gboolean built = FALSE;
    gboolean known =
        compares(work) && ledger_baseline_build(work->store, work->run->base, c->head->fingerprint,
                                                work->run->created_ms, &built);
    if (compares(work) && !known)
        seek_base(c, nothing);

    gboolean pending = c->base_state == BASE_PENDING;
    Finding *finding =
        findings_add(findings, "failure", "build", 0, "", "(build)",
                     known ? g_strdup_printf(built ? "%s builds" : "%s does not build either", on)
                           : g_strdup(pending        ? ""
                                      : c->base_note ? c->base_note
                                                     : "not compared with a base"));
    finding->verdict = g_strdup(pending ? NULL : !known ? "unknown" : built ? "new" : "base");
    finding->blocking = TRUE;
    finding->tries = finding->failures = 1;
    finding->try_id = ledger_first_try(work->store, c->head->id);
    ledger_save(work->store, work->job, findings);
    if (pending) {
        g_autofree char *phase = g_strdup_printf("building %s", on);
        schedule_set_phase(work->store, work->job, phase);
        return;
    }
    schedule_describe_job(work->store, work->job, work->job->whole, c->base_note);
    if (known && !built)
        work_end(work, "error", finding->note);
    else
        work_end(work, "failed", NULL);
}

static void weigh_results(Case *c)
{
    const Work *work = c->work;

    c->plan = plan_parse(c->head->plan);
    c->results = ledger_all_series(work->store, c->head->id);
    if (!c->head->outcome) {
        c->base_state = BASE_PENDING;
        publish_so_far(c, c->results->len == c->plan->len ? "retrying" : NULL);
        return;
    }
    if (compares(work))
        compare(c);
    if (c->base_state == BASE_PENDING) {
        g_autofree char *phase = g_strdup_printf("comparing with %s", work->triage.base_name);
        publish_so_far(c, phase);
    } else {
        conclude(c);
    }
}

static void decide(const Work *work)
{
    g_auto(Case) c = {.work = work,
                      .attempts = schedule_attempts_of(work->store, work->job->id),
                      .base = g_ptr_array_new_with_free_func((GDestroyNotify)tries_free)};

    c.head = latest(c.attempts, "head");
    schedule_set_next(work->store, work->job->id, "wait", NULL, NULL);
    if (!work->config)
        work_end(work, "error", "the job is no longer in the configuration");
    else if (work->run->kind == RUN_BISECT)
        bisect_decide(work, c.attempts);
    else if (!c.head || attempt_was_unlucky(c.head))
        start_head(&c);
    else if (is(c.head->outcome, "build_failed"))
        conclude_build(&c);
    else if (is(c.head->outcome, "cancelled") || is(c.head->outcome, "conflict"))
        work_end(work, is(c.head->outcome, "conflict") ? "failed" : "cancelled", c.head->message);
    else if (c.head->outcome || ledger_has_failures(work->store, c.head->id))
        weigh_results(&c);
}

gboolean decide_step(Scheduler *scheduler, GError **error)
{
    g_autoptr(GPtrArray) jobs = schedule_jobs_to_decide(scheduler->store);

    for (guint i = 0; i < jobs->len; i++) {
        const JobRow *job = jobs->pdata[i];
        if (!scheduler_in_charge(scheduler, job->run_id))
            continue;
        store_begin(scheduler->store);
        g_autoptr(Work) work = work_load(scheduler, job->id);
        if (work)
            decide(work);
        if (!scheduler_commit(scheduler, error))
            return FALSE;
    }
    return store_check(scheduler->store, error);
}
