/* Decides which format wrote a log, while the log streams past. */
#include "parsers/stream/detect.h"

#include "mpitally/util/error.h"
#include "parsers/formats/custom.h"

typedef struct {
    const Line *whole;
    Line trimmed; /* of trailing spaces */
} Forms;

void detector_init(Detector *detector, int ranks)
{
    *detector = (Detector){.ranks = ranks};
    while (format_table[detector->count])
        detector->count++;
    detector->readers = g_new0(Reader, MAX(detector->count, 1));
    for (guint i = 0; i < detector->count; i++)
        detector->readers[i].format = format_table[i];
}

static void release_readers(Detector *detector)
{
    for (guint i = 0; i < detector->count; i++) {
        Reader *reader = &detector->readers[i];
        if (reader->tally && reader->format->destroy)
            reader->format->destroy(reader->state);
        tally_free(reader->tally);
    }
}

void detector_clear(Detector *detector)
{
    release_readers(detector);
    g_free(detector->readers);
}

static gpointer create_state(const Reader *reader)
{
    return reader->format->create ? reader->format->create(reader->tally) : reader->tally;
}

void detector_give(Detector *detector, const Format *format, const CustomFormat *custom)
{
    Reader *reader = detector->readers;

    release_readers(detector);
    *reader = (Reader){.format = format, .clue = CLUE_SURE};
    reader->tally =
        tally_new(custom && custom->name ? custom->name : format->name, detector->ranks);
    reader->state = custom ? custom_create(reader->tally, custom) : create_state(reader);
    detector->count = 1;
    detector->given = reader;
    detector->owner = NULL;
}

void detector_list(Detector *detector, const Format *format)
{
    for (guint i = 0; i < detector->count; i++)
        detector->readers[i].listed |= detector->readers[i].format == format;
}

static gboolean is_open(const Reader *reader)
{
    return reader->tally && reader->tally->open_ranks > 0;
}

/* The line as that format takes it. The two share their text, so this moves the NUL. */
static const Line *line_for(const Format *format, const Forms *forms)
{
    if (G_LIKELY(forms->trimmed.len == forms->whole->len))
        return forms->whole;
    ((char *)forms->whole->text)[forms->trimmed.len] =
        format && !format->keeps_padding ? '\0' : ' ';
    return format && !format->keeps_padding ? &forms->trimmed : forms->whole;
}

static void read_line(Reader *reader, const Forms *line)
{
    reader->format->line(reader->state, line_for(reader->format, line));
    if (reader->tally->claimed)
        reader->clue = CLUE_SURE;
}

static Reader *find_outer(Detector *detector, const Reader *inner)
{
    for (guint i = 0; i < detector->count; i++) {
        Reader *reader = &detector->readers[i];
        if (reader != inner && reader->format->runs_programs && is_open(reader))
            return reader;
    }
    return NULL;
}

/* Returns the first reader that is sure of this line, if any. */
static Reader *sniff_all(Detector *detector, const Forms *line)
{
    for (guint i = 0; i < detector->count; i++) {
        Reader *reader = &detector->readers[i];
        Clue clue = reader->format->sniff ? reader->format->sniff(line_for(reader->format, line))
                                          : CLUE_NONE;

        if (clue == CLUE_NONE)
            continue;
        if (!reader->tally) {
            reader->tally = tally_new(reader->format->name, detector->ranks);
            reader->state = create_state(reader);
        }
        if (clue == CLUE_SURE && reader->clue != CLUE_SURE)
            reader->outer = find_outer(detector, reader);
        reader->clue = MAX(reader->clue, clue);
        if (clue == CLUE_SURE)
            return reader;
    }
    return NULL;
}

/* automake's serial harness prints a program's output before its own first verdict. So it goes on
 * listening beside the harness inside that program, and takes over once it is sure. */
static void read_as_owner(Detector *detector, Reader *owner, const Forms *line)
{
    Reader *outer = owner->outer;

    if (G_UNLIKELY(outer) && is_open(outer)) {
        read_line(outer, line);
        if (outer->clue == CLUE_SURE) {
            detector->owner = is_open(outer) ? outer : NULL;
            return;
        }
    }
    read_line(owner, line);
    detector->owner = is_open(owner) ? owner : NULL;
}

