/* Takes a crashing thread's frames from inside, then steps aside: the earlier handler is put back
 * and gets the signal just as it would have, with none of the recorder's frames on the stack. */
#include "runner/recorder/recorder.h"

#define CRASH_STACK_BYTES (256 * 1024)

/* Where glibc keeps the message of a failed assert. */
typedef struct {
    unsigned size;
    char text[];
} AbortMessage;

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction crash_earlier[NSIG];
static AbortMessage **crash_abort_message;
static PER_THREAD sigjmp_buf *crash_escape;

static void crash_leave_walk(int signal_number)
{
    (void)signal_number;
    /* Another thread's fault comes again once the walk is over. */
    if (crash_escape)
        siglongjmp(*crash_escape, 1);
}

static void crash_note_reason(void)
{
    RecordHead *head = &record->head;

    if (!crash_abort_message || !*crash_abort_message)
        return;
    strncpy(head->end_reason, (*crash_abort_message)->text, sizeof head->end_reason - 1);
}

/* A call through a bad pointer leaves nothing to unwind from, but its return address is at hand. */
static void crash_add_caller(Stack *stack, const ucontext_t *context)
{
#if defined(__x86_64__)
    stack->addresses[stack->count] = *(const Word *)context->uc_mcontext.gregs[REG_RSP] - 1;
    stack->count++;
#elif defined(__aarch64__)
    stack->addresses[stack->count++] = context->uc_mcontext.regs[30] - 1;
#else
    (void)stack, (void)context;
#endif
}

/* A smashed stack can crash the unwinder, which must not change how the process dies. */
static void crash_note_frames(const ucontext_t *context)
{
    static Stack stack;
    static volatile int steps_tried;
    struct sigaction escape = {.sa_handler = crash_leave_walk, .sa_flags = SA_NODEFER | SA_ONSTACK};
    struct sigaction on_segv, on_bus;
    sigjmp_buf resume;
    sigset_t faults, blocked;

    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    sigaction(SIGSEGV, &escape, &on_segv);
    sigaction(SIGBUS, &escape, &on_bus);
    pthread_sigmask(SIG_UNBLOCK, &faults, &blocked);
    steps_tried = 0;
    crash_escape = &resume;
    sigsetjmp(resume, 0);
    if (steps_tried++ == 0)
        stack_walk(&stack, true);
    if (steps_tried <= 2) {
        steps_tried = 2;
        if (stack.count == 0 || (stack.count == 1 && !stack_module_of(stack.addresses[0])))
            crash_add_caller(&stack, context);
        stack_to_frames(&stack, &record->head.end_site);
        ending_name_function(&stack);
        python_add_crash_frames(&record->head.end_site);
    }
    crash_escape = NULL;
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    sigaction(SIGSEGV, &on_segv, NULL);
    sigaction(SIGBUS, &on_bus, NULL);
}

static void crash_handle(int signal_number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    struct sigaction ours;

    sigaction(signal_number, &crash_earlier[signal_number], &ours);
    if (record && ending_claim(END_SIGNAL, signal_number)) {
        crash_note_frames(context);
        if (signal_number == SIGABRT)
            crash_note_reason();
        record_flush();
    }
    /* A fault repeats itself on return. A signal that was sent has to be sent again. */
    if (!(ours.sa_flags & SA_SIGINFO) || info->si_code <= 0 || signal_number == SIGABRT)
        raise(signal_number);
    errno = saved_errno;
}

/* Without a stack of its own, a handler cannot run after a stack overflow. */
static void crash_provide_stack(void)
{
    static char memory[CRASH_STACK_BYTES];
    stack_t present, ours = {.ss_sp = memory, .ss_size = sizeof memory};

    if (!sigaltstack(NULL, &present) && (present.ss_flags & SS_DISABLE))
        sigaltstack(&ours, NULL);
}

void crash_start(void)
{
    struct sigaction ours = {.sa_sigaction = crash_handle, .sa_flags = SA_SIGINFO | SA_ONSTACK};

    crash_abort_message = dlsym(RTLD_DEFAULT, "__abort_msg");
    dlerror();
    crash_provide_stack();
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++) {
        struct sigaction *earlier = &crash_earlier[crash_signals[i]];

        if (!sigaction(crash_signals[i], NULL, earlier) && earlier->sa_handler != SIG_IGN)
            sigaction(crash_signals[i], &ours, NULL);
    }
}
