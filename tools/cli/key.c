#include <termios.h>

#include "common/log.h"
#include "tools/cli/command.h"
#include "tools/client/keyring.h"
#include "tools/formats/json_writer.h"
#include "tools/formats/table.h"

/* Ctrl-C must not leave the terminal without its echo, so it ends the line like any other key. */
static int ask_for_key(struct gv_key *key, const struct gv_board_name *name, struct gv_error *error)
{
    struct termios usual;
    if (tcgetattr(STDIN_FILENO, &usual) < 0)
        return gv_key_read(key, STDIN_FILENO, error) < 0 ? gv_context(error, "standard input") : 0;
    struct termios quiet = usual;
    quiet.c_lflag = (quiet.c_lflag & ~(tcflag_t)(ECHO | ISIG)) | ECHONL;
    quiet.c_cc[VEOL] = usual.c_cc[VINTR];
    tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
    fprintf(stderr, "Paste the key of %s, from its /etc/gavial/key: ", name->text);
    int result = gv_key_read(key, STDIN_FILENO, error);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    return result;
}

static int add(const struct gv_board_name *name, const char *path, struct gv_error *error)
{
    GV_SCOPED(gv_key_clear) struct gv_key key;
    bool from_file = path && strcmp(path, "-") != 0;
    if ((from_file ? gv_key_load(&key, path, error) : ask_for_key(&key, name, error)) < 0 ||
        gv_keyring_add(name, &key, error) < 0)
        return -1;
    gv_log(GV_LOG_INFO, "kept the key of %s", name->text);
    if (gv_keyring_overridden())
        gv_log(GV_LOG_WARNING, "GAVIAL_KEY_FILE is set, and is used in its place");
    return 0;
}

static int list(bool json, struct gv_error *error)
{
    GV_SCOPED(gv_board_names_clear) struct gv_board_names names = {0};
    if (gv_keyring_list(&names, error) < 0)
        return -1;
    if (!json) {
        GV_EACH (name, &names.list)
            gv_print_line("%s", name->text);
        return 0;
    }
    json_t *boards = json_array();
    GV_EACH (name, &names.list)
        boards = gv_json_append(boards, gv_json_text(name->text));
    gv_json_print(json_pack("{s:o}", "boards", boards));
    return 0;
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"json", 0, NULL, "print the list as JSON", gv_set_flag, 0}, {0}};
    bool json = false;
    const struct gv_option_group groups[] = {{options, &json, "Options"}, {0}};
    GV_SCOPED(gv_args_clear) struct gv_args args = {0};
    /* An argument that is too many may be a key, so no error repeats it. */
    int result =
        gv_command_parse(command, argv, groups, &args, 1, SIZE_MAX, "add, list or remove", error);
    if (result <= 0)
        return result;
    const char **words = args.operands.items;
    size_t count = args.command ? 0 : args.operands.count;
    if (count == 1 && !strcmp(words[0], "list"))
        return list(json, error);
    bool adding = (count == 2 || count == 3) && !strcmp(words[0], "add");
    if (!adding && (count != 2 || strcmp(words[0], "remove") != 0)) {
        gv_fail_usage(error, "key does not take these arguments");
        return gv_cure(error, "usage: gavial key %s", command->usage);
    }
    struct gv_board_name name;
    if (gv_keyring_name(&name, words[1], error) < 0)
        return -1;
    return adding ? add(&name, count == 3 ? words[2] : NULL, error)
                  : gv_keyring_remove(&name, error);
}

const struct gv_command gv_key_command = {
    .name = "key",
    .summary = "Keep a board's key for TCP, from a file or standard input",
    .usage = "add BOARD [FILE] | list | remove BOARD",
    .examples = "  ssh root@my-board cat /etc/gavial/key | gavial key add my-board\n"
                "  gavial key list\n",
    .run = run,
};
