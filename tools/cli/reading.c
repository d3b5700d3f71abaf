#include "tools/cli/reading.h"

#include <signal.h>
#include <sys/stat.h>

#include "common/log.h"
#include "tools/analysis/warnings.h"
#include "tools/cli/table.h"
#include "tools/model/signals.h"

void gv_reading_clear(struct gv_reading *reading)
{
    gv_ledger_view_clear(&reading->ledger);
    gv_naming_clear(&reading->naming);
    gv_query_clear(&reading->query);
    gv_source_free(reading->source);
    gv_aim_clear(&reading->aim);
    gv_selection_clear(&reading->selection);
    gv_args_clear(&reading->args);
}

int gv_reading_parse(struct gv_reading *reading, const struct gv_command *command, char **argv,
                     struct gv_option_group own, struct gv_error *error)
{
    static const struct gv_option shared[] = {
        {"json", 0, NULL, "print JSON", gv_set_flag, offsetof(struct gv_reading, json)},
        {0},
    };
    static const struct gv_option none[] = {{0}};
    *reading = (struct gv_reading){.names = command->names};
    gv_aim_init(&reading->aim);
    struct gv_option_group capture = gv_options_group(&reading->aim.options);
    capture.title = "For a TARGET";
    capture.common = command->capture_options ?: "duration";
    const struct gv_option_group groups[] = {
        {shared, reading, "Options"},
        own.options ? own : (struct gv_option_group){none},
        gv_selection_group(&reading->selection),
        command->names ? gv_naming_group(&reading->naming) : (struct gv_option_group){none},
        capture,
        gv_aim_group(&reading->aim),
        gv_aim_snapshot_group(&reading->aim),
        {0},
    };
    int result = gv_command_parse(command, argv, groups, &reading->args, 1, 1,
                                  "the SOURCE (a capture's file, - or a TARGET)", error);
    return result > 0 && gv_aim_check(&reading->aim, &reading->args, error) < 0 ? -1 : result;
}

