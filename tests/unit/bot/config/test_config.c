/* Reading a configuration, and the questions that it answers. */
#include <glib/gstdio.h>
#include <string.h>

#include "bot/config/schema.h"
#include "mpitally/util/files.h"

#define FULL "tests/fixtures/config/full.yml"
#define REPO(text) "repos:\n a/b:\n  " text "\n"
#define JOB(text) REPO("jobs:\n   j:\n    " text)
#define SUITE(text) JOB("suites:\n     s: " text)
#define WITH_JOBS(text) REPO("jobs: {j: {build: make, matrix: {m: [mpich, ompi]}}}\n  " text)

static Config *parse(const char *text, gssize len)
{
    g_autoptr(GError) error = NULL;
    Config *config =
        config_parse("/site/ci.yml", text, len < 0 ? strlen(text) : (gsize)len, &error);

    g_assert_no_error(error);
    return config;
}

static char *read_text(const char *path)
{
    char *text = NULL;
    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

static Config *parse_full(void)
{
    g_autofree char *text = read_text(FULL);
    return parse(text, -1);
}

static void assert_refused(const char *text, const char *place, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *start = g_strconcat("/site/ci.yml:", place, NULL);

    if (config_parse("/site/ci.yml", text, strlen(text), &error))
        g_error("accepted: %.300s", text);
    if (!g_str_has_prefix(error->message, start) || !strstr(error->message, words))
        g_error("wanted %s and \"%s\", got: %s", place, words, error->message);
}

static void assert_vector(GStrv vector, const char *expected)
{
    g_autofree char *joined = g_strjoinv("|", vector);
    g_assert_cmpstr(joined, ==, expected);
}

static void assert_jobs(GPtrArray *taken, const char *expected)
{
    g_autoptr(GPtrArray) jobs = taken;
    g_autofree char **names = g_new0(char *, jobs->len + 1);

    for (guint i = 0; i < jobs->len; i++)
        names[i] = ((JobConfig *)jobs->pdata[i])->spec->name;
    assert_vector(names, expected);
}

static void test_site_and_hosts(void)
{
    g_autoptr(Config) config = parse_full();
    g_auto(GStrv) secrets = config_secret_paths(config);
    const HostSpec *here = config_find_host(config, "here");
    const HostSpec *far = config_find_host(config, "far");

    g_assert_cmpstr(config->state_dir, ==, "/site/var/state");
    g_assert_cmpstr(config->forge.url, ==, "https://git.example.org/api/v3");
    g_assert_cmpint(config->forge.app_id, ==, 5000000000);
    g_assert_cmpstr(config->web.listen, ==, "127.0.0.1:8490");
    assert_vector(secrets, "/site/ci.yml|/site/app.pem|/etc/hook|/site/j.token");
    g_assert_true(here->sandbox.enabled && !here->sandbox.network && !far->sandbox.enabled);
    assert_vector(here->sandbox.read, "/site/opt");
    g_assert_cmpint(here->min_free_bytes, ==, 1536 << 20);
    g_assert_cmpstr(here->workdir, ==, "/site/work");
    g_assert_cmpstr(far->workdir, ==, "work");
    assert_vector(far->ssh_options, "-p|2222");
    assert_vector(config_find_host(config, "cluster")->env, "A=4.10");
}

static void test_jobs(void)
{
    g_autoptr(Config) config = parse_full();
    const RepoConfig *repo = config_find_repo(config, "LAB/app");
    const JobConfig *job = repo->jobs->pdata[0];
    const JobConfig *custom = repo_find_job(repo, "app/custom");
    const CustomKey *key = custom->custom->pdata[0];

    assert_vector(job->spec->matrix, "mpi=mpich|version=4.10");
    g_assert_cmpstr(job->spec->build, ==, "make all");
    g_assert_cmpstr(job->spec->setup, ==, "export MPICC=mpicc.$mpi");
    g_assert_true(job->hosts->len == 2 && job->hosts->pdata[0] == config_find_host(config, "far"));
    g_assert_cmpuint(custom->hosts->len, ==, 3);
    g_assert_true(repo_find_job(repo, "old")->hosts->pdata[0] ==
                  config_find_host(config, "jenkins"));
    g_assert_cmpstr(job_spec_suite(job->spec, "py")->custom->fail, ==, "^bad (?<name>\\S+)$");
    g_assert_cmpstr(key->variable, ==, "MPITALLY_CUSTOM_NET_MOD");
    g_assert_true(g_regex_match(key->pattern, "ucx", 0, NULL));
    g_assert_false(g_regex_match(key->pattern, "ofi; rm", 0, NULL) ||
                   g_regex_match(key->pattern, "ucx\n", 0, NULL));
    assert_vector(repo->blocking, "new|flaky");
    assert_vector(repo->allow_manage, "");
}

static void test_selection(void)
{
    g_autoptr(Config) config = parse_full();
    const RepoConfig *repo = config_pick_repo(config, NULL, NULL);
    const char *all = "app/mpich/4.10|app/mpich/5|app/openmpi/4.10";

    assert_jobs(repo_automatic_jobs(repo, "topic"), "old");
    assert_jobs(repo_select_jobs(repo, "v5", "APP"), all);
    assert_jobs(repo_select_jobs(repo, NULL, "quick"), all);
    assert_jobs(repo_select_jobs(repo, NULL, "app/*/5"), "app/mpich/5");
    assert_jobs(repo_select_jobs(repo, NULL, "*/openmpi"), "app/openmpi/4.10");
    assert_jobs(repo_select_jobs(repo, NULL, "app/Custom"), "app/custom");
    assert_jobs(repo_select_jobs(repo, NULL, "app/c*"), "");
    assert_jobs(repo_select_jobs(repo, NULL, "app/mp"), "");
    assert_jobs(repo_select_jobs(repo, "topic", "most"), "");
    g_assert_cmpstr(repo_nearest_job(repo, "app/5/mpich"), ==, "app/mpich/5");
    g_assert_cmpstr(repo_nearest_job(repo, "app/mpch"), ==, "app/mpich");
    g_assert_null(repo_nearest_job(repo, "something"));
}

static void test_durations(void)
{
    static const struct {
        const char *text;
        gint64 ms;
    } good[] = {{"90", 90000},        {"90s", 90000},          {"5 min", 300000},
                {"1h30m", 5400000},   {"1 H 30 Min", 5400000}, {"1.5h", 5400000},
                {"1:30:00", 5400000}, {"250ms", 250},          {"2 days", 172800000}};
    static const char *const bad[] = {"1:30", "1h30", "30m1h", "-5", "1,5h", "1e3", "h", "1.2.3"};

    for (guint i = 0; i < G_N_ELEMENTS(good); i++) {
        g_autofree char *text = g_strconcat("bench_time: ", good[i].text, NULL);
        g_autoptr(Config) config = parse(text, -1);
        g_assert_cmpint(config->host_retry_ms, ==, good[i].ms);
    }
    for (guint i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autofree char *text = g_strconcat("bench_time: ", bad[i], NULL);
        assert_refused(text, "1:13:", "takes a duration");
    }
}

static void test_saved_forms(void)
{
    static const char *const forms[] = {
        "\xEF\xBB\xBFsite: x\r\nweb:\r\n  listen: 80\r\n", "---\nsite: x\n...\n---\n",
        "#\u00A0a comment\nx-a: \"\u00A0\"\nsite: x", "{\n\t\"site\":\"x\",\n\t\"web\": null\n}",
        ".a: &a {site: y}\n.b: &b {site: x}\n<<: [*b, *a]"};

    for (guint i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(Config) config = parse(forms[i], -1);
        g_assert_cmpstr(config->site, ==, "x");
        g_assert_true(config->forge.kind == FORGE_LOCAL && config_find_host(config, "local"));
    }
    g_autoptr(Config) wide = parse("\xFF\xFEs\0i\0t\0e\0:\0 \0x\0", 16);
    g_assert_cmpstr(wide->site, ==, "x");
}

static void test_mistakes(void)
{
    static const char *const rows[][3] = {
        {"", "1:1:", "empty"},
        {"- a", "1:1:", "takes a mapping"},
        {"site: a\nsite: b", "2:1:", "duplicate key"},
        {"site: a\n---\nsite: b", "3:1:", "second YAML document"},
        {"site: a\n# caf\xE9 \n", "2:", "UTF-8"},
        {"web:\n\tlisten: 80", "2:1:", "not tabs"},
        {"site: \"a\\0b\"", "1:7:", "NUL"},
        {"web: {}\nsite:\u00A0a\nx-a: b", "3:", "line 2 has a no-break space"},
        {"web:\n\u00A0\u00A0listen: 80", "2:1:", "no-break space"},
        {JOB("setup: export A=1\u00A0B=2"), "5:12:", "no-break space"},
        {JOB("branches: main, v5"), "5:15:", "only * and ?"},
        {JOB("branches: [main, \"v[0-9]*\"]"), "5:22:", "only * and ?"},
        {JOB("branches: \"!main\""), "5:15:", "only * and ?"},
        {JOB("branches: refs/heads/main"), "5:15:", "only * and ?"},
        {JOB("branches: main|v5"), "5:15:", "only * and ?"},
        {JOB("branches: .*"), "5:15:", "only * and ?"},
        {"hosts:\n h:\n  sandbox:", "3:3:", "no value"},
        {"x-a: &a [*a]", "1:10:", "no anchor"},
        {"site: ../x", "1:7:", "letters, digits"},
        {"site: label", "1:7:", "is a command"},
        {"forge: {kind: gitlab}", "1:15:", "unknown kind"},
        {"forge: {kind: gitea}", "1:8:", "\"url\""},
        {"forge: {kind: local, token_file: t}", "1:22:", "has no key"},
        {"forge: {url: \"https://me:pw@x\"}", "1:14:", "password"},
        {"forge: {poll: 0}", "1:15:", "above zero"},
        {"web: {listen: \"x:99999\"}", "1:15:", "ADDRESS:PORT"},
        {"formats: {tap: {pass: x}}", "1:11:", "built-in"},
        {"formats: {f: {pass: \"(\"}}", "1:21:", "regular expression"},
        {"formats: {f: {pass: x}}", "1:14:", "name"},
        {"hosts: {h: {address: x}}", "1:13:", "kind ssh has"},
        {"hosts: {h: {kind: ssh}}", "1:12:", "\"address\""},
        {"hosts: {h: {kind: ssh, address: -oX}}", "1:33:", "ssh_options"},
        {"hosts: {h: {slots: 0}}", "1:20:", "from 1 to"},
        {"hosts: {h: {}, H: {}}", "1:16:", "ignore case"},
        {"repos: {../b: {}}", "1:9:", "OWNER/NAME"},
        {REPO("blocking: [unknown]"), "3:13:", "must hold \"new\""},
        {REPO("allow: {test: writ}"), "3:17:", "did you mean \"write\""},
        {REPO("allow:\n   manage:"), "4:4:", "no value"},
        {REPO("jobs: {a/../b: {build: x}}"), "3:10:", "job's name"},
        {REPO("jobs: {j/A: {build: x}, j: {build: x, matrix: {m: a}}}"), "3:27:", "ignore case"},
        {WITH_JOBS("aliases: {x: j/mpch}"), "4:16:", "did you mean \"j/mpich\""},
        {WITH_JOBS("aliases: {j/ompi: j}"), "4:13:", "already the name"},
        {WITH_JOBS("watch: {branch: main, jobs: k}"), "4:31:", "names no job"},
        {WITH_JOBS("expected_failures: {test: t}"), "4:22:", "\"reason\""},
        {WITH_JOBS("expected_failures: {job: k, reason: r}"), "4:28:", "unknown job"},
        {WITH_JOBS("expected_failures: {xfail_conf: absent}"), "4:35:", "cannot read"},
        {JOB("setup: x"), "5:5:", "needs build or suites"},
        {JOB("build: ! grep FAIL log"), "5:12:", "starts with !"},
        {JOB("hosts: locl"), "5:12:", "did you mean \"local\""},
        {JOB("matrix: {MPI: a}"), "5:14:", "lower-case"},
        {JOB("matrix: {m: [a/b]}"), "5:18:", "no \"/\""},
        {JOB("matrix: {m: []}"), "5:17:", "no values"},
        {JOB("{matrix: {m: a}, env: {m: b}}"), "5:15:", "both"},
        {JOB("{matrix: {m: [a, b]}, exclude: {m: c}}"), "5:40:", "unknown matrix value"},
        {JOB("{matrix: {m: a}, exclude: {m: a}}"), "5:31:", "leaves no job"},
        {JOB("env: {MPITALLY_PR: 1}"), "5:11:", "set by mpitally"},
        {JOB("artifacts: ../x"), "5:16:", "inside the tree"},
        {JOB("custom: {k: \"a)|(b\"}"), "5:17:", "regular expression"},
        {JOB("{custom: {k: a}, automatic: yes}"), "5:33:", "only when it is named"},
        {JOB("suites: {Build: {run: x}}"), "5:14:", "cannot be called"},
        {SUITE("{run: x, timout: 5}"), "6:18:", "(did you mean \"timeout\"?)"},
        {SUITE("{run: x, programs: y}"), "6:9:", "not both"},
        {SUITE("{run: x, program_timeout: 5}"), "6:35:", "goes with programs"},
        {SUITE("{harness: ctst}"), "6:19:", "\"ctest\""},
        {SUITE("{harness: ctest, run: x}"), "6:31:", "does not go with harness"},
        {SUITE("{harness: ctest, ranks: 2}"), "6:33:", "name their own counts"},
        {SUITE("{harness: ctest, args: -I 1}"), "6:32:", "cannot be among the args"},
        {SUITE("{harness: mpich, parallel: true}"), "6:36:", "use shards"},
        {SUITE("{run: x, test_timeout: 5}"), "6:32:", "goes with harness"},
        {SUITE("{run: x, shards: 2}"), "6:26:", "can be listed"},
        {SUITE("{run: x, ranks: [2, 2]}"), "6:29:", "twice"},
        {SUITE("{run: x, format: [tap, exit]}"), "6:26:", "unknown format among several"},
        {SUITE("{run: x, format: \"tap,\"}"), "6:26:", "no value"},
        {SUITE("{run: x, format: []}"), "6:26:", "no value"},
        {SUITE("{run: x, format: ctset}"), "6:26:", "\"ctest\""},
    };

    for (guint i = 0; i < G_N_ELEMENTS(rows); i++)
        assert_refused(rows[i][0], rows[i][1], rows[i][2]);
}

static char *with_matrix(int axes, const char *build)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, JOB("build: %s\n    matrix:"), build);
    for (int i = 0; i < axes; i++)
        g_string_append_printf(text, "     k%d: [a, b]\n", i);
    return g_string_free(text, FALSE);
}

