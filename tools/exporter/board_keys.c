#include "tools/exporter/board_keys.h"

#include <ctype.h>
#include <fnmatch.h>

#include "common/clock.h"
#include "common/ini_file.h"
#include "common/memory.h"
#include "common/text.h"
#include "common/typed.h"
#include "common/units.h"
#include "protocol/key.h"
#include "protocol/name_match.h"
#include "tools/exporter/series.h"

#define ASK_EVERY (15 * GV_SECOND)
#define NOT_GIVEN UINT64_MAX
#define PROFILE "profile-"
#define BUCKETS "10us, 20us, 50us, 100us, 200us, 500us, 1ms, 2ms, 5ms, 10ms, 20ms, 50ms, 100ms, 1s"

/* Capture options that a line may set. The others make no sense for a capture without end. */
static const char *const capture_keys[] = {
    "event",      "filter",  "count-only", "read-every", "poll-rate", "wakeups",
    "frequency",  "trigger", "grace",      "mmap-pages", "buffer",    "live-rate",
    "resolution", "probe",   "pair",       "probe-rate",
};
static const char *const profile_keys[] = {
    PROFILE "frequency", PROFILE "call-graph", PROFILE "pid",
    PROFILE "cgroup",    PROFILE "cpu",        PROFILE "mmap-pages",
};

/* No timer and few wakeups, so that an idle board sleeps. */
static const char *const capture_defaults[][2] = {
    {"frequency", "0"},  {"wakeups", "yes"},   {"live-rate", "500ms"},
    {"poll-rate", "1s"}, {"read-every", "1s"},
};
static const char *const profile_defaults[][2] = {
    {"frequency", "97"},   {"call-graph", "fp"}, {"no-sched", "yes"},
    {"no-markers", "yes"}, {"poll-rate", "0"},
};

static int check_target(const char *target, struct gv_error *error)
{
    struct gv_address address;
    if (gv_address_parse(&address, target, error) < 0)
        return -1;
    if (address.kind != GV_ADDRESS_TCP || fnmatch("*.gav", target, FNM_CASEFOLD) != 0)
        return 0;
    gv_fail_usage(error, "'%s' is taken for a file, and the exporter follows boards", target);
    return gv_cure(error, "write target = HOST:PORT, unix:PATH or ssh://[USER@]HOST");
}

static int set_target(void *field, const char *value, struct gv_error *error)
{
    const char **target = field;
    if (*target) {
        gv_fail_usage(error, "this board has one already, %s", *target);
        return gv_cure(error, "begin the next board with a heading, as [NAME]");
    }
    *target = value;
    return check_target(value, error);
}

static int each_item(struct gv_board *board, const char *list,
                     int (*take)(struct gv_board *, const char *, struct gv_error *),
                     struct gv_error *error)
{
    char *rest = gv_arena_string(&board->arena, list);
    size_t count = 0;
    for (char *item; (item = strsep(&rest, ","));) {
        item = gv_typed_unquote(gv_text_trim(item));
        count += *item != '\0';
        if (*item && take(board, item, error) < 0)
            return -1;
    }
    if (count)
        return 0;
    gv_fail_usage(error, "the list is empty");
    return gv_cure(error, "write its items with commas between them, or leave the line out");
}

/* One that matches nothing would give an empty histogram, which says that no thread was late. */
static int check_glob(const char *glob, struct gv_error *error)
{
    size_t length = strlen(glob);
    if (strspn(glob, "0123456789") == length) {
        gv_fail_usage(error, "%s is a thread's id, and those change with each boot", glob);
        return gv_cure(error, "write its name, as in /proc/%s/comm", glob);
    }
    if (*glob == '[' && strcspn(glob, "]") == length - 1) {
        gv_fail_usage(error, "the brackets in '%s' are no part of a kernel thread's name", glob);
        return gv_cure(error, "write '%.*s'", (int)length - 2, glob + 1);
    }
    if (gv_thread_name_can_match(glob))
        return 0;
    gv_fail_usage(error, "no thread can be called '%s'", glob);
    return gv_cure(error, "Linux keeps %d bytes of a name: write '%.*s'", GV_COMM_SIZE - 1,
                   GV_COMM_SIZE - 1, glob);
}

static int add_thread(struct gv_board *board, const char *glob, struct gv_error *error)
{
    if (check_glob(glob, error) < 0)
        return -1;
    GV_EACH (known, &board->threads)
        if (!strcmp(*known, glob))
            return 0;
    if (board->threads.count == GV_MOST_THREADS) {
        gv_fail_usage(error, "a board may have %d names of threads", GV_MOST_THREADS);
        return gv_cure(error, "a glob such as 'worker-*' counts as one");
    }
    GV_PUSH(&board->threads, glob);
    return 0;
}

