/* unittest and pytest hold their failures' tracebacks back until the end. When one of those
 * failures has stranded the other ranks, that end never comes, so a rank prints them before it is
 * stopped. */
#include "runner/recorder/recorder.h"

/* Also the time that the other ranks get to notice the stop, before the launcher kills them. */
#define PYTHON_FAILURES_MS (6 * RECORD_TICK_MS)

static const char python_failures_script[] =
    "import gc, sys\n"
    "def show(found):\n"
    "    names = [kind.__name__ for kind in type(found).__mro__]\n"
    "    if 'TextTestResult' in names and found.failures + found.errors:\n"
    "        found.stream.write('\\n')\n"
    "        found.printErrors()\n"
    "        found.stream.flush()\n"
    "    if 'TerminalReporter' in names and {'failed', 'error'} & set(found.stats):\n"
    "        capture = found.config.pluginmanager.getplugin('capturemanager')\n"
    "        if capture:\n"
    "            capture.suspend_global_capture()\n"
    "        found.write_line('')\n"
    "        found.summary_errors()\n"
    "        found.summary_failures()\n"
    "        found.flush()\n"
    "try:\n"
    "    kinds = ('TextTestResult', 'TerminalReporter')\n"
    "    bases = tuple(getattr(sys.modules[module], kind) for module, kind in\n"
    "                  zip(('unittest', '_pytest.terminal'), kinds) if module in sys.modules)\n"
    "    for found in gc.get_objects():\n"
    "        if issubclass(type(found), bases):\n"
    "            show(found)\n"
    "except Exception:\n"
    "    pass\n";

static void *python_failures_run(void *unused)
{
    int (*take_lock)(void), (*run)(const char *, void *);

    *(void **)&take_lock = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    *(void **)&run = dlsym(RTLD_DEFAULT, "PyRun_SimpleStringFlags");
    if (take_lock && run) {
        take_lock();
        run(python_failures_script, NULL);
    }
    return unused;
}

/* On a thread of its own, since the interpreter's lock may never come. */
void python_print_failures(void)
{
    const struct timespec patience = {.tv_nsec = PYTHON_FAILURES_MS * 1000000L};
    pthread_t thread;

    if (python_is_present && !pthread_create(&thread, NULL, python_failures_run, NULL))
        nanosleep(&patience, NULL);
}
