/* The functions that the program calls in place of MPI's. Both MPI_X and PMPI_X are here, because
 * most Fortran bindings call only the latter. */
#include "runner/recorder/recorder.h"

#define WRAPPER_PARAMETERS                                                                         \
    Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k,        \
        Word l, Word m

#define WRAPPER(symbol, function, form)                                                            \
    EXPORTED int wrapper_##symbol(WRAPPER_PARAMETERS);                                             \
    int wrapper_##symbol(WRAPPER_PARAMETERS)                                                       \
    {                                                                                              \
        Word args[MAX_ARGS] = {a, b, c, d, e, f, g, h, i, j, k, l, m};                             \
        return intercept(function, form, args, (Word)__builtin_return_address(0));                 \
    }                                                                                              \
    EXPORT_AS(wrapper_##symbol, symbol);

#define WRAP_PLAIN(name, kind, mode, roles)                                                        \
    WRAPPER(MPI_##name, FUNCTION_##name, 0)                                                        \
    WRAPPER(PMPI_##name, FUNCTION_##name, FORM_PROFILING)

#define WRAP_LARGE(name, kind, mode, roles)                                                        \
    WRAP_PLAIN(name, kind, mode, roles)                                                            \
    WRAPPER(MPI_##name##_c, FUNCTION_##name, FORM_LARGE)                                           \
    WRAPPER(PMPI_##name##_c, FUNCTION_##name, FORM_LARGE | FORM_PROFILING)

RECORD_FUNCTIONS(WRAP_PLAIN, WRAP_LARGE)