static int set_threads(void *field, const char *value, struct gv_error *error)
{
    return each_item(field, value, add_thread, error);
}

static int add_span(struct gv_board *board, const char *glob, struct gv_error *error)
{
    GV_PUSH(&board->spans, glob);
    return 0;
}

static int set_spans(void *field, const char *value, struct gv_error *error)
{
    return each_item(field, value, add_span, error);
}

static int add_bucket(struct gv_board *board, const char *text, struct gv_error *error)
{
    uint64_t bound;
    if (gv_parse_time(text, &bound, error) < 0)
        return -1;
    /* Else "0,5ms" and "1, 2, 5ms" would pass, and mean something else. */
    if (!isalpha((unsigned char)text[strlen(text) - 1])) {
        gv_fail_usage(error, "'%s' has no unit", text);
        return gv_cure(error, "write times with commas between them, as 500us, 1.5ms, 1s");
    }
    if (board->buckets.count && bound <= GV_LAST(&board->buckets)) {
        gv_fail_usage(error, "'%s' is not above the time before it", text);
        return gv_cure(error, "write each bound once, the shortest first");
    }
    if (board->buckets.count == GV_MOST_BUCKETS) {
        gv_fail_usage(error, "there are more than %d", GV_MOST_BUCKETS);
        return gv_cure(error, "leave some out; each is a series for every thread");
    }
    GV_PUSH(&board->buckets, bound);
    return 0;
}

static int set_buckets(void *field, const char *value, struct gv_error *error)
{
    struct gv_board *board = field;
    board->buckets.count = 0;
    return each_item(board, value, add_bucket, error);
}

static int set_label(void *field, const char *text, struct gv_error *error)
{
    struct gv_board *board = field;
    char *value = gv_arena_string(&board->arena, text);
    struct gv_board_label label = {gv_text_trim(strsep(&value, "="))};
    value = value ? gv_text_trim(value) : NULL;
    if (value && fnmatch("[!\"']*,*=*", value, 0) == 0) {
        gv_fail_usage(error, "'%s' looks like several labels", text);
        return gv_cure(error, "give each a line of its own, or put the value in quotes");
    }
    label.value = value ? gv_typed_unquote(value) : "";
    if (!*label.value) {
        gv_fail_usage(error, "'%s' has no value", text);
        return gv_cure(error, "write label = NAME=VALUE, as in label = rack=2");
    }
    if (gv_label_check_name(label.name, error) < 0)
        return -1;
    GV_EACH (known, &board->labels) {
        if (!strcmp(known->name, label.name)) {
            *known = label;
            return 0;
        }
    }
    if (board->labels.count == GV_MOST_LABELS) {
        gv_fail_usage(error, "a board may have %d labels", GV_MOST_LABELS);
        return gv_cure(error, "add the others in Prometheus, with relabel_configs");
    }
    GV_PUSH(&board->labels, label);
    return 0;
}

static int set_key_file(void *field, const char *value, struct gv_error *error)
{
    GV_SCOPED(gv_key_clear) struct gv_key key;
    return gv_key_load(&key, value, error) < 0 ? -1 : gv_set_string(field, value, error);
}

static int set_ask_every(void *field, const char *value, struct gv_error *error)
{
    uint64_t *every = field;
    if (gv_parse_time(value, every, error) < 0)
        return -1;
    if (!*every || *every >= GV_SECOND)
        return 0;
    gv_fail_usage(error, "'%s' is too often", value);
    return gv_cure(error, "write at least 1s, or 0 for never");
}

#define FIELD(name) offsetof(struct gv_board, name)

static const struct gv_option own_keys[] = {
    {"target", 0, "TARGET", "how to reach the board", set_target, FIELD(target)},
    {"threads", 0, "NAMES", "whose wakeup latency to measure", set_threads, 0},
    {"spans", 0, "NAMES", "which spans to measure, marked ones too", set_spans, 0},
    {"buckets", 0, "TIMES", "the upper bounds of the histogram's buckets", set_buckets, 0},
    {"label", 0, "NAME=VALUE", "a label for service discovery", set_label, 0},
    {"key-file", 0, "FILE", "the board's key", set_key_file, FIELD(key_file)},
    {"ask-every", 0, "TIME", "ask about the flight recorder this often", set_ask_every,
     FIELD(ask_every)},
    {"no-fetch", 0, NULL, "fetch no binary from the board", gv_set_flag,
     FIELD(naming.places.no_fetch)},
    {0},
};

