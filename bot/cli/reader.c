/* Opens the configuration and the state for the subcommands that only read. */
#include "bot/cli/reader.h"

#include "bot/report/summary_text.h"
#include "mpitally/util/error.h"
#include "mpitally/util/text.h"

Reader *reader_open(const Cli *cli, gboolean needs_repo, GError **error)
{
    g_autoptr(Reader) reader = g_new0(Reader, 1);

    reader->config = config_load(cli->config_path, error);
    if (!reader->config)
        return NULL;
    if ((cli->repo || needs_repo) &&
        !(reader->repo = config_pick_repo(reader->config, cli->repo, error)))
        return NULL;
    return reader_refresh(reader, error) ? g_steal_pointer(&reader) : NULL;
}

gboolean reader_refresh(Reader *reader, GError **error)
{
    store_close(reader->store);
    reader->store = store_open(reader->config->state_dir, STORE_READ, error);
    if (!reader->store)
        return FALSE;
    if (reader->repo) {
        gint64 id = store_repo_id(reader->store, reader->repo->name, FALSE);
        reader->repo_id = id ? id : -1;
    }
    return store_check(reader->store, error);
}

void reader_free(Reader *reader)
{
    if (!reader)
        return;
    store_close(reader->store);
    config_unref(reader->config);
    g_free(reader);
}

gint64 reader_number(const char *word, const char *what, GError **error)
{
    gint64 number = 0;

    if (g_ascii_string_to_signed(word + (*word == '#'), 10, 1, G_MAXINT64, &number, NULL))
        return number;
    return error_input(error, "\"%s\" is not the number of %s", word, what);
}

Report *reader_run(Reader *reader, const char *word, ReportDepth depth, GError **error)
{
    gint64 id = reader_number(word, "a run", error);
    return id ? report_load(reader->store, reader->config, id, depth, error) : NULL;
}

gboolean reader_no_such(GError **error, const char *subject, const char *word,
                        const GPtrArray *choices)
{
    g_autofree const char **names = g_new0(const char *, choices->len + 1);
    g_autoptr(GString) list = g_string_new(NULL);

    for (guint i = 0; i < choices->len; i++)
        names[i] = choices->pdata[i];
    const char *nearest = text_nearest(word, names);
    if (nearest)
        return error_input(error, "%s \"%s\" (did you mean \"%s\"?)", subject, word, nearest);
    sentence_list(list, choices, 10, &quoting_plain);
    return error_input(error, "%s \"%s\"%s%s", subject, word,
                       !choices->len       ? ""
                       : choices->len == 1 ? "; there is only "
                                           : "; there are ",
                       list->str);
}
