/* A pull request as the forge tells of it. */
#pragma once

#include <glib.h>

typedef struct {
    gint64 id;
    char *login; /* NULL, and id 0, for a deleted account ("ghost" too): never authorise that */
    gboolean is_bot;
} ForgeUser;

/* A pull request or, without is_pull, an issue, whose head and base fields are NULL. */
typedef struct {
    gint64 number;
    gboolean is_pull;
    gboolean open;
    gboolean draft;
    char *title; /* never NULL, nor is body */
    char *body;
    ForgeUser author;
    char *url;            /* or NULL */
    char *milestone;      /* its title, or NULL */
    char *head;           /* a full hash */
    char *head_ref;       /* the branch's bare name; may be NULL */
    char *head_clone_url; /* NULL where the fork is deleted */
    /* The latest push to any branch of the head's repository; 0 where the forge does not say. */
    gint64 pushed_ms;
    char *base_ref;
    gint64 created_ms;
    gint64 updated_ms;
} ForgePull;
