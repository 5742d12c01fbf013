/* Joins the logs of jobs. No file stays open between two pieces. */
#include "bot/report/whole_log.h"

#include "bot/report/logs.h"
#include "mpitally/build_dir.h"
#include "mpitally/util/text.h"

typedef struct {
    char *heading; /* or NULL, as is path */
    char *path;
} LogPart;

struct WholeLog {
    gboolean raw;
    GQueue parts;  /* of LogPart *: those that are left */
    gint64 offset; /* in the first */
};

static void part_free(gpointer data)
{
    LogPart *part = data;

    g_free(part->heading);
    g_free(part->path);
    g_free(part);
}

WholeLog *whole_log_new(gboolean raw)
{
    WholeLog *log = g_new0(WholeLog, 1);

    log->raw = raw;
    return log;
}

void whole_log_free(WholeLog *log)
{
    if (!log)
        return;
    while (log->parts.length > 0)
        part_free(g_queue_pop_head(&log->parts));
    g_free(log);
}

/* Takes both strings. */
static void add_part(WholeLog *log, char *heading, char *path)
{
    LogPart *part = g_new(LogPart, 1);

    part->heading = heading;
    part->path = path;
    g_queue_push_tail(&log->parts, part);
}

void whole_log_add_file(WholeLog *log, const char *path)
{
    add_part(log, NULL, g_strdup(path));
}

/* remark may be NULL. */
static char *heading_new(const char *place, const char *what, const char *remark)
{
    g_autofree char *text = g_strconcat("==> ", place, ": ", what, " <==\n", remark,
                                        remark && *remark ? "\n" : "", NULL);

    return text_clean(text, -1);
}

static void add_build(WholeLog *log, Store *store, const ReportJob *job, const Build *build)
{
    g_autofree char *dir = store_build_dir(store, build->run_id, build->id);
    g_autoptr(GPtrArray) steps = logs_suite_runs(store, build);
    g_autofree char *place =
        build->side == SIDE_HEAD || build->side == SIDE_EXTRA
            ? g_strdup_printf("%s on %s", job->name, build->host)
            : g_strdup_printf("%s on %s, %s %.7s", job->name, build->host,
                              build->side == SIDE_BASE ? "base" : "commit", build->commit);

    if (logs_were_removed(store, job, build)) {
        add_part(log, heading_new(place, "the logs were removed by gc", NULL), NULL);
        return;
    }
    for (guint i = 0; i < steps->len; i++) {
        const SuiteRun *step = steps->pdata[i];
        g_autofree char *title = logs_step_title(step);
        add_part(log, heading_new(place, title, NULL),
                 build_dir_log_path(dir, step->step, NULL, -1));
    }
    if (build->message)
        add_part(log, heading_new(place, "ended", build->message), NULL);
}

void whole_log_add_job(WholeLog *log, Store *store, const ReportJob *job)
{
    if (job->imported) {
        add_part(log, heading_new(job->name, "imported, so it has no log", NULL), NULL);
        return;
    }
    for (guint i = 0; i < job->builds->len; i++)
        add_build(log, store, job, job->builds->pdata[i]);
    add_part(log, heading_new(job->name, job_state_name(job->state), job->message), NULL);
}

gboolean whole_log_read(WholeLog *log, GString *text, GError **error)
{
    gsize before = text->len;

    while (text->len == before && log->parts.length > 0) {
        LogPart *part = g_queue_peek_head(&log->parts);
        g_autofree char *heading = g_steal_pointer(&part->heading);
        gint64 offset = log->offset;

        if (heading)
            g_string_append(text, heading);
        if (part->path && !logs_read(part->path, &log->offset, TRUE, log->raw, text, error))
            return FALSE;
        if (log->offset == offset) {
            part_free(g_queue_pop_head(&log->parts));
            log->offset = 0;
        }
    }
    return TRUE;
}