static bool input_is_pipe(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

/* In `gavial record -o - | gavial report -`, Ctrl-C reaches both, and the end is still to come. */
static void ignore_once(int number)
{
}

bool gv_reading_starts_capture(const struct gv_reading *reading)
{
    return gv_source_is_target(reading->args.operands.items[0]) && !reading->aim.join &&
           !reading->aim.snapshot;
}

int gv_reading_open(struct gv_reading *reading, struct gv_error *error)
{
    struct gv_source_setup setup = {
        .name = reading->args.operands.items[0],
        .options = &reading->aim.options,
        .join = reading->aim.join,
        .launch = {reading->args.command, .keep_off_output = true},
        .wake_fd = -1,
        .snapshot = reading->aim.snapshot,
    };
    if (gv_places_check(&reading->naming.places, error) < 0)
        return -1;
    bool live = gv_source_is_target(setup.name);
    if (live && !reading->whole_board &&
        gv_aim_narrow(&reading->aim, &reading->selection, error) < 0)
        return -1;
    if (live)
        setup.wake_fd = gv_catch_interrupts(error);
    if (live && setup.wake_fd < 0)
        return -1;
    if (!strcmp(setup.name, "-") && input_is_pipe())
        sigaction(
            SIGINT,
            &(struct sigaction){.sa_handler = ignore_once, .sa_flags = SA_RESETHAND | SA_RESTART},
            NULL);
    reading->source = gv_source_new(&setup, error);
    if (!reading->source)
        return -1;
    gv_query_init(&reading->query, reading->source, &reading->selection);
    if (reading->source->link && !setup.options->duration && !setup.launch.command &&
        isatty(STDERR_FILENO))
        gv_log(GV_LOG_INFO, "reading capture %u on %s; Ctrl-C stops",
               reading->source->link->capture_id, setup.name);
    gv_warn_of_notes(reading->source->model.attrs);
    reading->fetcher.link = reading->source->link ?: reading->source->origin;
    if (reading->fetcher.link)
        gv_fetcher_attach(&reading->fetcher, &reading->naming.places);
    if (reading->names && gv_naming_bind(&reading->naming, &reading->source->model, error) < 0)
        return -1;
    return gv_selection_bind(&reading->selection, &reading->source->model, error);
}

static void warn_of_selection(const struct gv_selection *selection, const struct gv_model *model)
{
    uint64_t duration = model->end_time - model->start_time;
    if (selection->from > model->end_time)
        gv_log(GV_LOG_WARNING, "--from lies after the capture, which runs from %s to %s",
               gv_format_timestamp(model->start_time).text,
               gv_format_timestamp(model->end_time).text);
    const struct gv_moment *moments[] = {&selection->given_from, &selection->given_to};
    for (size_t i = 0; i < GV_LENGTH(moments); i++)
        if (moments[i]->given && !moments[i]->relative && moments[i]->value >= model->start_time &&
            moments[i]->value <= duration)
            gv_log(GV_LOG_WARNING,
                   "--%s was read as a timestamp; write +TIME for a time into the capture",
                   i ? "to" : "from");
    GV_EACH_CPU (cpu, &selection->cpus) {
        if ((size_t)cpu >= model->cpus.count || !model->cpus.items[cpu].exists) {
            gv_log(GV_LOG_WARNING, "--cpu: the board has no CPU %d", cpu);
            break;
        }
    }
}

static void log_warning(void *context, const char *cause, const char *cure)
{
    gv_log_problem(GV_LOG_WARNING, cause, cure);
}

static void warn_of_capture(const struct gv_source *source, const struct gv_ledger_view *ledger)
{
    const struct gv_model *model = &source->model;
    if (*model->first_damage.cause)
        gv_log(GV_LOG_WARNING, "%s is damaged %s; what could not be read is a gap", source->name,
               model->first_damage.cause);
    if (!model->end && source->link && *source->link->trouble.cause)
        gv_log_problem(GV_LOG_WARNING, source->link->trouble.cause, source->link->trouble.cure);
    gv_capture_warnings(model, ledger, source->name, log_warning, NULL);
}

static void warn_of_ledger(const struct gv_ledger_view *ledger, const struct gv_model *model)
{
    uint64_t lost = 0, lost_markers = 0;
    GV_EACH (total, &ledger->totals)
        *(gv_type_is_marker(total->type) ? &lost_markers : &lost) += total->account.lost;
    gv_warn_of_lost_markers(lost_markers);
    uint32_t reasons = 0;
    GV_EACH (gap, &model->gaps)
        reasons |= gv_reason_bit((*gap)->reason);
    gv_warn_of_loss(GV_MAX(lost, ledger->ring_lost), reasons);
}

int gv_reading_finish(struct gv_reading *reading, struct gv_error *error)
{
    const struct gv_model *model = &reading->source->model;
    /* A command that could not be run leaves nothing to report on. */
    if (reading->source->link && model->end && model->end->problem && model->end->command &&
        model->end->command->exit_status == 127)
        return gv_fail_problem(error, model->end->problem);
    gv_ledger_view_init(&reading->ledger, model, &reading->selection);
    warn_of_capture(reading->source, &reading->ledger);
    warn_of_ledger(&reading->ledger, model);
    warn_of_selection(&reading->selection, model);
    return 0;
}

static void add_account(struct gv_table *table, const struct gv_ledger_row *row)
{
    if (row->has_count)
        gv_table_count(table, row->account.counted);
    else
        gv_table_cell(table, "-");
    gv_table_count(table, row->account.delivered);
    gv_table_count(table, row->account.lost);
    gv_table_count(table, row->account.dropped);
}

static int print_gaps(const struct gv_ledger_view *ledger, size_t limit, struct gv_error *error)
{
    static const struct gv_table_column columns[] = {
        {"CPU"}, {"From"}, {"Length"}, {"Reason", true}, {0}};
    if (!ledger->gaps.count) {
        puts("No gaps.");
        return 0;
    }
    GV_SCOPED(gv_table_clear) struct gv_table table = {columns};
    for (size_t i = 0; i < GV_MIN(ledger->gaps.count, limit); i++) {
        const struct gv_gap *gap = &ledger->gaps.items[i];
        if (gap->cpu < 0)
            gv_table_cell(&table, "all");
        else
            gv_table_cell(&table, "%d", gap->cpu);
        gv_table_cell(&table, "%s", gv_format_timestamp(gap->from).text);
        gv_table_time(&table, gap->to - gap->from);
        gv_table_cell(&table, "%s%s%s", gv_gap_reason(gap).text, *gap->detail ? ": " : "",
                      gap->detail);
    }
    gv_print_heading("Gaps");
    if (gv_table_print(&table, error) < 0)
        return -1;
    if (ledger->gaps.count > limit)
        printf("and %s more; gavial info --json lists all\n",
               gv_format_count(ledger->gaps.count - limit).text);
    return 0;
}

int gv_reading_print_ledger(const struct gv_reading *reading, bool per_cpu, size_t limit,
                            struct gv_error *error)
{
    static const struct gv_table_column columns[] = {{"Event", true}, {"Counted"}, {"Delivered"},
                                                     {"Lost"},        {"Dropped"}, {0}};
    const struct gv_ledger_view *ledger = &reading->ledger;
    GV_SCOPED(gv_table_clear) struct gv_table table = {columns};
    size_t next = 0;
    struct gv_ledger_row polled = {0};
    GV_EACH (total, &ledger->totals) {
        const struct gv_account *account = &total->account;
        if (gv_type_sensor(total->type)) {
            polled.account.delivered += account->delivered;
            polled.account.dropped += account->dropped;
            continue;
        }
        /* Every capture listens for markers, and most hear none. */
        if (gv_type_is_marker(total->type) &&
            !(total->type->message->counting &&
              (account->delivered || account->lost || account->dropped)))
            continue;
        gv_table_cell(&table, "%s", total->type->name);
        add_account(&table, total);
        for (; per_cpu && next < ledger->rows.count && ledger->rows.items[next].type == total->type;
             next++) {
            gv_table_cell(&table, "  CPU %u", ledger->rows.items[next].cpu);
            add_account(&table, &ledger->rows.items[next]);
        }
    }
    if (polled.account.delivered || polled.account.dropped) {
        gv_table_cell(&table, "polled values");
        add_account(&table, &polled);
    }
    gv_print_heading("Ledger");
    if (gv_table_print(&table, error) < 0)
        return -1;
    if (reading->source->model.lost_derived)
        printf("This kernel does not count loss by event, so Lost is derived from Counted.\n"
               "Its rings reported %s lost records of all kinds.\n",
               gv_format_count(ledger->ring_lost).text);
    return print_gaps(ledger, limit, error);
}
