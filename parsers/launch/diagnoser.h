/* The diagnoses of one launch while they are being written. */
#pragma once

#include "parsers/launch/world.h"

typedef struct {
    const World *world;
    LaunchResolver resolver;
    gpointer resolver_data;
    GPtrArray *diagnoses;
} Diagnoser;

GPtrArray *diagnosis_list_new(void);
/* Returns a diagnosis that the list owns. */
LaunchDiagnosis *diagnoser_add(Diagnoser *diagnoser, LaunchDiagnosisKind kind, const char *format,
                               ...) G_GNUC_PRINTF(3, 4);
/* Lists a call in a diagnosis, together with those of other ranks at the same place. */
void diagnoser_cite(Diagnoser *diagnoser, LaunchDiagnosis *diagnosis, RankCall call);
void diagnoser_cite_site(Diagnoser *diagnoser, LaunchDiagnosis *diagnosis, int rank,
                         const char *function, const RecordSite *site);
/* "MPI_Allreduce", or "H5Dwrite (MPI_Allreduce)" where the project calls a library. */
char *diagnoser_name_call(Diagnoser *diagnoser, RankCall call);
char *diagnoser_name_site(Diagnoser *diagnoser, int rank, const char *function,
                          const RecordSite *site);
/* " on the communicator from MPI_Comm_split"; empty for MPI_COMM_WORLD. */
char *diagnoser_on_comm(const Diagnoser *diagnoser, RankCall call);
