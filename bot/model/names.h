/* Enums by name, for the files of bot/model. */
#pragma once

#include <glib.h>

/* Defines PREFIX_name and PREFIX_parse. The names follow, in the order of the values. */
#define DEFINE_NAMES(Type, prefix, unknown, ...)                                                   \
    static const char *const prefix##_names[] = {__VA_ARGS__};                                     \
    const char *prefix##_name(Type value)                                                          \
    {                                                                                              \
        return prefix##_names[value];                                                              \
    }                                                                                              \
    Type prefix##_parse(const char *name)                                                          \
    {                                                                                              \
        for (guint i = 0; i < G_N_ELEMENTS(prefix##_names); i++) {                                 \
            if (g_strcmp0(prefix##_names[i], name) == 0)                                           \
                return i;                                                                          \
        }                                                                                          \
        return unknown;                                                                            \
    }
