/* Strings, buffers, lists and small files, since the agent has no GLib. */
#include "runner/agent/agent.h"

void die(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    fputs("mpitally-agent: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    exit(125);
}

void *grow(void *memory, size_t size)
{
    void *grown = realloc(memory, size ? size : 1);

    if (!grown)
        die("out of memory");
    return grown;
}

static char *format_args(const char *format, va_list args)
{
    char *text;

    if (vasprintf(&text, format, args) < 0)
        die("out of memory");
    return text;
}

char *format_new(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = format_args(format, args);
    va_end(args);
    return text;
}

void string_clear(char **string)
{
    free(*string);
    *string = NULL;
}

void bytes_add(Bytes *bytes, const void *data, size_t len)
{
    if (bytes->len + len >= bytes->room) {
        bytes->room = (bytes->len + len) * 2 + 64;
        bytes->data = grow(bytes->data, bytes->room);
    }
    if (len)
        memcpy(bytes->data + bytes->len, data, len);
    bytes->len += len;
    bytes->data[bytes->len] = '\0';
}

void bytes_shift(Bytes *bytes, size_t len)
{
    if (len) {
        bytes->len -= len;
        memmove(bytes->data, bytes->data + len, bytes->len + 1);
    }
}

ssize_t bytes_read(Bytes *bytes, int fd)
{
    char chunk[RECORD_MAX_BYTES];
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));

    if (got >= 0)
        bytes_add(bytes, chunk, got);
    return got;
}

bool bytes_load(Bytes *bytes, const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    size_t limit = bytes->len + (size_t)REQUEST_MAX_BYTES;
    struct stat info;
    ssize_t got = -1;

    if (fd < 0)
        return false;
    if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode)) {
        do
            got = bytes_read(bytes, fd);
        while (got > 0 && bytes->len < limit);
    }
    close(fd);
    return got >= 0;
}

void bytes_clear(Bytes *bytes)
{
    free(bytes->data);
    *bytes = (Bytes){0};
}

static void list_take(List *list, char *item)
{
    if (list->count + 2 > list->room) {
        list->room = list->room * 2 + 16;
        list->items = grow(list->items, list->room * sizeof(char *));
    }
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
}

void list_add(List *list, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    list_take(list, format_args(format, args));
    va_end(args);
}

void list_add_words(List *list, ...)
{
    va_list args;

    va_start(args, list);
    for (const char *word; (word = va_arg(args, const char *));)
        list_add(list, "%s", word);
    va_end(args);
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void list_sort(List *list)
{
    size_t kept = 0;

    if (!list->count)
        return;
    qsort(list->items, list->count, sizeof(char *), compare_items);
    for (size_t i = 0; i < list->count; i++) {
        if (kept && strcmp(list->items[kept - 1], list->items[i]) == 0)
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    list->items[kept] = NULL;
}

bool list_sorted_has(const List *list, const char *item)
{
    return list->count && bsearch(&item, list->items, list->count, sizeof(char *), compare_items);
}

void list_clear(List *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (List){0};
}

void record_add(Bytes *out, int type, int invocation, int rank, const void *body, size_t len)
{
    unsigned char head[RECORD_HEAD_BYTES];

    record_encode(&(Record){type, invocation, rank, (uint32_t)len}, head);
    bytes_add(out, head, sizeof head);
    bytes_add(out, body, len);
}

void record_add_text(Bytes *out, int type, int invocation, int rank, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_STRING text = format_args(format, args);
    va_end(args);
    record_add(out, type, invocation, rank, text, strnlen(text, RECORD_MAX_BYTES));
}

bool write_all(int fd, const void *data, size_t len)
{
    for (const char *at = data; len;) {
        ssize_t done = TEMP_FAILURE_RETRY(write(fd, at, len));

        if (done < 0)
            return false;
        at += done;
        len -= done;
    }
    return true;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_put(const char *path, const void *data, size_t len)
{
    AUTO_STRING temporary = format_new("%s.%d.new", path, (int)getpid());
    int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

    if (fd < 0)
        return false;
    bool written = write_all(fd, data, len);
    return close(fd) == 0 && written && rename(temporary, path) == 0;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool path_within(const char *path, const char *folder)
{
    size_t len = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, len) == 0 && (path[len] == '/' || !path[len]);
}

bool errno_means_full(void)
{
    return errno == ENOSPC || errno == EDQUOT;
}

int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void sleep_ms(int ms)
{
    poll(NULL, 0, ms);
}
