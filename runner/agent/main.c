/* mpitally-agent runs a job's steps on a build host. Only mpitally starts it; see protocol.h. */
#include "runner/agent/agent.h"

#ifdef __SANITIZE_ADDRESS__
/* The leak check traces its own process, which a sandbox or a stack tool gets in the way of. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}
#endif

/* The mark comes from the folder's path, so everybody must spell that alike. */
static const char *true_path(const char *folder)
{
    const char *real = realpath(folder, NULL);
    return real ? real : folder;
}

int main(int argc, char **argv)
{
    const char *command = argc > 2 ? argv[1] : "";

    if (strcmp(command, "rank") == 0 && argc > 5)
        return rank_main(argv[2], (int)strtol(argv[3], NULL, 10), argv[4], argv + 5);
    if (strcmp(command, "run") == 0 && argc == 4)
        return run_main(argv[2], argv[3], false);
    if (strcmp(command, "resume") == 0 && argc == 4)
        return run_main(argv[2], argv[3], true);
    if (strcmp(command, "serve") == 0 && argc == 3)
        return serve_main(argv[2]);
    if (strcmp(command, "work") == 0 && argc == 3)
        return work_main(true_path(argv[2]));
    if (strcmp(command, "stacks") == 0 && argc == 4)
        return stacks_main(true_path(argv[2]), argv[3]);
    if (strcmp(command, "watch") == 0 && argc == 3)
        return watch_main(argv[2]);
    if (strcmp(command, "sweep") == 0 && argc == 3) {
        sweep_node(true_path(argv[2]));
        return 0;
    }
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return fputs(AGENT_GREETING, stdout) < 0;
    fputs("mpitally-agent runs jobs for mpitally, which starts it by itself.\n", stderr);
    return 2;
}
