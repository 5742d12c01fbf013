/* Builds diagnoses, and asks the resolver where their calls were made. */
#include "parsers/launch/diagnoser.h"

#include "parsers/launch/describe.h"

#define PLACES_MAX 16

static void place_clear(LaunchPlace *place)
{
    g_free(place->file);
    g_free(place->function);
    g_free(place->library_call);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LaunchPlace, place_clear)

static void cited_free(gpointer data)
{
    LaunchDiagnosisCall *cited = data;

    g_array_unref(cited->ranks);
    g_free(cited->function);
    place_clear(&cited->place);
    g_free(cited->test);
    g_free(cited);
}

static void diagnosis_free(gpointer data)
{
    LaunchDiagnosis *diagnosis = data;

    g_free(diagnosis->text);
    g_ptr_array_unref(diagnosis->calls);
    g_free(diagnosis);
}

GPtrArray *diagnosis_list_new(void)
{
    return g_ptr_array_new_with_free_func(diagnosis_free);
}

const char *launch_diagnosis_kind_name(LaunchDiagnosisKind kind)
{
    static const char *const names[] = {[LAUNCH_DEADLOCK] = "deadlock",
                                        [LAUNCH_STUCK] = "stuck",
                                        [LAUNCH_MISMATCH] = "mismatch",
                                        [LAUNCH_INVALID_ARGUMENT] = "invalid_argument",
                                        [LAUNCH_UNMATCHED] = "unmatched",
                                        [LAUNCH_NEEDS_BUFFERING] = "needs_buffering",
                                        [LAUNCH_WRONG_LAUNCHER] = "wrong_launcher"};
    return names[kind];
}

LaunchDiagnosis *diagnoser_add(Diagnoser *diagnoser, LaunchDiagnosisKind kind, const char *format,
                               ...)
{
    LaunchDiagnosis *diagnosis = g_new0(LaunchDiagnosis, 1);
    va_list args;

    va_start(args, format);
    diagnosis->text = g_strdup_vprintf(format, args);
    va_end(args);
    diagnosis->kind = kind;
    diagnosis->calls = g_ptr_array_new_with_free_func(cited_free);
    g_ptr_array_add(diagnoser->diagnoses, diagnosis);
    return diagnosis;
}

static LaunchPlace resolve(Diagnoser *diagnoser, int rank, const RecordSite *site)
{
    g_autoptr(GArray) frames = record_frames(world_record(diagnoser->world, rank), site);
    LaunchPlace place = {0};

    if (diagnoser->resolver && frames->len)
        diagnoser->resolver((const LaunchFrame *)frames->data, frames->len, &place,
                            diagnoser->resolver_data);
    return place;
}

static void insert_rank(GArray *ranks, int rank)
{
    guint at = ranks->len;

    while (at > 0 && g_array_index(ranks, int, at - 1) > rank)
        at--;
    if (at == 0 || g_array_index(ranks, int, at - 1) != rank)
        g_array_insert_val(ranks, at, rank);
}

void diagnoser_cite_site(Diagnoser *diagnoser, LaunchDiagnosis *diagnosis, int rank,
                         const char *function, const RecordSite *site)
{
    const RankRecord *record = world_record(diagnoser->world, rank);
    const char *test = site && site->test ? record_text(record, site->test) : NULL;
    g_auto(LaunchPlace) place = resolve(diagnoser, rank, site);

    for (guint i = 0; i < diagnosis->calls->len; i++) {
        LaunchDiagnosisCall *cited = diagnosis->calls->pdata[i];

        if (g_str_equal(cited->function, function) && cited->place.line == place.line &&
            !g_strcmp0(cited->place.file, place.file) && !g_strcmp0(cited->test, test)) {
            insert_rank(cited->ranks, rank);
            return;
        }
    }
    if (diagnosis->calls->len == PLACES_MAX)
        return;
    LaunchDiagnosisCall *cited = g_new(LaunchDiagnosisCall, 1);
    *cited = (LaunchDiagnosisCall){g_array_new(FALSE, FALSE, sizeof(int)), g_strdup(function),
                                   place, g_strdup(test)};
    place = (LaunchPlace){0};
    insert_rank(cited->ranks, rank);
    g_ptr_array_add(diagnosis->calls, cited);
}

static const RecordSite *site_of(const Diagnoser *diagnoser, RankCall call)
{
    return record_site(world_record(diagnoser->world, call.rank), call.call->site);
}

void diagnoser_cite(Diagnoser *diagnoser, LaunchDiagnosis *diagnosis, RankCall call)
{
    diagnoser_cite_site(diagnoser, diagnosis, call.rank, call_name(call.call),
                        site_of(diagnoser, call));
}

char *diagnoser_name_site(Diagnoser *diagnoser, int rank, const char *function,
                          const RecordSite *site)
{
    g_auto(LaunchPlace) place = resolve(diagnoser, rank, site);

    if (!place.library_call)
        return g_strdup(function);
    return g_strdup_printf("%s (%s)", place.library_call, function);
}

char *diagnoser_name_call(Diagnoser *diagnoser, RankCall call)
{
    return diagnoser_name_site(diagnoser, call.rank, call_name(call.call),
                               site_of(diagnoser, call));
}

char *diagnoser_on_comm(const Diagnoser *diagnoser, RankCall call)
{
    if (call.call->comm == RECORD_WORLD || !call.call->comm)
        return g_strdup("");
    g_autofree char *comm =
        launch_comm_text(world_record(diagnoser->world, call.rank), call.call->comm);
    return g_strconcat(" on ", comm, NULL);
}
