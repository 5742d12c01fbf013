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
    detector->readers = g_new0(FormatReader, MAX(detector->count, 1));
    for (guint i = 0; i < detector->count; i++)
        detector->readers[i].format = format_table[i];
}

static void release_readers(Detector *detector)
{
    for (guint i = 0; i < detector->count; i++) {
        FormatReader *reader = &detector->readers[i];
        if (reader->builder && reader->format->destroy)
            reader->format->destroy(reader->state);
        builder_free(reader->builder);
    }
}

void detector_clear(Detector *detector)
{
    release_readers(detector);
    g_free(detector->readers);
}

static void start_builder(const Detector *detector, FormatReader *reader, const char *name)
{
    reader->builder = builder_new(name, detector->ranks);
    reader->builder->summarizes = detector->summarizes;
    reader->builder->patterns = detector->patterns;
    reader->builder->hides_output = detector->shows_output ? NULL : reader->format->hides_output;
}

static void start_reader(const Detector *detector, FormatReader *reader)
{
    if (reader->builder)
        return;
    start_builder(detector, reader, reader->format->name);
    reader->state =
        reader->format->create ? reader->format->create(reader->builder) : reader->builder;
}

void detector_give(Detector *detector, const Format *format, const CustomFormat *custom)
{
    FormatReader *reader = detector->readers;

    release_readers(detector);
    *reader = (FormatReader){.format = format, .confidence = CONFIDENCE_SURE};
    if (custom) {
        start_builder(detector, reader, custom->name ? custom->name : format->name);
        reader->state = custom_create(reader->builder, custom);
    } else {
        start_reader(detector, reader);
    }
    detector->count = 1;
    detector->given = reader;
    detector->owner = NULL;
}

void detector_list(Detector *detector, const Format *format)
{
    for (guint i = 0; i < detector->count; i++)
        detector->readers[i].listed |= detector->readers[i].format == format;
}

static gboolean is_open(const FormatReader *reader)
{
    return reader->builder && reader->builder->open_ranks > 0;
}

