/* What bot:override makes of a job's result. Pure. */
#pragma once

#include "bot/model/report.h"

/* One finding that does not block. */
typedef struct {
    gint64 id;  /* grows with time */
    char *kind; /* finding_kind_name() */
    char *suite;
    int ranks;
    gint64 name_id;
    char *who;
    char *reason;
} Override;

/* Whether the job has ended, and is red only through its findings. One that could not be tested is
 * not: nobody has seen what it would have found. */
gboolean override_may_cover(const ReportJob *job);
/* How many of its findings block. */
guint override_count_blocking(const ReportJob *job);
/* overrides is of Override *. The findings that they name stop blocking, and a job that has no
 * other passes. */
void override_apply(ReportJob *job, const GPtrArray *overrides);
