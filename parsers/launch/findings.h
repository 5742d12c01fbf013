/* The diagnoses of one launch while they are being written. */
#pragma once

#include "parsers/launch/world.h"

typedef struct {
    const World *world;
    LaunchResolver resolver;
    gpointer resolver_data;
    GPtrArray *diagnoses;
} Findings;

GPtrArray *findings_list_new(void);
/* Returns a diagnosis that the list owns. */
LaunchDiagnosis *findings_add(Findings *findings, LaunchDiagnosisKind kind, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Lists a call in a diagnosis, together with those of other ranks at the same place. */
void findings_cite(Findings *findings, LaunchDiagnosis *diagnosis, RankCall call);
void findings_cite_site(Findings *findings, LaunchDiagnosis *diagnosis, int rank,
                        const char *function, const RecordSite *site);
/* "MPI_Allreduce", or "H5Dwrite (MPI_Allreduce)" where the project calls a library. */
char *findings_name_call(Findings *findings, RankCall call);
char *findings_name_site(Findings *findings, int rank, const char *function,
                         const RecordSite *site);
/* " on the communicator from MPI_Comm_split"; empty for MPI_COMM_WORLD. */
char *findings_on_comm(const Findings *findings, RankCall call);