static gboolean is_nested(const FormatReader *reader)
{
    return reader->outer && reader->outer->confidence == CONFIDENCE_SURE;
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

static void read_line(FormatReader *reader, const Forms *line)
{
    reader->format->line(reader->state, line_for(reader->format, line));
    if (reader->builder->claimed)
        reader->confidence = CONFIDENCE_SURE;
}

static FormatReader *find_outer(Detector *detector, const FormatReader *inner)
{
    for (guint i = 0; i < detector->count; i++) {
        FormatReader *reader = &detector->readers[i];
        if (reader != inner && reader->format->runs_programs && is_open(reader))
            return reader;
    }
    return NULL;
}

static void find_echoer(Detector *detector, FormatReader *echoed)
{
    detector->echoed = echoed;
    detector->echoer = NULL;
    for (guint i = 0; i < detector->count; i++) {
        if (g_strcmp0(detector->readers[i].format->echoes, echoed->format->name) == 0)
            detector->echoer = &detector->readers[i];
    }
}

/* What looked like a harness turns out to be a program under another. */
static void hand_to_echoer(Detector *detector)
{
    FormatReader *echoer = g_steal_pointer(&detector->echoer);

    start_reader(detector, echoer);
    echoer->confidence = CONFIDENCE_SURE;
    detector->echoed->outer = detector->owner = echoer;
}

/* Returns the first reader that is sure of this line, if any. */
static FormatReader *sniff_all(Detector *detector, const Forms *line)
{
    for (guint i = 0; i < detector->count; i++) {
        FormatReader *reader = &detector->readers[i];
        Confidence confidence = reader->format->sniff
                                    ? reader->format->sniff(line_for(reader->format, line))
                                    : CONFIDENCE_NONE;

        if (confidence == CONFIDENCE_NONE)
            continue;
        start_reader(detector, reader);
        if (confidence == CONFIDENCE_SURE && reader->confidence != CONFIDENCE_SURE)
            reader->outer = find_outer(detector, reader);
        reader->confidence = MAX(reader->confidence, confidence);
        if (confidence == CONFIDENCE_SURE) {
            find_echoer(detector, reader);
            return reader;
        }
    }
    return NULL;
}

/* automake's serial harness prints a program's output before its own first outcome. So it goes on
 * listening beside the harness inside that program, and takes over once it is sure. */
static void read_as_owner(Detector *detector, FormatReader *owner, const Forms *line)
{
    FormatReader *outer = owner->outer;

    if (G_UNLIKELY(outer) && is_open(outer)) {
        read_line(outer, line);
        if (outer->confidence == CONFIDENCE_SURE) {
            detector->owner = is_open(outer) ? outer : NULL;
            return;
        }
    }
    read_line(owner, line);
    detector->owner = is_open(owner) ? owner : NULL;
}

static void hand_out(Detector *detector, const Forms *line)
{
    if (detector->echoer &&
        detector->echoer->format->is_own_result(line_for(detector->echoer->format, line)))
        hand_to_echoer(detector);

    FormatReader *owner = detector->owner ? detector->owner : detector->given;
    if (owner || (owner = sniff_all(detector, line))) {
        read_as_owner(detector, owner, line);
        return;
    }
    for (guint i = 0; i < detector->count && !detector->owner; i++) {
        FormatReader *reader = &detector->readers[i];
        if (!reader->builder)
            continue;
        read_line(reader, line);
        if (reader->confidence == CONFIDENCE_SURE && is_open(reader) && !is_nested(reader))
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

/* A sure format with tests or an open run has the best claim, then hints with real results, then a
 * sure format that ran nothing. */
typedef enum { CLAIM_NONE, CLAIM_EMPTY, CLAIM_HINTED, CLAIM_SURE } FormatClaim;

static FormatClaim claim_of(const FormatReader *reader)
{
    if (!reader->builder || is_nested(reader))
        return CLAIM_NONE;
    if (reader->confidence == CONFIDENCE_SURE)
        return builder_total(reader->builder) > 0 || is_open(reader) ? CLAIM_SURE : CLAIM_EMPTY;
    return reader->confidence == CONFIDENCE_HINT &&
                   builder_total(reader->builder) > reader->builder->problems
               ? CLAIM_HINTED
               : CLAIM_NONE;
}

gboolean detector_found(const FormatReader *reader)
{
    return claim_of(reader) != CLAIM_NONE;
}

const FormatReader *detector_leader(const Detector *detector)
{
    const FormatReader *best = NULL;

    for (guint i = 0; i < detector->count; i++) {
        const FormatReader *reader = &detector->readers[i];
        FormatClaim claim = claim_of(reader);

        if (claim != CLAIM_NONE && (!best || claim > claim_of(best) ||
                                    (claim == claim_of(best) && builder_total(reader->builder) >
                                                                    builder_total(best->builder))))
            best = reader;
    }
    return best;
}

/* A mere hint, or a harness inside another, is a rival where to ignore it would hide the only
 * failure, and that failure was not expected. */
static gboolean is_rival(const FormatReader *reader, const FormatReader *winner)
{
    FormatClaim claim = claim_of(reader);
    gboolean inside = reader->outer == winner && winner->builder->counts[TEST_XFAIL] == 0;

    if (reader == winner || claim == CLAIM_SURE)
        return reader != winner;
    return (claim == CLAIM_HINTED || inside) && reader->builder->counts[TEST_FAILED] > 0 &&
           !builder_any_bad(winner->builder);
}

gboolean detector_finish(Detector *detector, gboolean tests_optional, const FormatReader **winner,
                         GError **error)
{
    for (guint i = 0; i < detector->count; i++) {
        FormatReader *reader = &detector->readers[i];
        if (reader->builder && reader->format->finish)
            reader->format->finish(reader->state);
    }
    const FormatReader *best = *winner = detector_leader(detector);
    for (guint i = 0; best && i < detector->count; i++) {
        const FormatReader *reader = &detector->readers[i];
        const char *first = MIN(reader, best)->format->name;
        const char *second = MAX(reader, best)->format->name;
        if (is_rival(reader, best) && !(reader->listed && best->listed))
            return error_input(error,
                               "the format is ambiguous: the log has results of both %s and %s. "
                               "Read both with --format %s,%s, or choose one with --format (in a "
                               "configuration, with format:)",
                               first, second, first, second);
    }
    if (best && tests_optional && best->confidence == CONFIDENCE_HINT && is_open(best) &&
        best->builder->counts[TEST_FAILED] == 0)
        *winner = NULL;
    return TRUE;
}

guint64 detector_failures(const Detector *detector)
{
    guint64 sum = 0;

    for (guint i = 0; i < detector->count; i++) {
        const SuiteBuilder *builder = detector->readers[i].builder;
        sum += builder ? builder->failures : 0;
    }
    return sum;
}

const char *detector_refusal(const Detector *detector)
{
    for (guint i = 0; i < detector->count; i++) {
        const SuiteBuilder *builder = detector->readers[i].builder;
        if (builder && builder->refusal)
            return builder->refusal;
    }
    return NULL;
}