static void test_limits(void)
{
    g_autofree char *brackets = g_strnfill(500000, '[');
    g_autofree char *script = g_strnfill(500000, 'x');
    g_autofree char *most = with_matrix(10, "make");
    g_autofree char *more = with_matrix(11, "make");
    g_autofree char *vast = with_matrix(32, "make");
    g_autofree char *heavy = with_matrix(10, script);
    g_autoptr(GString) laughs = g_string_new("x-0: &a0 [x, x]\n");
    g_autoptr(Config) config = parse(most, -1);
    g_autoptr(GError) error = NULL;

    g_assert_cmpuint(((RepoConfig *)config->repos->pdata[0])->jobs->len, ==, 1024);
    assert_refused(more, "4:4:", "1,024 jobs");
    assert_refused(vast, "7:6:", "1,024 jobs");
    assert_refused(heavy, "5:5:", "64 MiB");
    assert_refused(brackets, "1:33:", "32 levels");
    for (int i = 1; i < 30; i++)
        g_string_append_printf(laughs, "x-%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_refused(laughs->str, "", "100,000 nodes");
    g_assert_null(config_load("/dev/zero", &error));
    g_assert_nonnull(strstr(error->message, "1 MiB"));
}

static const char *excuse(const Config *config, const char *job, const char *group,
                          const char *name)
{
    const RepoConfig *repo = config->repos->pdata[0];
    const Test test = {.group = group, .name = name, .synthetic = *name == '('};
    g_autoptr(GPtrArray) rules = repo_known_failures_of(repo, &test);

    for (guint i = 0; i < rules->len; i++) {
        const KnownFailure *rule = rules->pdata[i];
        if (known_failure_applies(rule, job, "py", 4))
            return rule->reason;
    }
    return NULL;
}

static void test_expected_failures(void)
{
    g_autoptr(Config) config = parse_full();
    g_autoptr(Config) broad = parse(WITH_JOBS("expected_failures: {suite: py, reason: r}"), -1);

    g_assert_cmpstr(excuse(config, "app/mpich/5", "io", "open"), ==, "ROMIO");
    g_assert_null(excuse(config, "app/openmpi/4.10", "io", "open"));
    g_assert_null(excuse(config, "app/mpich/5", "radio", "open"));
    g_assert_cmpstr(excuse(broad, "j/ompi", "", "any"), ==, "r");
    g_assert_null(excuse(broad, "j/ompi", "", "(no tests)"));
}

static void test_the_index_finds_every_rule_that_matches(void)
{
    static const char *const patterns[] = {
        "^bcast ",      "cast",       "^i?bcast", "^ab*c",    "put|get",
        "^(i|p)ring 4", "(?i)BCAST",  "x{0}get",  "[(]|ring", "\\x62cast",
        "^(long)?get ", "^p.t\\d* 4", "^g+et",    ""};
    static const char *const names[] = {"bcast 4", "ibcast 2", "ac",      "abbc",
                                        "put 4",   "get",      "iring 4", "longget 1"};
    g_autofree char *dir = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(dir, "xfail.conf", NULL);
    g_autofree char *text = g_strdup_printf(
        REPO("jobs: {m: {build: x}}\n  expected_failures: [{xfail_conf: %s},"
             " {test: 'coll*b?ast*', reason: r}, {test: get, reason: r}, {suite: s, reason: r}]"),
        path);
    g_autoptr(GString) lines = g_string_new(NULL);

    for (guint i = 0; i < G_N_ELEMENTS(patterns); i++)
        g_string_append_printf(lines, "* * * * * /%s/ xfail=r coll/testlist\n", patterns[i]);
    files_write(path, lines->str, -1, NULL);
    g_autoptr(Config) config = parse(text, -1);
    const RepoConfig *repo = config->repos->pdata[0];

    for (guint n = 0; n < G_N_ELEMENTS(names); n++) {
        const Test test = {.group = "coll", .name = names[n]};
        g_autoptr(GPtrArray) found = repo_known_failures_of(repo, &test);
        guint count = 0;
        for (guint i = 0; i < repo->known->len; i++) {
            if (known_failure_matches(repo->known->pdata[i], &test))
                g_assert_true(count < found->len && found->pdata[count++] == repo->known->pdata[i]);
        }
        g_assert_cmpuint(count, ==, found->len);
    }
    remove(path);
    remove(dir);
}

static void test_xfail_conf(void)
{
    g_autofree char *dir = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(dir, "xfail.conf", NULL);
    g_autofree char *text = g_strdup_printf(
        REPO("jobs: {m/ch4: {build: x, matrix: {n: [ofi, ucx], c: [asan, asan2]}}}\n"
             "  expected_failures: {xfail_conf: %s}"),
        path);
    g_autoptr(GError) error = NULL;

    files_write(
        path,
        "# Comment\r\n\r\n"
        "* * asan ch4:ofi *  /^(i|p)?ring /  xfail=issue1  coll/testlist.dtp\r\n"
        "m-.*-ucx * * * * sed -i \"s+\\(^put .*\\)+\\1 xfail=issue2+g\" test/mpi/rma/testlist\n"
        "* * * * solaris /^get/ xfail=issue3 rma/testlist\n",
        -1, NULL);
    g_autoptr(Config) config = parse(text, -1);
    g_assert_cmpstr(excuse(config, "m/ch4/ofi/asan", "./coll", "iring 4 -type=MPI_INT"), ==,
                    "issue1");
    g_assert_null(excuse(config, "m/ch4/ofi/asan", "./coll", "iring 4"));
    g_assert_null(excuse(config, "m/ch4/ucx/asan", "rma", "put 2 -type=MPI_INT"));
    g_assert_cmpstr(excuse(config, "m/ch4/ucx/asan", "rma", "put"), ==, "issue2");
    g_assert_null(excuse(config, "m/ch4/ofi/asan2", "./coll", "iring 4 -type=MPI_INT"));
    g_assert_null(excuse(config, "m/ch4/ucx/asan", "./coll", "iring 4 -type=MPI_INT"));
    g_assert_null(excuse(config, "m/ch4/ofi/asan", "./errors/coll", "iring 4 -type=MPI_INT"));
    g_assert_null(excuse(config, "m/ch4/ofi/asan", "./coll", "ring2 4 -type=MPI_INT"));
    g_assert_null(excuse(config, "m/ch4/ofi/asan", "./rma", "get 2"));

    files_write(path, "* * * * * /^get [0-9]* arg=-n=16 env=A=1/ xfail=issue5 rma/testlist\n", -1,
                NULL);
    g_autoptr(Config) by_words = parse(text, -1);
    g_assert_cmpstr(excuse(by_words, "m/ch4/ofi/asan", "./rma", "get 2 -n=16 A=1"), ==, "issue5");
    g_assert_null(excuse(by_words, "m/ch4/ofi/asan", "./rma", "get 2 -n=8 A=1"));

    /* Lines end in CR alone, and the console has named the list. */
    files_write(path, "# Comment\r* * * * * /^reduce 10/ xfail=issue4 coll/testlist.collalgo\r", -1,
                NULL);
    g_autoptr(Config) listed = parse(text, -1);
    const RepoConfig *repo = listed->repos->pdata[0];
    Test reduce = {.group = "./coll",
                   .name = "reduce 10",
                   .status = TEST_FAILED,
                   .evidence = &(Evidence){.list = "testlist.collalgo"}};
    g_assert_true(repo_expects_failure(repo, "m/ch4/ofi/asan", "s", 0, &reduce));
    reduce.name = "reduce 10 MPIR_CVAR_REDUCE_INTRA_ALGORITHM=binomial";
    reduce.evidence->list = "testlist";
    g_assert_false(repo_expects_failure(repo, "m/ch4/ofi/asan", "s", 0, &reduce));
    reduce.evidence->list = "testlist.collalgo,testlist";
    g_assert_false(repo_expects_failure(repo, "m/ch4/ofi/asan", "s", 0, &reduce));
    reduce.evidence = NULL;
    g_assert_false(repo_expects_failure(repo, "m/ch4/ofi/asan", "s", 0, &reduce));

    files_write(path, "\n* * * /^short/ xfail=x rma/testlist\n", -1, NULL);
    g_assert_null(config_parse("ci.yml", text, strlen(text), &error));
    g_assert_nonnull(strstr(error->message, "xfail.conf:2:1: expected five conditions"));
    files_remove_tree(dir, NULL);
}

static void cross_off(GHashTable *documented, const char *prefix, const Key *keys)
{
    for (const Key *key = keys; key->name; key++) {
        g_autofree char *path = g_strconcat(prefix, key->name, NULL);
        g_autofree char *inside = g_strconcat(path, key->named ? ".*." : ".", NULL);
        if (!g_hash_table_remove(documented, path))
            g_error("docs/reference/configuration.md lacks the key %s", path);
        /* The patterns of a format are described once, under "formats". */
        if (key->keys && (key->named || key->keys != format_keys))
            cross_off(documented, inside, key->keys);
    }
}

static void test_manual(void)
{
    g_autofree char *page = read_text("docs/reference/configuration.md");
    g_auto(GStrv) lines = g_strsplit(page, "\n", -1);
    g_autoptr(GHashTable) documented = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) prefix = g_string_new(NULL);

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, "`", 3);
        if (g_str_has_prefix(*line, "## `"))
            g_string_printf(prefix, "%s.", parts[1]);
        else if (g_str_has_prefix(*line, "| `"))
            g_hash_table_add(documented, g_strconcat(prefix->str, parts[1], NULL));
    }
    cross_off(documented, "", config_keys);
    g_autoptr(GList) unknown = g_hash_table_get_keys(documented);
    g_assert_cmpstr(unknown ? unknown->data : NULL, ==, NULL);

    const char *example = strstr(page, "```yaml\n") + strlen("```yaml\n");
    g_autoptr(Config) config = parse(example, strstr(example, "```") - example);
    g_assert_cmpuint(((RepoConfig *)config->repos->pdata[0])->jobs->len, ==, 3);
}