/* The defaults are valid, so none is refused. */
static void set_all(struct gv_options *options, const char *const (*pairs)[2], size_t count)
{
    gv_options_init(options);
    for (size_t i = 0; i < count; i++)
        gv_options_set(options, pairs[i][0], pairs[i][1], &(struct gv_error){0});
}

struct gv_board *gv_board_new(const char *name)
{
    struct gv_board *board = GV_NEW(struct gv_board);
    set_buckets(board, BUCKETS, &(struct gv_error){0});
    set_all(&board->capture, capture_defaults, GV_LENGTH(capture_defaults));
    set_all(&board->profile, profile_defaults, GV_LENGTH(profile_defaults));
    board->name = name;
    board->ask_every = NOT_GIVEN;
    return board;
}

void gv_board_free(struct gv_board *board)
{
    if (!board)
        return;
    GV_RELEASE(&board->threads);
    GV_RELEASE(&board->spans);
    GV_RELEASE(&board->buckets);
    GV_RELEASE(&board->labels);
    gv_options_clear(&board->capture);
    gv_options_clear(&board->profile);
    gv_naming_clear(&board->naming);
    gv_arena_clear(&board->arena);
    free(board);
}

static bool is_among(struct gv_nearest *key, const char *const *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(keys[i], key->wanted))
            return true;
        gv_nearest_offer(key, keys[i]);
    }
    return false;
}

static bool is_in_table(struct gv_nearest *key, const struct gv_option *table)
{
    while (table->name && !is_among(key, &table->name, 1))
        table++;
    return table->name;
}

int gv_board_set(struct gv_board *board, const char *name, const char *value,
                 struct gv_error *error)
{
    const struct gv_option_group groups[] = {
        {own_keys, board}, gv_naming_group(&board->naming), {0}};
    struct gv_nearest key = {.wanted = name};
    if (is_in_table(&key, groups[0].options))
        return gv_args_set(groups, name, value, error);
    if (is_in_table(&key, groups[1].options))
        return gv_args_set(groups, name, value, error)
                   ?: gv_places_check(&board->naming.places, error);
    if (is_among(&key, capture_keys, GV_LENGTH(capture_keys)))
        return gv_options_set(&board->capture, name, value, error);
    if (is_among(&key, profile_keys, GV_LENGTH(profile_keys)))
        return gv_options_set(&board->profile, name + strlen(PROFILE), value, error);
    gv_fail_usage(error, "'%s' is not a key of a boards file", name);
    if (key.best)
        return gv_cure(error, "did you mean %s?", key.best);
    return gv_cure(error, "a board is a heading, as [NAME], with lines such as target = HOST:PORT "
                          "and threads = NAMES under it");
}

static int check_options(const struct gv_board *board, struct gv_error *error)
{
    if (board->threads.count && !board->capture.events.wakeups) {
        gv_fail_usage(error, "%s has threads, whose latency needs wakeups", board->name);
        return gv_cure(error, "write wakeups = yes");
    }
    if (!board->capture.live_rate) {
        gv_fail_usage(error, "with live-rate = 0, a quiet %s would seem to be down", board->name);
        return gv_cure(error, "write a time, such as 5s");
    }
    if (gv_event_options_check(&board->profile.events, false, error) < 0)
        return gv_context(error, "profiles");
    return gv_event_options_check(&board->capture.events, false, error);
}

int gv_board_finish(struct gv_board *board, struct gv_error *error)
{
    if (!board->target && set_target(&board->target, board->name, error) < 0)
        return -1;
    struct gv_address address;
    if (gv_address_parse(&address, board->target, error) < 0)
        return -1;
    board->one_link = address.kind == GV_ADDRESS_SERIAL;
    /* Elsewhere each question would start a daemon, and perhaps log in. */
    bool listens = address.kind == GV_ADDRESS_TCP || address.kind == GV_ADDRESS_UNIX;
    if (board->ask_every == NOT_GIVEN || board->one_link)
        board->ask_every = listens ? ASK_EVERY : 0;
    if (check_options(board, error) < 0)
        return -1;
    return gv_options_has(&board->capture, "trigger") || board->spans.count ||
                   board->capture.spans.pairs.count
               ? 0
               : gv_options_set(&board->capture, "no-markers", NULL, error);
}
