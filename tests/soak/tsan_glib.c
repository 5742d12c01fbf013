/* Tells ThreadSanitizer about GLib's locks and queues, which use futexes from code that it does not
 * watch. The linker's --wrap sends the program's calls through here. */
#include <glib.h>

void __tsan_acquire(volatile void *address);
void __tsan_release(volatile void *address);

void __real_g_mutex_lock(GMutex *mutex);
void __wrap_g_mutex_lock(GMutex *mutex);
void __real_g_mutex_unlock(GMutex *mutex);
void __wrap_g_mutex_unlock(GMutex *mutex);
gboolean __real_g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time);
gboolean __wrap_g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time);
void __real_g_once_init_leave(volatile void *location, gsize result);
void __wrap_g_once_init_leave(volatile void *location, gsize result);
void __real_g_async_queue_push(GAsyncQueue *queue, gpointer item);
void __wrap_g_async_queue_push(GAsyncQueue *queue, gpointer item);
gpointer __real_g_async_queue_try_pop(GAsyncQueue *queue);
gpointer __wrap_g_async_queue_try_pop(GAsyncQueue *queue);
GThreadPool *__real_g_thread_pool_new(GFunc run, gpointer data, gint threads, gboolean exclusive,
                                      GError **error);
GThreadPool *__wrap_g_thread_pool_new(GFunc run, gpointer data, gint threads, gboolean exclusive,
                                      GError **error);
gboolean __real_g_thread_pool_push(GThreadPool *pool, gpointer task, GError **error);
gboolean __wrap_g_thread_pool_push(GThreadPool *pool, gpointer task, GError **error);

/* The program has one pool. */
static GFunc run_task;

void __wrap_g_mutex_lock(GMutex *mutex)
{
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

void __wrap_g_mutex_unlock(GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

gboolean __wrap_g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    __tsan_release(mutex);
    gboolean signalled = __real_g_cond_wait_until(cond, mutex, end_time);
    __tsan_acquire(mutex);
    return signalled;
}

void __wrap_g_once_init_leave(volatile void *location, gsize result)
{
    __tsan_release(location);
    __real_g_once_init_leave(location, result);
}

void __wrap_g_async_queue_push(GAsyncQueue *queue, gpointer item)
{
    __tsan_release(item);
    __real_g_async_queue_push(queue, item);
}

gpointer __wrap_g_async_queue_try_pop(GAsyncQueue *queue)
{
    gpointer item = __real_g_async_queue_try_pop(queue);

    if (item)
        __tsan_acquire(item);
    return item;
}

static void acquire_and_run(gpointer task, gpointer data)
{
    __tsan_acquire(task);
    run_task(task, data);
}

GThreadPool *__wrap_g_thread_pool_new(GFunc run, gpointer data, gint threads, gboolean exclusive,
                                      GError **error)
{
    run_task = run;
    return __real_g_thread_pool_new(acquire_and_run, data, threads, exclusive, error);
}

gboolean __wrap_g_thread_pool_push(GThreadPool *pool, gpointer task, GError **error)
{
    __tsan_release(task);
    return __real_g_thread_pool_push(pool, task, error);
}
