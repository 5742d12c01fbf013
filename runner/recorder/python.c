/* Reads the Python frames of a call through the interpreter's public functions. */
#include "runner/recorder/recorder.h"

#define PYTHON_FUNCTIONS(ROW)                                                                      \
    ROW(int, Py_IsInitialized, (void))                                                             \
    ROW(void *, PyGILState_GetThisThreadState, (void))                                             \
    ROW(int, PyGILState_Check, (void))                                                             \
    ROW(int, PyGILState_Ensure, (void))                                                            \
    ROW(void, PyGILState_Release, (int))                                                           \
    ROW(void *, PyEval_GetFrame, (void))                                                           \
    ROW(int, PyFrame_GetLineNumber, (void *))                                                      \
    ROW(void *, PyObject_GetAttr, (void *, void *))                                                \
    ROW(void *, PyUnicode_InternFromString, (const char *))                                        \
    ROW(const char *, PyUnicode_AsUTF8, (void *))                                                  \
    ROW(intptr_t, PyObject_Hash, (void *))                                                         \
    ROW(void, PyErr_Fetch, (void **, void **, void **))                                            \
    ROW(void, PyErr_Restore, (void *, void *, void *))                                             \
    ROW(void, Py_DecRef, (void *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration */
#define PYTHON_POINTER(result, name, parameters) result(*name) parameters;
static struct {
    PYTHON_FUNCTIONS(PYTHON_POINTER)
    void (*dump_traceback)(int, void *);
    void *none;
    void *f_code, *f_back, *co_filename, *co_name;
    uint32_t module;
} py;

bool python_is_present;

void python_start(void)
{
    bool has_all = true;

#define PYTHON_LOOK_UP(result, name, parameters)                                                   \
    has_all = has_all && (*(void **)&py.name = dlsym(RTLD_DEFAULT, #name));
    PYTHON_FUNCTIONS(PYTHON_LOOK_UP)
    if (has_all) {
        py.none = dlsym(RTLD_DEFAULT, "_Py_NoneStruct");
        *(void **)&py.dump_traceback = dlsym(RTLD_DEFAULT, "_Py_DumpTraceback");
        py.module = stack_module_of((Word)py.PyEval_GetFrame);
    }
    dlerror();
    python_is_present = has_all && py.none;
}

/* The object that holds an attribute keeps it alive for as long as it is needed here. */
static void *python_borrow(void *object, void *name)
{
    void *value = object && name ? py.PyObject_GetAttr(object, name) : NULL;

    py.Py_DecRef(value);
    return value == py.none ? NULL : value;
}

/* Stops at the first frame that is not in an installed package, as the cost grows with each. */
static void python_read_frames(PythonStack *stack)
{
    for (void *frame = py.PyEval_GetFrame(); frame && stack->count < PYTHON_FRAMES;
         frame = python_borrow(frame, py.f_back)) {
        void *code = python_borrow(frame, py.f_code);
        void *file = python_borrow(code, py.co_filename);
        void *function = python_borrow(code, py.co_name);
        const char *file_text = file ? py.PyUnicode_AsUTF8(file) : NULL;
        const char *function_text = function ? py.PyUnicode_AsUTF8(function) : NULL;
        int line = py.PyFrame_GetLineNumber(frame);

        if (!file_text || !function_text)
            break;
        if (*file_text == '<' && strstr(file_text, "importlib"))
            continue;
        stack->frames[stack->count].file = file_text;
        stack->frames[stack->count].function = function_text;
        stack->frames[stack->count++].line = line;
        stack->digest = record_mix(stack->digest, (uint64_t)py.PyObject_Hash(file) + line);
        if (!strstr(file_text, "/lib/python") && !strstr(file_text, "/lib64/python"))
            break;
    }
}

/* mpi4py drops the interpreter's lock for a call and takes it again right after, so taking it here
 * adds no new order of locks. For any other caller that is not known. */
bool python_walk(PythonStack *stack, bool from_mpi4py)
{
    void *type, *value, *traceback;

    if (!py.Py_IsInitialized() || !py.PyGILState_GetThisThreadState())
        return false;
    if (!from_mpi4py && !py.PyGILState_Check())
        return false;
    int state = py.PyGILState_Ensure();
    py.PyErr_Fetch(&type, &value, &traceback);
    if (!py.co_name) {
        py.f_code = py.PyUnicode_InternFromString("f_code");
        py.f_back = py.PyUnicode_InternFromString("f_back");
        py.co_filename = py.PyUnicode_InternFromString("co_filename");
        py.co_name = py.PyUnicode_InternFromString("co_name");
    }
    stack->count = 0;
    stack->digest = 1;
    python_read_frames(stack);
    stack->test = getenv("PYTEST_CURRENT_TEST");
    for (const char *at = stack->test; at && *at; at++)
        stack->digest = stack->digest * 31 + (unsigned char)*at;
    py.PyErr_Restore(type, value, traceback);
    py.PyGILState_Release(state);
    return stack->count > 0;
}

/* Keeps the native frames up to the last one outside the interpreter before Python's own begin. */
static void python_drop_interpreter(RecordSite *site)
{
    uint32_t kept = 0;

    while (kept < site->frame_count && kept < RECORD_FRAMES - PYTHON_FRAMES &&
           site->frames[kept].file != py.module)
        kept++;
    site->frame_count = kept;
}

static void python_add_frame(RecordSite *site, const char *file, const char *function, int line)
{
    RecordFrame frame = {record_intern(file), record_intern(function), (uint32_t)line};

    if (frame.file && frame.function && site->frame_count < RECORD_FRAMES)
        site->frames[site->frame_count++] = frame;
}

void python_add_frames(const PythonStack *stack, RecordSite *site)
{
    python_drop_interpreter(site);
    for (unsigned i = 0; i < stack->count; i++)
        python_add_frame(site, stack->frames[i].file, stack->frames[i].function,
                         stack->frames[i].line);
    site->test = stack->test ? record_intern(stack->test) : 0;
}

/* Takes the lines `  File "a.py", line 3 in f`. */
static void python_add_dumped_frames(char *text, RecordSite *site)
{
    char *rest = NULL;

    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *file = strchr(line, '"');
        char *number = file ? strstr(file, "\", line ") : NULL;
        char *function = number ? strstr(number, " in ") : NULL;

        if (!function)
            continue;
        *number = '\0';
        python_add_frame(site, file + 1, function + strlen(" in "),
                         (int)strtol(number + strlen("\", line "), NULL, 10));
    }
}

/* Only the function behind faulthandler is safe here, and it writes to a file descriptor. */
void python_add_crash_frames(RecordSite *site)
{
    static char text[8192];
    void *thread = python_is_present ? py.PyGILState_GetThisThreadState() : NULL;
    int ends[2];

    if (!thread || !py.dump_traceback || pipe2(ends, O_NONBLOCK | O_CLOEXEC))
        return;
    py.dump_traceback(ends[1], thread);
    ssize_t length = read(ends[0], text, sizeof text - 1);
    close(ends[0]);
    close(ends[1]);
    text[length < 0 ? 0 : length] = '\0';
    if (!strchr(text, '"'))
        return;
    python_drop_interpreter(site);
    python_add_dumped_frames(text, site);
}
