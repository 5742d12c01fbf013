/* What the recorder saw while one command or one step ran, and what that adds to its tests.
 *
 * While it runs, feed the agent's records in and pass the stops back. Once it is over and its tests
 * are parsed, run the lookup script where the tests ran, and explain the suite with its output. */
#pragma once

#include "mpitally/result.h"

/* What becomes of the diagnoses of a test that passed. */
typedef enum { MPI_ERRORS_REPORT, MPI_ERRORS_BLOCK, MPI_ERRORS_IGNORE } MpiErrors;
/* Their names in that order, and a NULL. */
extern const char *const mpi_errors_names[];

/* All borrowed. */
typedef struct {
    const char *root;      /* the project's tree: frames below it are its own */
    const char *folder;    /* an MPI library below it was built by the job; or NULL */
    gboolean builds_mpi;   /* the job says so itself */
    gboolean parses_ranks; /* each rank's output is parsed by itself */
    gboolean lists_unrun;  /* the caller names the tests that never ran */
    MpiErrors mpi_errors;
} RecordingOptions;

typedef struct Recording Recording;

Recording *recording_new(const RecordingOptions *options);
/* Takes one of the agent's RECORD_WATCH_ records, and ignores any other. body ends in a NUL. */
void recording_take(Recording *recording, int type, const char *body, gsize len);
/* Takes the output, in its order with the records: some harnesses say only there what they run. */
void recording_take_output(Recording *recording, const char *bytes, gsize len);
/* The lines for the WATCH_STOPS_FILE that end the deadlocks proven since the last call, which the
 * caller frees; or NULL. */
char *recording_take_stops(Recording *recording);
/* Whether it has ever asked that for a launch of the invocation with this number. */
gboolean recording_has_stopped(const Recording *recording, int invocation);
/* For the provisional failures so far: says "deadlock" where the launcher tells only of our kill.
 */
void recording_explain_early(const Recording *recording, Suite *failures);
/* Ends the input. Returns a shell script that looks up source lines and ctest's names, which the
 * caller frees; or NULL where none is needed. The same input gives the same script. */
char *recording_lookup_script(Recording *recording, const Suite *suite);
/* Adds to the tests what their launches show, and fails those that only seemed to pass. lookup is
 * what the script printed: any bytes, or NULL. */
void recording_explain(Recording *recording, const char *lookup, Suite *suite);
/* Accepts NULL. */
void recording_free(Recording *recording);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

/* `mpitally parse`: the recorder around a command of this process. */

typedef struct LocalRecorder LocalRecorder;

/* Starts the agent that came with this program, and sets the recorder's variables in this process.
 * NULL where there is no agent or no temporary folder; the command then runs unrecorded. */
LocalRecorder *local_recorder_start(MpiErrors mpi_errors);
/* Readable when local_recorder_pump has work. */
int local_recorder_fd(const LocalRecorder *recorder);
/* output is what the command has printed since the last call. */
void local_recorder_pump(LocalRecorder *recorder, const char *output, gsize len);
/* Once the command is over. */
void local_recorder_explain(LocalRecorder *recorder, Suite *suite);
/* Accepts NULL. */
void local_recorder_free(LocalRecorder *recorder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(LocalRecorder, local_recorder_free)
