#include "daemon/system/command.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/system/workers.h"

struct gv_command {
    char path[PATH_MAX];
    pid_t pid;   /* 0 once it is reaped */
    int channel; /* a byte to it means "go"; from it comes the errno of a failed exec */
    int exec_error;
    struct event *child_signal;
    struct event *kill_timer;
    void (*exited)(void *context);
    void *context;
    Gv__CommandResult result;
};

static int check_program(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || access(path, X_OK) < 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

/* Ahead of the fork, so that a misspelt command is refused before anything is written. */
static int find_program(char *path, size_t size, const char *name, struct gv_error *error)
{
    if (strchr(name, '/')) {
        snprintf(path, size, "%s", name);
        int code = check_program(path);
        return code ? gv_fail_errno(error, code, "cannot run %s", name) : 0;
    }
    const char *folders = getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin";
    for (const char *at = folders;; at++) {
        int length = (int)strcspn(at, ":");
        snprintf(path, size, "%.*s/%s", length ? length : 1, length ? at : ".", name);
        if (check_program(path) == 0)
            return 0;
        at += length;
        if (!*at)
            break;
    }
    gv_fail(error, "cannot run %s: no such command on the board", name);
    return gv_cure(error, "give its full path; PATH is %s", folders);
}

/* Other threads may have held locks at the fork, so this makes system calls only. */
static _Noreturn void become_command(const struct gv_command_line *line, const char *path,
                                     int channel)
{
    static const int changed[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < GV_LENGTH(changed); i++)
        if (signal(changed[i], SIG_DFL) == SIG_IGN && changed[i] == SIGHUP)
            signal(SIGHUP, SIG_IGN); /* as nohup left it */
    gv_tuning_undo(line->untuned);
    if (line->keep_off_input) {
        int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
        if (null < 0 || dup2(null, STDIN_FILENO) < 0)
            close(STDIN_FILENO);
    }
    if (line->keep_off_output)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    char go;
    if (read(channel, &go, 1) == 1) {
        execvp(path, line->argv);
        int code = errno;
        send(channel, &code, sizeof(code), MSG_NOSIGNAL);
    }
    _exit(127);
}

static void on_child_signal(evutil_socket_t number, short what, void *context)
{
    struct gv_command *command = context;
    int status;
    if (!command->pid || waitpid(command->pid, &status, WNOHANG) <= 0)
        return;
    command->pid = 0;
    command->result.exit_status = WIFEXITED(status) ? (uint32_t)WEXITSTATUS(status) : 0;
    command->result.signal = WIFSIGNALED(status) ? (uint32_t)WTERMSIG(status) : 0;
    recv(command->channel, &command->exec_error, sizeof(command->exec_error), MSG_DONTWAIT);
    event_del(command->kill_timer);
    command->exited(command->context);
}

static void on_kill_timer(evutil_socket_t fd, short what, void *context)
{
    const struct gv_command *command = context;
    kill(command->pid, SIGKILL);
}

static int spawn(struct gv_command *command, const struct gv_command_line *line,
                 struct event_base *base, struct gv_error *error)
{
    if (find_program(command->path, sizeof(command->path), line->argv[0], error) < 0)
        return -1;
    command->child_signal = evsignal_new(base, SIGCHLD, on_child_signal, command);
    command->kill_timer = evtimer_new(base, on_kill_timer, command);
    if (!command->child_signal || !command->kill_timer ||
        event_add(command->child_signal, NULL) < 0)
        return gv_fail_memory(error);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return gv_fail_errno(error, errno, "cannot start %s", command->path);
    command->channel = ends[0];
    GV_SCOPED(gv_close) int its_end = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return gv_fail_errno(error, errno, "cannot start %s", command->path);
    if (pid == 0) {
        close(command->channel);
        become_command(line, command->path, its_end);
    }
    command->pid = pid;
    return 0;
}

struct gv_command *gv_command_new(const struct gv_command_line *line, struct event_base *base,
                                  void (*exited)(void *context), void *context,
                                  struct gv_error *error)
{
    struct gv_command *command = malloc(sizeof(*command));
    if (!command) {
        gv_fail_memory(error);
        return NULL;
    }
    *command = (struct gv_command){
        .channel = -1, .exited = exited, .context = context, .result = GV__COMMAND_RESULT__INIT};
    if (spawn(command, line, base, error) == 0)
        return command;
    gv_command_free(command);
    return NULL;
}

void gv_command_free(struct gv_command *command)
{
    if (!command)
        return;
    if (command->pid) {
        kill(command->pid, SIGKILL);
        waitpid(command->pid, NULL, 0);
    }
    gv_event_free(command->child_signal);
    gv_event_free(command->kill_timer);
    gv_close(&command->channel);
    free(command);
}

pid_t gv_command_pid(const struct gv_command *command)
{
    return command->pid;
}

void gv_command_release(struct gv_command *command)
{
    send(command->channel, "", 1, MSG_NOSIGNAL);
}

void gv_command_terminate(struct gv_command *command)
{
    if (!command->pid)
        return;
    kill(command->pid, SIGTERM);
    event_add(command->kill_timer, &(struct timeval){.tv_sec = 2});
}

const Gv__CommandResult *gv_command_result(const struct gv_command *command)
{
    return command->pid ? NULL : &command->result;
}

int gv_command_check(const struct gv_command *command, struct gv_error *error)
{
    if (!command->exec_error)
        return 0;
    gv_fail_errno(error, command->exec_error, "cannot run %s", command->path);
    return gv_cure(error,
                   "check that it was built for this board, and that its interpreter is there");
}
