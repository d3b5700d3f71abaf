/* Text that people type: as a configuration file, and, a word on each line, as a command line. */
#include "common/address.h"
#include "common/file.h"
#include "daemon/settings.h"
#include "tests/fuzz/harness.h"
#include "tools/exporter/boards.h"
#include "tools/why/budget.h"

static void read_as_configuration(struct gv_bytes input)
{
    GV_SCOPED(gv_close) int fd = gv_made_file(input.data, input.size);
    struct gv_fd_path path = gv_fd_path(fd);
    GV_SCOPED(gv_settings_clear) struct gv_settings settings;
    struct gv_error error = {0};
    GV_MUST(gv_settings_parse(&settings, (char *[]){"--config", path.text, NULL}, &error) == 0 ||
            *error.cause);
    GV_SCOPED(gv_budget_clear) struct gv_budget budget = {0};
    gv_budget_read(&budget, path.text, &error);
    GV_SCOPED(gv_boards_clear) struct gv_boards boards = {0};
    gv_boards_read(&boards, path.text, &error);
}

static void read_as_arguments(char *text)
{
    struct gv_error error = {0};
    char *words[64] = {0};
    for (size_t i = 0; text && i + 1 < GV_LENGTH(words); i++)
        words[i] = strsep(&text, "\n");
    gv_address_parse(&(struct gv_address){0}, words[0], &error);
    GV_SCOPED(gv_options_clear) struct gv_options options, taken;
    GV_SCOPED(gv_selection_clear) struct gv_selection selection = {0};
    GV_SCOPED(gv_args_clear) struct gv_args args = {0};
    gv_options_init(&options);
    gv_options_init(&taken);
    const struct gv_option_group groups[] = {
        gv_options_group(&options), gv_selection_group(&selection), {0}};
    if (gv_args_parse(&args, words, groups, &error) < 0)
        return;
    gv_event_options_check(&options.events, args.command, &error);
    /* The daemon must come to what the client came to. */
    if (gv_options_take(&taken, &options.given, &error) == 0)
        GV_MUST(taken.duration == options.duration && taken.frequency == options.frequency &&
                taken.buffer == options.buffer &&
                taken.events.specs.count == options.events.specs.count);
}

static void run(struct gv_bytes input)
{
    read_as_configuration(input);
    GV_AUTO(free) char *text = gv_piece_text(gv_cursor_over(input.data, input.size));
    read_as_arguments(text);
}

static void sow(struct gv_seeds *seeds)
{
    static const char *const texts[] = {
        "[::1]:9797\n-d1.5s\n-F\n97\n--buffer=2MiB\n-m\n64\n-C\n0-3,6\n-gp1,2\n--\nls",
        "ssh://root@board:22/bin/gaviald\n-e\nsched:*,cycles:upp\n--filter\npid == 1\n-c\n9",
        "unix:/run/x\n-ecpu/event=0x3c,period=9,call-graph=fp,name=x/k\n--call-graph\ndwarf,1K",
        "--flight\n--trigger\nwait:a:b:2ms\n--trigger=event:a:b:c == 1\n--trigger\nmarker:x*",
        "--probe\n/a:b*\n--probe=usdt:/a:b:c\n--probe=syscall:x\n--probe=irq\n--trigger=span:a:1s",
        "--pair\na=b:c..d:e/f=g,h\n--pair=a=usdt:/a:b:c..marker:x/id\n--probe-rate=5",
        "--from\n+1.5ms\n--to=12.000000345\n--comm\na*\n-G\na/b\n--read-every\n2m",
        "\xef\xbb\xbf[gaviald]\r\nListen = :9797 # here\r\nno_auth\r\nmax-captures: 2\r\n",
        "threads = a*, b\nbuckets = 1ms, 1s\n[a]\ntarget = ::1\nlabel = a=b\n[b]\nevent = faults",
        "output 'run.gav'\npoll-file = fan=/sys/fan,rpm\naffinity = 0-1\nevent = faults\n; end",
    };
    for (size_t i = 0; i < GV_LENGTH(texts); i++)
        gv_seeds_add_text(seeds, texts[i]);
    /* So that an option is fuzzed from the day that it is added. */
    GV_SCOPED(gv_options_clear) struct gv_options options;
    gv_options_init(&options);
    for (const struct gv_option *option = gv_options_group(&options).options; option->name;
         option++)
        gv_buffer_printf(gv_seeds_add(seeds), "--%s=1", option->name);
}

const struct gv_harness gv_fuzz_options = {"options", run, sow};
