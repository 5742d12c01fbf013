/* Idle mirrors expire. The rest of the checkout is tested end to end. */
#include <unistd.h>

#include "mpitally/checkout.h"
#include "mpitally/util/clock.h"
#include "mpitally/util/files.h"

static guint expire(const char *mirrors, gint64 from_now_ms, gboolean dry_run)
{
    g_auto(GStrv) gone =
        checkout_expire_mirrors(mirrors, clock_now_ms() + from_now_ms, dry_run, NULL);
    return g_strv_length(gone);
}

static void test_only_idle_mirrors_expire(void)
{
    g_autofree char *dir = g_dir_make_tmp(NULL, NULL);
    g_autofree char *mirrors = g_build_filename(dir, "mirrors", NULL);
    const CheckoutRemote remote = {.mirrors_dir = mirrors, .source_dir = dir};
    g_autoptr(cJSON) request = checkout_resolve_request(&remote, NULL, NULL, NULL, NULL);
    g_autoptr(cJSON) answer = checkout_answer(request);
    const gint64 day_ms = 86400000;

    g_assert_cmpstr(json_string(answer, "error"), ==, NULL);
    g_assert_cmpuint(expire(mirrors, -day_ms, FALSE), ==, 0);
    g_auto(GStrv) idle = checkout_expire_mirrors(mirrors, G_MAXINT64, TRUE, NULL);
    g_autofree char *path = g_build_filename(idle[0], "lock", NULL);
    int lock = files_lock(path, FALSE, NULL);
    g_assert_cmpuint(expire(mirrors, day_ms, FALSE), ==, 0);
    close(lock);
    g_assert_cmpuint(expire(mirrors, day_ms, FALSE), ==, 1);
    g_assert_false(g_file_test(idle[0], G_FILE_TEST_EXISTS));
    files_remove_tree(dir, NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/checkout/only-idle-mirrors-expire", test_only_idle_mirrors_expire);
    return g_test_run();
}
