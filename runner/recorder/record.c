/* Makes and maps the record's file. Whatever fails here, the program runs on unrecorded. */
#include "runner/recorder/recorder.h"

#define TEXT_INDEX_SLOTS 4096

RecordFile *record;

static char record_file[PATH_MAX];
static bool record_is_remote;
static uint32_t text_index[TEXT_INDEX_SLOTS];
static unsigned text_count;

int64_t clock_us(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static bool record_is_on_local_disk(int fd)
{
    /* ext4, XFS, tmpfs, Btrfs, overlay and ZFS. */
    static const uint32_t local[] = {0xef53,     0x58465342, 0x01021994,
                                     0x9123683e, 0x794c7630, 0x2fc12fc1};
    struct statfs system;

    if (fstatfs(fd, &system))
        return false;
    for (size_t i = 0; i < COUNT_OF(local); i++) {
        if ((uint32_t)system.f_type == local[i])
            return true;
    }
    return false;
}

/* The room is taken at once, since a write to a hole on a full disk would be a SIGBUS. */
static RecordFile *record_map(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    void *mapped = MAP_FAILED;

    if (fd < 0)
        return NULL;
    if (!posix_fallocate(fd, 0, sizeof(RecordFile)))
        mapped = mmap(NULL, sizeof(RecordFile), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    /* The mapping keeps this lock for as long as the rank lives. */
    flock(fd, LOCK_SH | LOCK_NB);
    record_is_remote = !record_is_on_local_disk(fd);
    close(fd);
    if (mapped == MAP_FAILED) {
        unlink(path);
        return NULL;
    }
    madvise(mapped, sizeof(RecordFile), MADV_DONTFORK);
    madvise(mapped, sizeof(RecordFile), MADV_RANDOM);
    return mapped;
}

static void record_leave_to_parent(void)
{
    record = NULL;
    repeat_forget_all();
}

bool record_open(void)
{
    const char *folder = getenv(RECORD_DIR_VARIABLE);
    int64_t now_us = clock_us(CLOCK_REALTIME);
    char host[HOST_NAME_MAX + 1] = "", unfinished[PATH_MAX + 8];
    struct rlimit limit;

    if (!folder || *folder != '/')
        return false;
    if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < sizeof(RecordFile))
        return false;
    gethostname(host, sizeof host - 1);
    int length = snprintf(record_file, sizeof record_file, "%s/%s.%d.%lld" RECORD_SUFFIX, folder,
                          host, (int)getpid(), (long long)now_us);
    if (length >= (int)sizeof record_file)
        return false;
    snprintf(unfinished, sizeof unfinished, "%s.new", record_file);
    RecordFile *fresh = record_map(unfinished);
    if (!fresh)
        return false;
    fresh->head.magic = RECORD_MAGIC;
    fresh->head.started_us = now_us;
    fresh->head.used[TABLE_TEXT] = 1;
    process_note(fresh, "host", host);
    process_note(fresh, "library", abi.path);
    process_describe(fresh);
    record = fresh;
    record_flush();
    rename(unfinished, record_file);
    pthread_atfork(NULL, NULL, record_leave_to_parent);
    return true;
}

const char *record_path(void)
{
    return record_file;
}

void record_flush(void)
{
    if (!record->head.end)
        record->head.ended_us = clock_us(CLOCK_REALTIME);
    if (record_is_remote)
        msync(record, sizeof *record, MS_SYNC);
}

uint32_t record_intern(const char *text)
{
    uint32_t *used = &record->head.used[TABLE_TEXT];
    size_t size = strlen(text) + 1;
    uint64_t digest = 0;

    for (size_t i = 0; i < size; i++)
        digest = record_mix(digest, (unsigned char)text[i]);
    unsigned at = digest % TEXT_INDEX_SLOTS;
    for (; text_index[at]; at = (at + 1) % TEXT_INDEX_SLOTS) {
        if (!strcmp(record->text + text_index[at], text))
            return text_index[at];
    }
    if (*used + size > RECORD_TEXT || text_count >= TEXT_INDEX_SLOTS * 3 / 4)
        return 0;
    memcpy(record->text + *used, text, size);
    text_index[at] = *used;
    text_count++;
    *used += size;
    return text_index[at];
}
