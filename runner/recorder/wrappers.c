/* The functions that the program calls in place of MPI's, but for those of repeat.c. Both MPI_X and
 * PMPI_X are here, because most Fortran bindings call only the latter. */
#include "runner/recorder/recorder.h"

#define WRAPPER(symbol, function, form)                                                            \
    EXPORTED int wrapper_##symbol(WRAPPER_PARAMETERS);                                             \
    int wrapper_##symbol(WRAPPER_PARAMETERS)                                                       \
    {                                                                                              \
        Word args[MAX_ARGS] = WRAPPER_ARGS;                                                        \
        return intercept(function, form, args, WRAPPER_CALLER, args);                              \
    }                                                                                              \
    EXPORT_AS(wrapper_##symbol, symbol);

#define WRAP_PLAIN(name, kind, mode, roles)                                                        \
    WRAPPER(MPI_##name, FUNCTION_##name, 0)                                                        \
    WRAPPER(PMPI_##name, FUNCTION_##name, FORM_PROFILING)

#define WRAP_ONLY_LARGE(name, kind, mode, roles)                                                   \
    WRAPPER(MPI_##name##_c, FUNCTION_##name, FORM_LARGE)                                           \
    WRAPPER(PMPI_##name##_c, FUNCTION_##name, FORM_LARGE | FORM_PROFILING)

#define WRAP_LARGE(name, kind, mode, roles)                                                        \
    WRAP_PLAIN(name, kind, mode, roles) WRAP_ONLY_LARGE(name, kind, mode, roles)

RECORD_FUNCTIONS(WRAP_PLAIN, WRAP_LARGE, WRAP_NOTHING, WRAP_ONLY_LARGE)
