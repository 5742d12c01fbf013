/* mpitally backup: a consistent copy of the database, while the daemon runs or not. */
#include <unistd.h>

#include "bot/cli/reader.h"
#include "bot/store/backup.h"
#include "mpitally/util/error.h"
#include "mpitally/util/files.h"

static ExitStatus run(const Cli *cli, GError **error)
{
    g_autoptr(Reader) reader = reader_open(cli, FALSE, error);
    const char *path = cli->args[0];

    if (!reader)
        return EXIT_USAGE;
    g_autofree char *database = g_build_filename(store_dir(reader->store), "mpitally.db", NULL);
    if (!g_file_test(database, G_FILE_TEST_EXISTS))
        return error_input(error, "there is no %s to back up", database);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return error_input(error, "%s exists already", path);

    g_autoptr(NewFile) file = new_file_open(path, error);
    if (!file || !store_backup(reader->store, file->temporary, error))
        return EXIT_SERVICE;
    if (fsync(fileno(file->stream)) != 0)
        return error_errno(error, "cannot write %s", path);
    return new_file_commit(file, error) ? EXIT_FINE : EXIT_SERVICE;
}

const CliCommand cli_backup = {
    .name = "backup",
    .usage = "FILE",
    .summary = "Copy the database, safely, while the daemon runs",
    .details =
        "To restore it, stop the daemon and copy FILE to mpitally.db in an empty state folder.",
    .shared = CLI_CONFIG,
    .min_args = 1,
    .max_args = 1,
    .run = run,
};
