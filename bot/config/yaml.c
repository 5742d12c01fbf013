/* Builds the tree from libyaml's events. Its own loader is not used, because that reads all of a
 * file before a limit can be applied, in time that grows with the square of the depth. */
#include "bot/config/yaml.h"

#include <string.h>
#include <yaml.h>

#include "mpitally/util/error.h"

/* Copying from a web page leaves it. It looks like a space, but YAML and the shell take it for a
 * letter. */
#define NO_BREAK_SPACE "\xC2\xA0"

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *bytes;
    gsize len;
    YamlTree *document;
    GHashTable *anchors;
    gsize nodes;
    GError **error;
} YamlReader;

static void node_free(gpointer data)
{
    Node *node = data;

    g_free(node->text);
    g_ptr_array_unref(node->keys);
    g_ptr_array_unref(node->items);
    g_free(node);
}

void yaml_tree_free(YamlTree *document)
{
    g_ptr_array_unref(document->nodes);
    g_free(document);
}

gboolean node_is_blank(const Node *node)
{
    return node->plain && !*node->text;
}

gboolean node_is_null(const Node *node)
{
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL", NULL};
    return node->plain && g_strv_contains(spellings, node->text);
}

const Node *node_get(const Node *map, const char *key)
{
    for (guint i = 0; map && i < map->keys->len; i++) {
        const Node *name = map->keys->pdata[i];
        if (strcmp(name->text, key) == 0)
            return node_is_null(map->items->pdata[i]) ? NULL : map->items->pdata[i];
    }
    return NULL;
}

guint node_count(const Node *node)
{
    if (!node)
        return 0;
    return node->kind == NODE_LIST ? node->items->len : 1;
}

const Node *node_item(const Node *node, guint index)
{
    return node->kind == NODE_LIST ? node->items->pdata[index] : node;
}

static gboolean fail_at(YamlReader *reader, const Node *node, const char *problem)
{
    return error_input(reader->error, "%d:%d: %s", node->line, node->column, problem);
}

static gboolean fail_here(YamlReader *reader, const char *problem)
{
    const yaml_mark_t *mark = &reader->event.start_mark;
    return error_input(reader->error, "%zu:%zu: %s", mark->line + 1, mark->column + 1, problem);
}

/* For a bad byte libyaml gives only the offset. */
static gboolean fail_encoding(YamlReader *reader)
{
    gsize line = 1;
    gsize column = 1;

    for (gsize i = 0; i < MIN(reader->parser.problem_offset, reader->len); i++) {
        column += ((guchar)reader->bytes[i] & 0xC0) != 0x80;
        if (reader->bytes[i] == '\n') {
            line++;
            column = 1;
        }
    }
    return error_input(reader->error, "%zu:%zu: %s; save the file as UTF-8 text", line, column,
                       reader->parser.problem);
}

/* Of the first one outside a comment, up to that line; or 0. */
static int line_of_no_break_space(const YamlReader *reader, gsize last_line)
{
    gboolean in_comment = FALSE;

    for (gsize i = 0, line = 1; i + 1 < reader->len && line <= last_line; i++) {
        const char *at = reader->bytes + i;
        in_comment = *at == '#' || (in_comment && *at != '\n');
        line += *at == '\n';
        if (!in_comment && memcmp(at, NO_BREAK_SPACE, 2) == 0)
            return (int)line;
    }
    return 0;
}

static gboolean next_event(YamlReader *reader)
{
    const yaml_parser_t *parser = &reader->parser;

    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return TRUE;
    if (parser->error == YAML_READER_ERROR)
        return fail_encoding(reader);

    const char *problem = parser->problem ? parser->problem : "not YAML";
    g_autoptr(GString) text = g_string_new(problem);
    if (parser->context)
        g_string_append_printf(text, " (%s at line %zu)", parser->context,
                               parser->context_mark.line + 1);
    int pasted = line_of_no_break_space(reader, parser->problem_mark.line + 1);
    if (pasted)
        g_string_append_printf(text, "; line %d has a no-break space in place of a plain one",
                               pasted);
    else if (strstr(problem, "cannot start any token"))
        g_string_append(text, "; indent with spaces, not tabs, and quote a value that starts "
                              "with @, % or `");
    else if (strstr(problem, "mapping values are not allowed"))
        g_string_append(text, "; check the indentation, and quote a value that holds \": \"");
    else if (parser->context && strstr(parser->context, "alias"))
        g_string_append(text, "; quote a value that starts with *");
    return error_input(reader->error, "%zu:%zu: %s", parser->problem_mark.line + 1,
                       parser->problem_mark.column + 1, text->str);
}

static gboolean count_nodes(YamlReader *reader, gsize nodes, int levels)
{
    reader->nodes += nodes;
    if (levels > YAML_TREE_MAX_LEVELS)
        return fail_here(reader, "nested deeper than the limit of 32 levels");
    if (reader->nodes > YAML_TREE_MAX_NODES)
        return fail_here(reader, "more than the limit of 100,000 nodes, aliases counted in full");
    return TRUE;
}

static gboolean merge_map(YamlReader *reader, Node *map, const Node *from, GHashTable *seen)
{
    if (from->kind != NODE_MAP)
        return fail_at(reader, from, "<< takes a mapping or a list of mappings");
    for (guint i = 0; i < from->keys->len; i++) {
        Node *key = from->keys->pdata[i];
        if (g_hash_table_contains(seen, key->text))
            continue;
        g_hash_table_insert(seen, key->text, key);
        g_ptr_array_add(map->keys, key);
        g_ptr_array_add(map->items, from->items->pdata[i]);
    }
    return TRUE;
}