static void test_ready_configurations(void)
{
    static const char *const typed[][2] = {{"openmpi", "ompi/gnu"},
                                           {"mpich", "mpich/ch4/most"},
                                           {"oshmpi", "oshmpi/mpich/builtin"},
                                           {"hdf5", "hdf5/openmpi"},
                                           {"mpi4py", "mpi4py/mpich"}};

    for (guint i = 0; i < G_N_ELEMENTS(typed); i++) {
        g_autofree char *path = g_strdup_printf("configs/projects/%s.yml", typed[i][0]);
        g_autofree char *text = read_text(path);
        g_autoptr(Config) config = parse(text, -1);
        g_autoptr(GPtrArray) jobs = repo_select_jobs(config->repos->pdata[0], NULL, typed[i][1]);
        g_assert_cmpuint(jobs->len, >, 0);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/config/site-and-hosts-get-their-values", test_site_and_hosts);
    g_test_add_func("/config/a-matrix-expands-into-jobs", test_jobs);
    g_test_add_func("/config/jobs-are-found-as-people-type-them", test_selection);
    g_test_add_func("/config/durations-as-people-write-them", test_durations);
    g_test_add_func("/config/files-as-people-save-them", test_saved_forms);
    g_test_add_func("/config/a-mistake-has-its-place-and-cause", test_mistakes);
    g_test_add_func("/config/limits-are-named", test_limits);
    g_test_add_func("/config/expected-failures-excuse-only-what-they-name", test_expected_failures);
    g_test_add_func("/config/xfail-conf-in-both-forms", test_xfail_conf);
    g_test_add_func("/config/the-index-finds-every-rule-that-matches",
                    test_the_index_finds_every_rule_that_matches);
    g_test_add_func("/config/the-manual-has-exactly-the-keys", test_manual);
    g_test_add_func("/config/ready-configurations-load", test_ready_configurations);
    return g_test_run();
}
