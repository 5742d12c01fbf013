/* A pack is one file with the contents of many, and then a manifest. One file is quick to write on
 * a network file system, takes one inode of a quota, and appears or goes in one step. */
#include "runner/agent/agent.h"

#include <sys/sendfile.h>
#include <sys/syscall.h>

/* A large file starts on a block, where a file system with reflinks shares it instead of copying.
 */
#define PACK_BLOCK_BYTES 4096
#define PACK_LARGE_BYTES (64 * 1024)
#define COPY_MAX_BYTES (1 << 30)

char *pack_path(int number)
{
    return format_new(PACKS_DIR "/%d", number);
}

int pack_open(PackReader *reader, int number)
{
    if (reader->is_open && reader->number == number)
        return reader->fd;

    AUTO_STRING path = pack_path(number);
    pack_close(reader);
    *reader = (PackReader){true, number, open(path, O_RDONLY | O_CLOEXEC)};
    return reader->fd;
}

void pack_close(PackReader *reader)
{
    if (reader->is_open && reader->fd >= 0)
        close(reader->fd);
    reader->is_open = false;
}

/* copy_file_range can share blocks, but is absent from old kernels and stays on one disk. */
static ssize_t copy_some(int from, off_t at, int to, size_t len)
{
#ifdef SYS_copy_file_range
    int64_t from_at = at;
    ssize_t done = syscall(SYS_copy_file_range, from, &from_at, to, NULL, len, 0);

    if (done > 0)
        return done;
#endif
    return sendfile(to, from, &at, len);
}

/* Holes stay holes: tests of parallel I/O write terabytes of them. */
static bool copy_range(int from, off_t start, off_t size, int to, off_t to_start)
{
    for (off_t at = start, end = start + size; at < end;) {
        off_t data = size < PACK_LARGE_BYTES ? at : lseek(from, at, SEEK_DATA);

        if (data < 0 && errno == ENXIO)
            return true;
        at = data < 0 ? at : data;
        off_t hole = size < PACK_LARGE_BYTES ? end : lseek(from, at, SEEK_HOLE);
        hole = hole <= at || hole > end ? end : hole;
        if (at < hole && lseek(to, to_start + at - start, SEEK_SET) < 0)
            return false;
        while (at < hole) {
            ssize_t done =
                copy_some(from, at, to, hole - at < COPY_MAX_BYTES ? hole - at : COPY_MAX_BYTES);

            if (done == 0)
                errno = EIO;
            if (done <= 0)
                return false;
            at += done;
        }
    }
    return true;
}

static int open_whatever_its_mode(const char *path, FileEntry *entry)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC;
    int fd = open(path, flags);

    if (fd < 0 && errno == EACCES && chmod(path, entry->mode | S_IRUSR) == 0) {
        fd = open(path, flags);
        chmod(path, entry->mode);
    }
    return fd;
}

bool pack_add(int pack, int64_t *end, const char *path, FileEntry *entry)
{
    int fd = open_whatever_its_mode(path, entry);
    int64_t step = entry->size < PACK_LARGE_BYTES ? 1 : PACK_BLOCK_BYTES;

    if (fd < 0)
        return false;
    entry->offset = (*end + step - 1) / step * step;
    bool copied = copy_range(fd, 0, entry->size, pack, entry->offset);
    close(fd);
    /* Also after a failure: what was written must not show in another file's holes. */
    *end = entry->offset + entry->size;
    return copied;
}

bool pack_extract(PackReader *reader, const FileEntry *entry, const char *path)
{
    int pack = pack_open(reader, entry->pack);
    int fd = pack < 0 ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return false;
    bool copied = copy_range(pack, entry->offset, entry->size, fd, 0) &&
                  (entry->size < PACK_LARGE_BYTES || ftruncate(fd, entry->size) == 0);
    return close(fd) == 0 && copied;
}

bool pack_contents_equal(PackReader readers[2], const FileEntry *a, const FileEntry *b)
{
    static char left[RECORD_MAX_BYTES], right[RECORD_MAX_BYTES];

    if (a->size != b->size)
        return false;
    for (int64_t at = 0; at < a->size; at += (int64_t)sizeof left) {
        ssize_t len = a->size - at < (int64_t)sizeof left ? a->size - at : (ssize_t)sizeof left;

        if (pread(pack_open(&readers[0], a->pack), left, len, a->offset + at) != len ||
            pread(pack_open(&readers[1], b->pack), right, len, b->offset + at) != len ||
            memcmp(left, right, len) != 0)
            return false;
    }
    return true;
}
