/* What automake's parallel harness leaves unsaid: `make check` prints only "FAIL: name" for a test
 * that failed, and nothing at all for one that is still running. */
#include "runner/agent/agent.h"

#define TEST_LOGS_MAX 500

/* Beside each test's log, a .trs file has its result. */
void automake_send_failed(Run *run, const LiveInvocation *invocation)
{
    AUTO_LIST results = {0};
    int sent = 0;

    tree_glob("**/*.trs", &results);
    list_sort(&results);
    for (size_t i = 0; i < results.count && sent < TEST_LOGS_MAX; i++) {
        const char *path = results.items[i];
        AUTO_BYTES text = {0};

        if (bytes_load(&text, path) &&
            (strstr(text.data, "test-result: FAIL") || strstr(text.data, "test-result: ERROR"))) {
            AUTO_STRING log = format_new("%.*s.log", (int)(strlen(path) - strlen(".trs")), path);

            test_log_send(run, invocation, log);
            sent++;
        }
    }
}

/* Borrowed: the word after an option in a command line, or NULL. */
static const char *option_value(const Bytes *words, const char *option)
{
    for (size_t at = 0, next; at < words->len; at = next) {
        next = at + strlen(words->data + at) + 1;
        if (next < words->len && strcmp(words->data + at, option) == 0)
            return words->data + next;
    }
    return NULL;
}

void automake_add_running_test(pid_t pid, List *names)
{
    AUTO_BYTES words = {0};

    proc_load(&words, pid, "cmdline");
    if (option_value(&words, "--test-name") && option_value(&words, "--trs-file"))
        list_add(names, "%s", option_value(&words, "--test-name"));
}

/* Every test runs under a driver, whose options automake's manual fixes. A driver's subshells have
 * the same ones. */
void automake_send_running(Run *run, const LiveInvocation *invocation)
{
    AUTO_STRING mark = format_new("%s/%d", run->mark, invocation->number);
    AUTO_LIST logs = {0};
    size_t count;
    Process *all = processes_find(mark, &count);

    for (size_t i = 0; i < count && logs.count < TEST_LOGS_MAX; i++) {
        AUTO_BYTES words = {0};

        proc_load(&words, all[i].pid, "cmdline");
        const char *name = option_value(&words, "--test-name");
        const char *file = option_value(&words, "--log-file");
        if (!name || !file || !option_value(&words, "--trs-file"))
            continue;
        AUTO_STRING link = format_new("/proc/%d/cwd", (int)all[i].pid);
        AUTO_STRING dir = realpath(link, NULL);
        AUTO_STRING log = format_new("%s/%s", dir ? dir : ".", file);
        if (list_sorted_has(&logs, log))
            continue;
        list_add(&logs, "%s", log);
        list_sort(&logs);
        record_add_text(&run->pending, RECORD_RUNNING, invocation->number, -1, "%s", name);
        test_log_send(run, invocation, log);
    }
    free(all);
}