static void hand_out(Detector *detector, const Forms *line)
{
    Reader *owner = detector->owner ? detector->owner : detector->given;

    if (owner || (owner = sniff_all(detector, line))) {
        read_as_owner(detector, owner, line);
        return;
    }
    for (guint i = 0; i < detector->count && !detector->owner; i++) {
        Reader *reader = &detector->readers[i];
        if (!reader->tally)
            continue;
        read_line(reader, line);
        if (reader->clue == CLUE_SURE && is_open(reader))
            detector->owner = reader;
    }
}

void detector_line(Detector *detector, const Line *line)
{
    Forms forms = {line, *line};

    while (forms.trimmed.len > 0 && line->text[forms.trimmed.len - 1] == ' ')
        forms.trimmed.len--;
    hand_out(detector, &forms);
    line_for(NULL, &forms);
}

static gboolean is_nested(const Reader *reader)
{
    return reader->outer && reader->outer->clue == CLUE_SURE;
}

/* A sure format with tests or an open run has the best claim, then hints with real results, then a
 * sure format that ran nothing. */
typedef enum { CLAIM_NONE, CLAIM_EMPTY, CLAIM_HINTED, CLAIM_SURE } Claim;

static Claim claim_of(const Reader *reader)
{
    if (!reader->tally || is_nested(reader))
        return CLAIM_NONE;
    if (reader->clue == CLUE_SURE)
        return tally_total(reader->tally) > 0 || is_open(reader) ? CLAIM_SURE : CLAIM_EMPTY;
    return reader->clue == CLUE_HINT && tally_total(reader->tally) > reader->tally->problems
               ? CLAIM_HINTED
               : CLAIM_NONE;
}

gboolean detector_found(const Reader *reader)
{
    return claim_of(reader) != CLAIM_NONE;
}

const Reader *detector_leader(const Detector *detector)
{
    const Reader *best = NULL;

    for (guint i = 0; i < detector->count; i++) {
        const Reader *reader = &detector->readers[i];
        Claim claim = claim_of(reader);

        if (claim != CLAIM_NONE &&
            (!best || claim > claim_of(best) ||
             (claim == claim_of(best) && tally_total(reader->tally) > tally_total(best->tally))))
            best = reader;
    }
    return best;
}

/* A mere hint, or a harness inside another, is a rival where to ignore it would hide the only
 * failure, and that failure was not expected. */
static gboolean is_rival(const Reader *reader, const Reader *winner)
{
    Claim claim = claim_of(reader);
    gboolean inside = reader->outer == winner && winner->tally->counts[TEST_XFAIL] == 0;

    if (reader == winner || claim == CLAIM_SURE)
        return reader != winner;
    return (claim == CLAIM_HINTED || inside) && reader->tally->counts[TEST_FAILED] > 0 &&
           !tally_any_bad(winner->tally);
}

gboolean detector_finish(Detector *detector, gboolean tests_optional, const Reader **winner,
                         GError **error)
{
    for (guint i = 0; i < detector->count; i++) {
        Reader *reader = &detector->readers[i];
        if (reader->tally && reader->format->finish)
            reader->format->finish(reader->state);
    }
    const Reader *best = *winner = detector_leader(detector);
    for (guint i = 0; best && i < detector->count; i++) {
        const Reader *reader = &detector->readers[i];
        const char *first = MIN(reader, best)->format->name;
        const char *second = MAX(reader, best)->format->name;
        if (is_rival(reader, best) && !(reader->listed && best->listed))
            return error_input(error,
                               "the format is ambiguous: the log has results of both %s and %s. "
                               "Read both with --format %s,%s, or choose one with --format (in a "
                               "configuration, with format:)",
                               first, second, first, second);
    }
    if (best && tests_optional && best->clue == CLUE_HINT && is_open(best) &&
        best->tally->counts[TEST_FAILED] == 0)
        *winner = NULL;
    return TRUE;
}

const char *detector_refusal(const Detector *detector)
{
    for (guint i = 0; i < detector->count; i++) {
        const Tally *tally = detector->readers[i].tally;
        if (tally && tally->refusal)
            return tally->refusal;
    }
    return NULL;
}
