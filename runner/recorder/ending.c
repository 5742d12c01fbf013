/* Notes how a rank ends: by exit, or because MPI raised an error. The first ending stands, so that
 * a crash is not hidden by the MPI_Abort or the exit of a handler. */
#include "runner/recorder/recorder.h"

#define ERROR_TEXT_MAX 4096
/* MPICH cuts its text at 512 bytes, or later. */
#define ERROR_TEXT_CUT 500

static PER_THREAD bool ending_is_mine;

bool ending_claim(RecordEnd end, int code)
{
    RecordHead *head = &record->head;
    uint32_t none = END_NONE;

    if (!__atomic_compare_exchange_n(&head->end, &none, end, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_RELAXED))
        return false;
    ending_is_mine = true;
    repeat_forget_all();
    head->end_code = code;
    head->end_function[0] = head->end_reason[0] = '\0';
    head->end_site.frame_count = 0;
    head->ended_us = clock_us(CLOCK_REALTIME);
    return true;
}

/* An exit stands although later exit handlers make calls. */
SLOW void ending_withdraw(void)
{
    if (!ending_is_mine || record->head.end == END_EXIT)
        return;
    /* MPICH 5's MPI_Abort can return, and the rank runs on until the launcher kills it. */
    if (record->head.end == END_ABORT && !strcmp(record->head.end_function, "MPI_Abort"))
        return;
    ending_is_mine = false;
    record->head.end = END_NONE;
}

static void ending_set_function(const char *name)
{
    snprintf(record->head.end_function, sizeof record->head.end_function, "%s", name);
}

/* The outermost of MPI's functions is the one that the program called. */
void ending_name_function(const Stack *stack)
{
    if (current_call) {
        ending_set_function(record_function(current_call->entry->function)->name);
        return;
    }
    for (unsigned i = 0; i < stack->count; i++) {
        Dl_info info;

        if (!dladdr((void *)stack->addresses[i], &info) || !info.dli_sname)
            continue;
        const char *name = info.dli_sname + (*info.dli_sname == 'P');
        if (!strncmp(name, "MPI_", 4) && name[5] >= 'a')
            ending_set_function(name);
    }
}

void ending_locate(void)
{
    const RecordSite *site = current_call ? site_find(current_call->noted->site) : NULL;
    Stack stack = {0};

    if (site) {
        record->head.end_site = *site;
    } else {
        stack_walk(&stack, false);
        stack_to_frames(&stack, &record->head.end_site);
    }
    ending_name_function(&stack);
    record_flush();
}

static void ending_at_exit(int status, void *unused)
{
    (void)unused;
    if (!record)
        return;
    /* Some runtimes use faults, and recover from them. */
    if (record->head.end == END_SIGNAL && status == 0 && !ending_is_mine)
        record->head.end = END_NONE;
    if (ending_claim(END_EXIT, status & 0xff) &&
        (status & 0xff || record->head.phase != PHASE_FINALIZED))
        ending_locate();
    record_flush();
}

void ending_start(void)
{
    on_exit(ending_at_exit, NULL);
}

/* MPICH's text is a class and then a stack of lines, "function(line): reason", of which the last
 * says the most. Where that has no reason, or the text was cut, the class must do. */
static const char *ending_most_telling(char *text)
{
    char *stack = strstr(text, ", error stack:");

    if (!stack)
        return text;
    const char *last = strrchr(stack, '\n');
    const char *reason = last ? strstr(last, ": ") : NULL;
    *stack = '\0';
    return reason && reason[2] && strlen(stack + 1) + (stack - text) < ERROR_TEXT_CUT ? reason + 2
                                                                                      : text;
}

static bool ending_is_asked_for(const char *function)
{
    return !*function || !strcmp(function, "MPI_Abort") || strstr(function, "_call_errhandler");
}

static void ending_note_error(int code, const char *function)
{
    char text[ERROR_TEXT_MAX] = "";
    int length = 0, error_class = 0;

    if (!record || record->head.phase == PHASE_STARTING || !ending_claim(END_REFUSED, 1))
        return;
    ending_locate();
    /* MPICH's functions are called internal_Send or PMPI_Send. */
    const char *name = function ? strchr(function, '_') : NULL;
    if (name && !current_call)
        snprintf(record->head.end_function, sizeof record->head.end_function, "MPI%s", name);
    /* The code is then the program's own, and MPI must not be asked what it means. */
    if (ending_is_asked_for(record->head.end_function)) {
        record->head.end = END_ABORT;
        record->head.end_code = code;
        return;
    }
    MPI(Error_class, (Word)code, (Word)&error_class);
    MPI(Error_string, (Word)code, (Word)text, (Word)&length);
    record->head.end_code = error_class != abi.error_other && error_class != abi.error_intern;
    snprintf(record->head.end_reason, sizeof record->head.end_reason, "%.255s",
             ending_most_telling(text));
    record_flush();
}

/* MPICH passes every error through these two, which return unless the error is fatal. */
static int ending_pass_error(const char *hook, Word object, const char *function, int code)
{
    MpiFunction real = (MpiFunction)abi_next(hook);

    ending_note_error(code, function);
    int result = invoke(real, (const Word[MAX_ARGS]){object, (Word)function, (Word)code});
    if (record)
        ending_withdraw();
    return result;
}

EXPORTED int wrapper_error_on_comm(Word comm, const char *function, int code);
int wrapper_error_on_comm(Word comm, const char *function, int code)
{
    return ending_pass_error("MPIR_Err_return_comm", comm, function, code);
}
EXPORT_AS(wrapper_error_on_comm, MPIR_Err_return_comm);

EXPORTED int wrapper_error_on_window(Word window, const char *function, int code);
int wrapper_error_on_window(Word window, const char *function, int code)
{
    return ending_pass_error("MPIR_Err_return_win", window, function, code);
}
EXPORT_AS(wrapper_error_on_window, MPIR_Err_return_win);

/* Open MPI comes here for a fatal error, and for MPI_Abort, which has then claimed the ending. */
EXPORTED int wrapper_fatal_error(Word comm, int code);
int wrapper_fatal_error(Word comm, int code)
{
    MpiFunction real = (MpiFunction)abi_next("ompi_mpi_abort");

    if (record && record->head.phase < PHASE_FINALIZING && code > 0)
        ending_note_error(code, NULL);
    return invoke(real, (const Word[MAX_ARGS]){comm, (Word)code});
}
EXPORT_AS(wrapper_fatal_error, ompi_mpi_abort);
