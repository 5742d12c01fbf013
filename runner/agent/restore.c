/* Before a retry, puts back the tracked files that earlier tries changed. The tree's .git is the
 * job's to write, so git runs where the job does: inside the sandbox. */
#include "runner/agent/agent.h"

/* What the build changed is older than the mark, and stays. */
static const char restore_script[] =
    "command -v git >/dev/null || exit 0\n"
    "for tree in . ../sources/*; do (\n"
    "  [ -e \"$tree/.git\" ] && cd \"$tree\" || exit 0\n"
    "  git ls-files -z --recurse-submodules | xargs -0 sh -c '\n"
    "    for file; do\n"
    "      [ ! -f \"$file\" ] || [ \"$0\" -nt \"$file\" ] || (\n"
    "        cd \"$(dirname \"./$file\")\" &&\n"
    "          git --literal-pathspecs checkout -q HEAD -- \"./${file##*/}\")\n"
    "    done' \"$1\"\n"
    ") || :; done";

bool restore_mark(const char *out_dir, const char *note)
{
    AUTO_STRING mark = format_new("%s/since", out_dir);
    struct stat info;

    if (stat(note, &info) != 0)
        return errno == ENOENT;
    const struct timespec times[] = {info.st_mtim, info.st_mtim};
    return file_put(mark, "", 0) && utimensat(AT_FDCWD, mark, times, AT_SYMLINK_NOFOLLOW) == 0;
}

void restore_tracked(const char *out_dir, int64_t deadline_ms)
{
    AUTO_STRING mark = format_new("%s/since", out_dir);
    AUTO_LIST argv = {0};

    if (access(mark, F_OK) != 0)
        return;
    list_add_words(&argv, "/bin/sh", "-c", restore_script, "restore", mark, NULL);
    pid_t child = spawn(argv.items, NULL, -1);
    if (child > 0)
        finish_by(child, deadline_ms);
}
