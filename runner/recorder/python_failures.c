/* unittest and pytest hold their failures' tracebacks back until the end. When one of those
 * failures has stranded the other ranks, that end never comes, so a rank prints them before it is
 * stopped. */
#include "runner/recorder/ancestor.h"
#include "runner/recorder/recorder.h"

/* Also the time that the other ranks get to notice the stop, before the launcher kills them. */
#define PYTHON_FAILURES_MS (6 * RECORD_TICK_MS)

/* clang-format off */
static const char python_failures_script[] =
    "import gc, os, sys\n"
    "def loaded(module, name):\n"
    "    return getattr(sys.modules.get(module), name, ())\n"
    "def flatten(tests):\n"
    "    for test in tests:\n"
    "        is_suite = isinstance(test, loaded('unittest', 'BaseTestSuite'))\n"
    "        yield from flatten(test) if is_suite else [test.id()]\n"
    "def note_tests_left():\n"
    "    left = []\n"
    "    for frame in sys._current_frames().values():\n"
    "        while frame:\n"
    "            name, local = frame.f_code.co_name, frame.f_locals\n"
    "            suite = local.get('self') if name == 'run' and 'index' in local else None\n"
    "            if isinstance(suite, loaded('unittest', 'TestSuite')):\n"
    "                left += flatten(suite._tests[local['index'] + 1:])\n"
    "            if name == 'pytest_runtestloop' and 'i' in local:\n"
    "                left += [item.nodeid for item in local['session'].items[local['i'] + 1:]]\n"
    "            frame = frame.f_back\n"
    "    entries = ['parent=' + os.environ['" ANCESTOR_VARIABLE "'], 'count=%d' % len(left)]\n"
    "    entries += ['arg=' + name for name in left]\n"
    "    path = '%s/u%016x' % (os.environ['" RECORD_DIR_VARIABLE "'], int.from_bytes(os.urandom(8), 'big'))\n"
    "    with open(path, 'wb') as note:\n"
    "        note.write(''.join(entry + chr(0) for entry in entries).encode())\n"
    "    os.rename(path, path + '" ANCESTOR_SUFFIX "')\n"
    "def show(found):\n"
    "    if isinstance(found, loaded('unittest', 'TextTestResult')):\n"
    "        if found.failures + found.errors:\n"
    "            found.stream.writeln()\n"
    "            found.printErrors()\n"
    "            found.stream.flush()\n"
    "    elif {'failed', 'error'} & set(found.stats):\n"
    "        capture = found.config.pluginmanager.getplugin('capturemanager')\n"
    "        if capture:\n"
    "            capture.suspend_global_capture()\n"
    "        found.write_line('')\n"
    "        found.summary_errors()\n"
    "        found.summary_failures()\n"
    "        found.flush()\n"
    "def show_failures():\n"
    "    kinds = loaded('unittest', 'TextTestResult'), loaded('_pytest.terminal', 'TerminalReporter')\n"
    "    for found in gc.get_objects():\n"
    "        if issubclass(type(found), kinds):\n"
    "            show(found)\n"
    "for step in note_tests_left, show_failures:\n"
    "    try:\n"
    "        step()\n"
    "    except Exception:\n"
    "        pass\n";
/* clang-format on */

static void *python_failures_run(void *unused)
{
    int (*is_up)(void), (*take_lock)(void), (*run)(const char *, void *);

    *(void **)&is_up = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    *(void **)&take_lock = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    *(void **)&run = dlsym(RTLD_DEFAULT, "PyRun_SimpleStringFlags");
    /* mpi4py calls MPI_Finalize after the interpreter has gone. */
    if (is_up && take_lock && run && is_up()) {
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
