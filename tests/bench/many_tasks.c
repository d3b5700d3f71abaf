/*
 * Usage: many-tasks TASKS > FILE
 *
 * Makes the capture of a shell that runs one short program after another. Each is forked, calls
 * exec, maps four files, runs on two of the CPUs and exits. No id is used twice.
 */
#include <stdio.h>

#include "common/clock.h"
#include "common/file.h"
#include "protocol/message.h"
#include "tests/support/builder.h"

enum {
    CPUS = 4,
    SHELL = 1000,
    TASKS_IN_ROUND = 100,
    STEP_NS = 100000,
    LIFE_NS = 10 * STEP_NS,
};

#define EPOCH_SIZE (256 * GV_KIB)

static void map_files(struct gv_builder *builder, uint64_t time, int32_t pid, const char *program)
{
    const char *paths[] = {program, "/usr/lib/ld-linux-aarch64.so.1", "[vdso]",
                           "/usr/lib/aarch64-linux-gnu/libc.so.6"};
    for (size_t i = 0; i < GV_LENGTH(paths); i++) {
        Gv__Mapping mapping = GV__MAPPING__INIT;
        mapping.time = GV_MADE_START + time + i;
        mapping.pid = pid;
        mapping.start = ((uint64_t)pid << 24) + (i << 20);
        mapping.length = 64 * GV_KIB;
        mapping.path = gv_binary_of(paths[i]);
        gv_side_band_add_mapping(&builder->side_band, &mapping);
    }
}

static void run_program(struct gv_builder *builder, uint64_t time, int32_t pid)
{
    static const char *const programs[] = {"/bin/cat", "/bin/grep", "/bin/sed"};
    const char *program = programs[(size_t)pid % GV_LENGTH(programs)];
    uint32_t first = (uint32_t)pid % CPUS, second = (first + 1) % CPUS;
    Gv__TaskRecord fork = GV__TASK_RECORD__INIT;
    fork.kind = GV__TASK_RECORD__KIND__FORK;
    fork.time = GV_MADE_START + (time += STEP_NS);
    fork.pid = fork.tid = pid;
    fork.parent_pid = fork.parent_tid = SHELL;
    gv_side_band_add_task(&builder->side_band, &fork);
    gv_builder_switch(builder, first, time += STEP_NS, 0, GV_MADE_RUNNING, pid);
    gv_builder_task(builder, GV__TASK_RECORD__KIND__EXEC, time += STEP_NS, pid, pid,
                    strrchr(program, '/') + 1);
    map_files(builder, time + 1, pid, program);
    gv_builder_switch(builder, first, time += STEP_NS, pid, GV_MADE_SLEEPING, 0);
    gv_builder_switch(builder, second, time += STEP_NS, 0, GV_MADE_RUNNING, pid);
    gv_builder_task(builder, GV__TASK_RECORD__KIND__EXIT, time += STEP_NS, pid, pid, NULL);
    gv_builder_switch(builder, second, time + STEP_NS, pid, GV_MADE_DEAD, 0);
}

int main(int argc, char **argv)
{
    int32_t count = argc == 2 ? (int32_t)strtol(argv[1], NULL, 10) : 0;
    if (count < 1) {
        fputs("Usage: many-tasks TASKS > FILE\n", stderr);
        return 2;
    }
    GV_SCOPED(gv_builder_clear) struct gv_builder builder;
    gv_builder_init(&builder, CPUS, 8);
    gv_builder_open(&builder);
    gv_builder_task(&builder, GV__TASK_RECORD__KIND__FOUND, 0, SHELL, SHELL, "sh");
    uint64_t time = 0;
    size_t epoch_start = 0;
    for (int32_t number = 1; number <= count; number++) {
        run_program(&builder, time, SHELL + number);
        time += LIFE_NS;
        if (number % TASKS_IN_ROUND)
            continue;
        if (builder.out.size - epoch_start < EPOCH_SIZE) {
            gv_builder_round(&builder, time);
        } else {
            gv_builder_epoch(&builder, time);
            epoch_start = builder.out.size;
        }
    }
    gv_builder_end(&builder, time);
    return gv_file_write(STDOUT_FILENO, builder.out.data, builder.out.size) < 0;
}