static gboolean is_merge(const Node *key)
{
    return key->plain && strcmp(key->text, "<<") == 0;
}

/* Parts the keys from the values, which were read in turn. A key of its own beats a merged one. */
static gboolean finish_map(YamlReader *reader, Node *map)
{
    g_autoptr(GPtrArray) read = g_steal_pointer(&map->items);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

    map->items = g_ptr_array_new();
    for (guint i = 0; i < read->len; i += 2) {
        Node *key = read->pdata[i];
        if (key->kind != NODE_SCALAR)
            return fail_at(reader, key, "a key must be text");
        const Node *first = g_hash_table_lookup(seen, key->text);
        if (first)
            return error_input(reader->error, "%d:%d: duplicate key \"%s\" (first at line %d)",
                               key->line, key->column, key->text, first->line);
        g_hash_table_insert(seen, key->text, key);
    }
    for (guint i = 0; i + 1 < read->len; i += 2) {
        Node *value = read->pdata[i + 1];
        if (!is_merge(read->pdata[i])) {
            g_ptr_array_add(map->keys, read->pdata[i]);
            g_ptr_array_add(map->items, value);
            continue;
        }
        for (guint j = 0; j < node_count(value); j++) {
            if (!merge_map(reader, map, node_item(value, j), seen))
                return FALSE;
        }
    }
    return TRUE;
}

static Node *read_node(YamlReader *reader, int level);

static gboolean read_children(YamlReader *reader, Node *node, int level)
{
    while (next_event(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return TRUE;
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return finish_map(reader, node);
        Node *child = read_node(reader, level);
        if (!child)
            return FALSE;
        g_ptr_array_add(node->items, child);
        node->nodes += child->nodes;
        node->bytes += child->bytes;
        node->levels = MAX(node->levels, child->levels + 1);
    }
    return FALSE;
}

static gboolean read_scalar(YamlReader *reader, Node *node)
{
    const yaml_event_t *event = &reader->event;

    node->text = g_strdup((const char *)event->data.scalar.value);
    node->bytes = event->data.scalar.length;
    node->plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !event->data.scalar.tag;
    if (event->data.scalar.style != YAML_DOUBLE_QUOTED_SCALAR_STYLE &&
        strstr(node->text, NO_BREAK_SPACE))
        return fail_here(reader, "this text has a no-break space; type a plain one, or put the "
                                 "text in double quotes to keep it");
    return strlen(node->text) == node->bytes || fail_here(reader, "text cannot hold a NUL");
}

static Node *read_alias(YamlReader *reader, int level)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    Node *node = g_hash_table_lookup(reader->anchors, name);

    if (node)
        return count_nodes(reader, node->nodes, level + node->levels) ? node : NULL;
    g_autofree char *problem = g_strdup_printf(
        "no anchor &%s ends before this alias; quote a value that starts with *", name);
    fail_here(reader, problem);
    return NULL;
}

/* Reads the node that the current event starts, inside that many lists and maps. */
static Node *read_node(YamlReader *reader, int level)
{
    const yaml_event_t *event = &reader->event;

    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, level);

    gboolean scalar = event->type == YAML_SCALAR_EVENT;
    Node *node = g_new(Node, 1);
    *node = (Node){.kind = event->type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST,
                   .line = (int)event->start_mark.line + 1,
                   .column = (int)event->start_mark.column + 1,
                   .keys = g_ptr_array_new(),
                   .items = g_ptr_array_new(),
                   .nodes = 1,
                   .levels = !scalar};
    g_ptr_array_add(reader->document->nodes, node);
    if (scalar)
        node->kind = NODE_SCALAR;

    /* The three kinds of event begin with the same two fields. */
    g_autofree char *anchor = g_strdup((const char *)event->data.scalar.anchor);
    const char *tag = (const char *)event->data.scalar.tag;
    /* A dropped "!" would turn `run: ! grep FAIL log` into its opposite. */
    if (tag && !g_str_has_prefix(tag, "tag:yaml.org,2002:")) {
        fail_here(reader, "YAML tags are not supported; quote a value that starts with !");
        return NULL;
    }
    if (!count_nodes(reader, 1, level + node->levels) ||
        !(scalar ? read_scalar(reader, node) : read_children(reader, node, level + 1)))
        return NULL;
    if (anchor)
        g_hash_table_insert(reader->anchors, g_steal_pointer(&anchor), node);
    return node;
}

static gboolean read_stream(YamlReader *reader)
{
    while (next_event(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return TRUE;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const Node *root = next_event(reader) ? read_node(reader, 0) : NULL;
        if (!root)
            return FALSE;
        if (node_is_null(root))
            continue;
        if (reader->document->root)
            return fail_at(reader, root, "a second YAML document; remove the --- above it");
        reader->document->root = root;
    }
    return FALSE;
}

YamlTree *yaml_tree_parse(const char *bytes, gsize len, GError **error)
{
    g_autoptr(YamlTree) document = g_new0(YamlTree, 1);
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    YamlReader reader = {
        .bytes = bytes, .len = len, .document = document, .anchors = anchors, .error = error};

    document->nodes = g_ptr_array_new_with_free_func(node_free);
    if (!yaml_parser_initialize(&reader.parser))
        g_error("out of memory");
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)bytes, len);
    gboolean ok = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return ok ? g_steal_pointer(&document) : NULL;
}
