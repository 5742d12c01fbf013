/* A YAML file as a tree in which aliases and << are resolved and every scalar is text. */
#pragma once

#include <glib.h>

#define YAML_TREE_MAX_BYTES (1024 * 1024)
#define YAML_TREE_MAX_LEVELS 32
#define YAML_TREE_MAX_NODES 100000

typedef enum { NODE_SCALAR, NODE_LIST, NODE_MAP } NodeKind;

typedef struct Node {
    NodeKind kind;
    int line; /* both from 1 */
    int column;
    char *text;       /* of a scalar; else NULL */
    gboolean plain;   /* a scalar without quotes or a tag */
    GPtrArray *keys;  /* of a map, in order: distinct scalars. Else empty */
    GPtrArray *items; /* a list's items or a map's values. Else empty */
    gsize nodes;      /* these three measure it with its aliases written out */
    gsize bytes;
    int levels;
} Node;

typedef struct {
    const Node *root; /* NULL where the file holds nothing */
    GPtrArray *nodes; /* private */
} YamlTree;

/* NULL with an error that starts with "LINE:COLUMN: ". */
YamlTree *yaml_tree_parse(const char *bytes, gsize len, GError **error);
void yaml_tree_free(YamlTree *document);

/* Whether nothing was written there; and whether that, or "null" or "~". */
gboolean node_is_blank(const Node *node);
gboolean node_is_null(const Node *node);
/* Borrowed: a key's value; NULL where it is absent or null, or the node is no map. */
const Node *node_get(const Node *map, const char *key);
/* A node seen as a list: whatever is not one is its only item. NULL has none. */
guint node_count(const Node *node);
const Node *node_item(const Node *node, guint index);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(YamlTree, yaml_tree_free)
