/* What the records of a test's MPI launches show, as part of its Evidence. All strings are clean
 * and owned. */
#pragma once

#include "mpitally/util/json.h"

/* One call, at one place, by the ranks that share it. */
typedef struct {
    GArray *ranks;      /* of int, ascending */
    char *call;         /* "MPI_Recv" */
    char *library_call; /* "H5Dwrite", where the project reaches MPI through that; or NULL */
    char *file;         /* of the project's innermost frame; or NULL */
    int line;
} DiagnosisCall;

typedef struct {
    char *kind; /* "deadlock", "mismatch", ... */
    char *text;
    GPtrArray *calls; /* of DiagnosisCall * */
} Diagnosis;

/* The latest calls of ranks that made the same ones. */
typedef struct {
    GArray *ranks; /* of int, ascending */
    GStrv calls;   /* oldest first */
} LastCalls;

/* Both copy and clean their strings. The call is borrowed, and has no rank yet. */
Diagnosis *diagnosis_new(const char *kind, const char *text);
DiagnosisCall *diagnosis_add_call(Diagnosis *diagnosis, const char *call, const char *file,
                                  int line);
void diagnosis_free(Diagnosis *diagnosis);
/* "deadlock: TEXT", then a line for each call. The caller frees it. */
char *diagnosis_describe(const Diagnosis *diagnosis);
/* Only its calls, in the form of Evidence's stacks; NULL where it has none. */
char *diagnosis_as_stacks(const Diagnosis *diagnosis);
/* diagnosis_describe for all of an array, or NULL where that is NULL. */
char *diagnoses_describe(const GPtrArray *diagnoses);

/* Takes the calls. It has no rank yet. */
LastCalls *last_calls_new(GStrv calls);
void last_calls_free(LastCalls *last);

/* The caller frees each result. Reading gives NULL for an absent or empty array. */
cJSON *diagnoses_to_json(const GPtrArray *diagnoses);
GPtrArray *diagnoses_from_json(const cJSON *array);
cJSON *last_calls_to_json(const GPtrArray *all);
GPtrArray *last_calls_from_json(const cJSON *array);
