/* A suite run's log files. Bytes gather in memory and no file is held open, since a suite run may
 * have thousands of ranks or programs. */
#include "runner/journal/logs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "mpitally/build_dir.h"
#include "mpitally/summary.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

typedef struct {
    char *path;
    gint64 written;
    GString *pending;
} LogFile;

struct LogWriter {
    char *dir;
    int number;
    GHashTable *files; /* of LogFile *, by path */
    LogFile *own;
    GError *error;
};

static void log_file_free(gpointer data)
{
    LogFile *file = data;

    g_free(file->path);
    g_string_free(file->pending, TRUE);
    g_free(file);
}

static LogFile *log_file(LogWriter *log, const char *key, int rank)
{
    if (!key && rank < 0 && log->own)
        return log->own;

    g_autofree char *path = build_dir_log_path(log->dir, log->number, key, rank);
    LogFile *file = g_hash_table_lookup(log->files, path);
    if (!file) {
        file = g_new0(LogFile, 1);
        file->path = g_steal_pointer(&path);
        file->pending = g_string_new(NULL);
        g_hash_table_insert(log->files, file->path, file);
    }
    return file;
}

LogWriter *log_writer_new(const char *dir, int number)
{
    LogWriter *log = g_new0(LogWriter, 1);

    log->dir = g_strdup(dir);
    log->number = number;
    log->files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, log_file_free);
    log->own = log_file(log, NULL, -1);
    return log;
}

static void write_pending(LogWriter *log, LogFile *file)
{
    GString *pending = file->pending;
    gsize done = 0;

    if (!pending->len)
        return;
    int fd = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    for (gssize wrote; fd >= 0 && done < pending->len; done += wrote) {
        wrote = pwrite(fd, pending->str + done, pending->len - done, file->written + (off_t)done);
        if (wrote <= 0)
            break;
    }
    if (done < pending->len && !log->error)
        error_errno(&log->error, "cannot write the log %s", file->path);
    if (fd >= 0)
        close(fd);
    file->written += (gint64)pending->len;
    g_string_truncate(pending, 0);
}

void log_writer_add(LogWriter *log, const char *key, int rank, const char *bytes, gsize len)
{
    g_string_append_len(log_file(log, key, rank)->pending, bytes, (gssize)len);
}

void log_writer_close(LogWriter *log, const char *key, int rank)
{
    LogFile *file = log_file(log, key, rank);

    write_pending(log, file);
    if (file != log->own)
        g_hash_table_remove(log->files, file->path);
}

gboolean log_writer_flush(LogWriter *log, GError **error)
{
    GHashTableIter iter;
    gpointer file;

    g_hash_table_iter_init(&iter, log->files);
    while (g_hash_table_iter_next(&iter, NULL, &file))
        write_pending(log, file);
    if (log->error)
        g_propagate_error(error, g_error_copy(log->error));
    return !log->error;
}

gint64 log_writer_size(LogWriter *log)
{
    return log->own->written + (gint64)log->own->pending->len;
}

static void read_range(GString *text, int fd, gint64 from, gint64 len)
{
    gsize at = text->len;

    g_string_set_size(text, at + len);
    gssize got = pread(fd, text->str + at, len, from);
    g_string_truncate(text, at + MAX(got, 0));
}

char *log_writer_excerpt(LogWriter *log, const char *key, int rank, gint64 from, gsize max_bytes)
{
    LogFile *file = log_file(log, key, rank);
    g_autoptr(GString) text = g_string_new(NULL);

    write_pending(log, file);
    gint64 len = file->written - from;
    int fd = len > 0 ? open(file->path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return g_strdup("");
    if (len <= (gint64)max_bytes) {
        read_range(text, fd, from, len);
    } else {
        gint64 head = (gint64)max_bytes / 4, tail = (gint64)max_bytes - head - 64;
        g_autofree char *cut = text_count(len - head - tail);

        read_range(text, fd, from, head);
        g_string_append_printf(text, "\n[... %s bytes cut ...]\n", cut);
        read_range(text, fd, file->written - tail, tail);
    }
    close(fd);
    return text_clip(text->str, (gssize)text->len, max_bytes);
}

char *log_writer_summary(LogWriter *log, const char *key, gint64 from)
{
    LogFile *file = log_file(log, key, -1);
    g_autoptr(Summary) summary = summary_new();
    char chunk[64 * 1024];
    gssize got = 0;

    write_pending(log, file);
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    /* After a restart, the file may already hold more than has been added. */
    for (; (got = pread(fd, chunk, MIN((gint64)sizeof chunk, file->written - from), from)) > 0;
         from += got)
        summary_feed(summary, chunk, got);
    close(fd);
    return from == file->written ? summary_text(summary) : NULL;
}

void log_writer_free(LogWriter *log)
{
    if (!log)
        return;
    log_writer_flush(log, NULL);
    g_hash_table_unref(log->files);
    g_clear_error(&log->error);
    g_free(log->dir);
    g_free(log);
}
