/* What each of Slurm's answers comes to. */
#include <string.h>

#include "runner/hosts/batch/slurm_state.h"

#define GOES_ON (-1)

static void test_no_ending_is_a_success(void)
{
    static const struct {
        const char *line;
        const char *log;
        int code;
        const char *words;
    } cases[] = {
        {"7 RUNNING N/A UNLIMITED None", "", GOES_ON, NULL},
        {"7 PENDING N/A 30:00 Resources", "", GOES_ON, NULL},
        {"7 PENDING N/A 30:00 QOSMaxJobsPerUserLimit", "", GOES_ON, NULL},
        {"7 PENDING N/A 30:00 ReqNodeNotAvail, Reserved for maintenance", "", GOES_ON, NULL},
        {"7 PENDING N/A 30:00 InvalidAccount", "", GOES_ON, NULL},
        {"7 PENDING N/A 30:00 PartitionNodeLimit", "", GOES_ON, NULL},
        {"7 POWER_UP_NODE N/A 30:00 None", "", GOES_ON, NULL},
        {"7 REVOKED N/A 30:00 None", "", GOES_ON, NULL},
        {"", "error: Detected 1 oom-kill event(s) in StepId=7.batch", HOST_SITE, "out of memory"},
        {"", "error: Detected 1 oom_kill event in StepId=7.batch", HOST_SITE, "out of memory"},
        {"7 PENDING N/A 30:00 QOSMaxWallDurationPerJobLimit", "", HOST_UNFIT, "never start"},
        {"7 PENDING N/A 30:00 launch failed requeued held", "", HOST_UNFIT, "never start"},
        {"7 RUNNING 2026-01-02T03:04:05 30:00 None", "", HOST_SITE, "pre-empted"},
        {"7 CANCELLED 2026-01-02T03:04:05 30:00 None", "", HOST_SITE, "pre-empted"},
        {"7 CANCELLED N/A 30:00 None", "", HOST_CANCELLED, "job 7 was cancelled"},
        {"7 TIMEOUT N/A 30:00 TimeLimit", "CANCELLED AT", HOST_SITE, "time limit of 30:00"},
        {"7 NODE_FAIL N/A 30:00 NodeDown", "", HOST_SITE, "lost a node"},
        {"7 OUT_OF_MEMORY N/A 30:00 OutOfMemory", "", HOST_SITE, "out of memory"},
        {"7 FAILED N/A 30:00 JobLaunchFailure", "", HOST_UNFIT, "workdir"},
        {"7 FAILED N/A 30:00 NonZeroExitCode", "Exec format error", HOST_SITE, "Exec format"},
        {"7 COMPLETED N/A 30:00 None", "", HOST_SITE, "before its work was done"},
        {"7 NOVEL N/A 30:00 None", "", HOST_SITE, "NOVEL"},
        {"7 COMPLETING N/A 30:00 None", "DUE TO PREEMPTION", HOST_SITE, "pre-empted"},
        {"", "", HOST_SITE, "forgotten"},
        {"CLUSTER: lab", "*** JOB 7 ON n1 CANCELLED AT 03:04 ***", HOST_CANCELLED, "cancelled"},
        {"", "*** JOB 7 ON n1 CANCELLED AT 03:04 DUE TO TIME LIMIT ***", HOST_SITE, "time limit"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        SlurmJob job = slurm_job_pick((char *[]){(char *)cases[i].line, NULL});
        g_auto(QueueAnswer) answer = {0};

        g_test_message("%s", cases[i].line);
        slurm_job_answer(&job, cases[i].log, &answer);
        if (cases[i].code == GOES_ON) {
            g_assert_no_error(answer.ending);
        } else {
            g_assert_error(answer.ending, HOST_ERROR, cases[i].code);
            g_assert_nonnull(strstr(answer.ending->message, cases[i].words));
        }
    }
}

static void test_of_twins_the_living_one_counts(void)
{
    char *lines[] = {"9 COMPLETED N/A 1:00 None", "8 RUNNING N/A 1:00 None",
                     "10 PENDING N/A 1:00 Priority", NULL};
    SlurmJob job = slurm_job_pick(lines);

    g_assert_cmpstr(job.id, ==, "8");
    g_assert_cmpint(job.stage, ==, SLURM_RUNS);
}

static void test_a_siblings_copy_counts_before_a_revoked_one(void)
{
    char *lines[] = {"8 REVOKED N/A 1:00 None", "8 TIMEOUT N/A 1:00 TimeLimit", NULL};

    g_assert_cmpint(slurm_job_pick(lines).stage, ==, SLURM_ENDED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/slurm/no-ending-is-a-success", test_no_ending_is_a_success);
    g_test_add_func("/slurm/of-twins-the-living-one-counts", test_of_twins_the_living_one_counts);
    g_test_add_func("/slurm/a-siblings-copy-counts",
                    test_a_siblings_copy_counts_before_a_revoked_one);
    return g_test_run();
}
