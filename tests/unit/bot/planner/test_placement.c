/* Builds that hold or want slots in, hosts out. The host "one" has two slots, and "two" has one. */
#include "bot/planner/placement.h"
#include "tests/unit/tries_text.h"

#define MOST 5

typedef struct {
    const char *title;
    struct {
        int pr;
        const char *holds, *wants, *kept_on;
    } builds[MOST];
    const char *hosts; /* of those that wait: "-" waits on, and "x" has none left */
    HostState one;
    BuildOutcome lost_on_one[2]; /* by the job of the first build */
} Row;

static const Row rows[] = {
    {"hosts fill in their order",
     {{.pr = 1}, {.pr = 1}, {.pr = 1}, {.pr = 1}},
     .hosts = "one one two -"},
    {"a large matrix does not keep a small one waiting",
     {{.pr = 1}, {.pr = 1}, {.pr = 1}, {.pr = 2}},
     .hosts = "one two - one"},
    {"slots that are held count",
     {{1, .holds = "one"}, {1, .holds = "one"}, {.pr = 1}, {.pr = 2}},
     .hosts = "- two"},
    {"a base waits for its head's host",
     {{1, .holds = "one"}, {1, .holds = "one"}, {2, .wants = "one"}},
     .hosts = "-"},
    {"and takes no other", {{1, .wants = "one"}}, .hosts = "x", .one.drained = TRUE},
    {"a kept build draws it", {{1, .kept_on = "two"}}, .hosts = "two"},
    {"a drained host gets nothing", {{.pr = 1}, {.pr = 2}}, .hosts = "two -", .one.drained = TRUE},
    {"an unhealthy host is the last resort",
     {{1, .holds = "two"}, {.pr = 2}},
     .hosts = "-",
     .one.unhealthy = TRUE},
    {"a host that lost it comes second",
     {{.pr = 1}},
     .hosts = "two",
     .lost_on_one = {ENDED_SITE_ERROR}},
    {"but has another chance",
     {{1, .wants = "one"}},
     .hosts = "one",
     .lost_on_one = {ENDED_SITE_ERROR}},
    {"and no third",
     {{1, .wants = "one"}},
     .hosts = "x",
     .lost_on_one = {ENDED_SITE_ERROR, ENDED_SITE_ERROR}},
    {"an upgrade uses no chance",
     {{.pr = 1}},
     .hosts = "one",
     .lost_on_one = {ENDED_RESTARTED, ENDED_RESTARTED}},
};

static void test_placement(gconstpointer data)
{
    const Row *row = data;
    g_autoptr(Config) config = tries_text_config("jobs: {app: {suites: {s: {programs: '*'}}}}");
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(SlotRequest));
    g_autoptr(GHashTable) states = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    g_autoptr(GString) hosts = g_string_new(NULL);
    Build builds[MOST], lost[2];

    g_hash_table_insert(states, "one", (gpointer)&row->one);
    for (int i = 0; i < 2; i++) {
        lost[i] = (Build){.commit = "c", .host = "one", .outcome = row->lost_on_one[i]};
        g_ptr_array_add(ended, &lost[i]);
    }
    for (int i = 0; i < MOST && row->builds[i].pr; i++) {
        builds[i] = (Build){.job_id = i,
                            .commit = "c",
                            .host = (char *)row->builds[i].holds,
                            .wanted_host = (char *)row->builds[i].wants,
                            .state = row->builds[i].holds ? BUILD_READY : BUILD_QUEUED};
        const SlotRequest slot = {.build = &builds[i],
                                  .pr = row->builds[i].pr,
                                  .kept_on = row->builds[i].kept_on,
                                  .job = repo_find_job(config->repos->pdata[0], "app")};
        g_array_append_val(slots, slot);
    }
    placement_assign(slots, states, ended);
    for (guint i = 0; i < slots->len; i++) {
        const SlotRequest *slot = &g_array_index(slots, SlotRequest, i);
        if (!slot->build->host)
            g_string_append_printf(hosts, "%s ",
                                   slot->chosen     ? slot->chosen->name
                                   : slot->hopeless ? "x"
                                                    : "-");
    }
    g_assert_cmpstr(g_strchomp(hosts->str), ==, row->hosts);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (guint i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *path = g_strconcat("/placement/", rows[i].title, NULL);
        g_test_add_data_func(g_strdelimit(path, " ", '-'), &rows[i], test_placement);
    }
    return g_test_run();
}
