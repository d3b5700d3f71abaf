/* What the daemon remembers of processes that map or generate code without end. */
#include "tests/support/unit.h"

#include "daemon/log/state.h"
#include "protocol/side_band.h"

enum {
    PAGE = 4096,
    LIBRARIES = 50,
    REMAPS = 100000,
    MOST_PROCESSES = 32,
};

static void map_pages(struct gv_state *state, int32_t pid, uint32_t count, uint32_t stride)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer packed = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer frames = {0};
    struct gv_error error;
    Gv__TaskRecord task = GV__TASK_RECORD__INIT;
    task.kind = GV__TASK_RECORD__KIND__FORK;
    task.time = 1;
    task.pid = task.tid = pid;
    gv_side_band_add_task(&packed, &task);
    for (uint32_t i = 0; i < count; i++) {
        Gv__Mapping mapping = GV__MAPPING__INIT;
        mapping.time = 2 + i;
        mapping.pid = pid;
        mapping.start = PAGE + (uint64_t)i * stride;
        mapping.length = PAGE;
        mapping.offset = i;
        mapping.path = (ProtobufCBinaryData){7, (uint8_t *)"/no/lib"};
        gv_side_band_add_mapping(&packed, &mapping);
        if (packed.size < GV_SIDE_BAND_FULL && i + 1 < count)
            continue;
        assert_int_equal(gv_message_write_packed(&frames, GV_FRAME_SIDE_BAND, 1,
                                                 gv_buffer_bytes(&packed), &error),
                         0);
        packed.size = 0;
    }
    assert_int_equal(gv_state_fold(state, gv_buffer_bytes(&frames), &error), 0);
}

/* What a snapshot would say of one process. */
struct told {
    uint32_t count;
    uint32_t oldest; /* how many of its first LIBRARIES */
    uint64_t newest;
};

/* Fills in `told` by pid, and frees the state. Returns whether it was partial. */
static bool tell(struct gv_state *state, struct told *told)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    struct gv_error error;
    assert_int_equal(gv_state_write(state, &out, &error), 0);
    gv_state_free(state);
    bool partial = false;
    struct gv_bytes frames = gv_buffer_bytes(&out);
    for (struct gv_frame frame; gv_frame_take(&frames, &frame);) {
        const Gv__SideBand *band =
            gv_message_read(&frame, &gv__side_band__descriptor, &arena, &error);
        assert_non_null(band);
        partial |= band->partial;
        for (size_t i = 0; i < band->n_mappings; i++) {
            struct told *process = &told[band->mappings[i]->pid];
            process->count++;
            process->oldest += band->mappings[i]->offset < LIBRARIES;
            process->newest = band->mappings[i]->offset;
        }
    }
    return partial;
}

static void test_mapping_one_address_again_loses_nothing(void **unused)
{
    struct gv_state *state = gv_state_new();
    struct told told[MOST_PROCESSES] = {0};
    map_pages(state, 1, REMAPS, 0);
    assert_false(tell(state, told));
    assert_int_equal(told[1].count, 1);
    assert_int_equal(told[1].newest, REMAPS - 1);
}

/* Enough of them fill the state, though none is past its own limit. */
static void test_only_those_that_map_without_end_lose_mappings(void **unused)
{
    struct gv_state *state = gv_state_new();
    struct told told[MOST_PROCESSES] = {0};
    map_pages(state, 1, LIBRARIES, PAGE);
    map_pages(state, 3, REMAPS, PAGE);
    for (int32_t pid = 4; pid < MOST_PROCESSES; pid++)
        map_pages(state, pid, 3000, PAGE);
    map_pages(state, 2, LIBRARIES, PAGE);
    assert_true(tell(state, told));
    assert_int_equal(told[1].count, LIBRARIES);
    assert_int_equal(told[2].count, LIBRARIES);
    assert_in_range(told[3].count, LIBRARIES, REMAPS / 10);
    assert_int_equal(told[3].oldest, LIBRARIES);
    assert_int_equal(told[3].newest, REMAPS - 1);
}

/* Folds in an epoch with JIT lines that do not compress, and that begin with `number`. */
static void name_code(struct gv_state *state, int32_t pid, uint8_t number, size_t size)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer frames = {0};
    GV_AUTO(free) uint8_t *text = malloc(size);
    struct gv_error error;
    assert_non_null(text);
    for (size_t i = 0; i < size; i++)
        text[i] = i ? (uint8_t)random() : number;
    Gv__JitLines lines = GV__JIT_LINES__INIT, *list = &lines;
    Gv__Names names = GV__NAMES__INIT;
    lines.pid = pid;
    lines.text = (ProtobufCBinaryData){.len = size, .data = text};
    names.n_jit_lines = 1;
    names.jit_lines = &list;
    assert_int_equal(gv_message_write(&frames, GV_FRAME_NAMES, 1, &names.base, &error), 0);
    assert_int_equal(gv_state_fold(state, gv_buffer_bytes(&frames), &error), 0);
}

static void test_only_a_jit_that_names_without_end_loses_names(void **unused)
{
    enum {
        EARLY = 1,
        ENDLESS,
        LATE,
        DEAD,
        CHUNKS = 200,
        CHUNK = 50000
    };
    struct gv_state *state = gv_state_new();
    for (int32_t pid = EARLY; pid <= LATE; pid++)
        map_pages(state, pid, 1, PAGE);
    name_code(state, EARLY, 0, CHUNK);
    name_code(state, DEAD, 0, CHUNK);
    for (int i = 0; i < CHUNKS; i++)
        name_code(state, ENDLESS, (uint8_t)i, CHUNK);
    for (int i = 0; i < 10; i++)
        name_code(state, LATE, (uint8_t)i, CHUNK);

    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    struct gv_error error;
    struct told told[DEAD + 1] = {0};
    assert_int_equal(gv_state_write(state, &out, &error), 0);
    gv_state_free(state);
    assert_in_range(out.size, GV_MIB, 2 * GV_MIB + GV_KIB);
    struct gv_bytes frames = gv_buffer_bytes(&out);
    for (struct gv_frame frame; gv_frame_take(&frames, &frame) && frame.type == GV_FRAME_NAMES;) {
        const Gv__Names *names = gv_message_read(&frame, &gv__names__descriptor, &arena, &error);
        assert_true(names && names->n_jit_lines == 1);
        struct told *process = &told[names->jit_lines[0]->pid];
        uint8_t number = names->jit_lines[0]->text.data[0];
        assert_true(process->count++ ? number > process->newest : number == 0);
        process->newest = number;
    }
    assert_int_equal(told[EARLY].count, 1);
    assert_int_equal(told[LATE].count, 10);
    assert_int_equal(told[DEAD].count, 0);
    assert_int_equal(told[ENDLESS].newest, CHUNKS - 1);
}

static void test_the_state_keeps_cgroups_and_the_arguments_of_the_last_exec(void **unused)
{
    static const struct {
        Gv__TaskRecord__Kind kind;
        int32_t pid, parent;
        const char *cgroup, *arguments;
    } story[] = {
        {GV__TASK_RECORD__KIND__FOUND, 1},
        {GV__TASK_RECORD__KIND__DETAILS, 1, .cgroup = "/a", .arguments = "old"},
        {GV__TASK_RECORD__KIND__FORK, 2, .parent = 1},
        {GV__TASK_RECORD__KIND__DETAILS, 2, .arguments = "child"},
        {GV__TASK_RECORD__KIND__EXEC, 1},
        {GV__TASK_RECORD__KIND__MOVED, 1, .cgroup = "/b"},
        {GV__TASK_RECORD__KIND__MOVED, 3, .cgroup = "/of-nobody"},
    };
    GV_SCOPED(gv_buffer_clear) struct gv_buffer packed = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer frames = {0};
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    struct gv_error error;
    for (size_t i = 0; i < GV_LENGTH(story); i++) {
        Gv__TaskRecord record = GV__TASK_RECORD__INIT;
        record.kind = story[i].kind;
        record.time = i + 1;
        record.pid = story[i].pid;
        record.tid = record.kind < GV__TASK_RECORD__KIND__DETAILS ? record.pid : 0;
        record.parent_pid = record.parent_tid = story[i].parent;
        record.cgroup = gv_binary_of(story[i].cgroup ?: "");
        record.arguments = gv_binary_of(story[i].arguments ?: "");
        gv_side_band_add_task(&packed, &record);
    }
    struct gv_state *state = gv_state_new();
    assert_int_equal(
        gv_message_write_packed(&frames, GV_FRAME_SIDE_BAND, 1, gv_buffer_bytes(&packed), &error),
        0);
    assert_int_equal(gv_state_fold(state, gv_buffer_bytes(&frames), &error), 0);
    frames.size = 0;
    assert_int_equal(gv_state_write(state, &frames, &error), 0);
    gv_state_free(state);

    struct gv_bytes rest = gv_buffer_bytes(&frames);
    struct gv_frame frame;
    assert_true(gv_frame_take(&rest, &frame));
    const Gv__SideBand *band = gv_message_read(&frame, &gv__side_band__descriptor, &arena, &error);
    assert_int_equal(band->n_tasks, 4);
    for (size_t i = 1; i < band->n_tasks; i += 2) {
        const Gv__TaskRecord *details = band->tasks[i];
        assert_int_equal(details->cgroup.len, 2);
        assert_memory_equal(details->cgroup.data, details->pid == 1 ? "/b" : "/a", 2);
        assert_int_equal(details->arguments.len, details->pid == 1 ? 0 : strlen("child"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_mapping_one_address_again_loses_nothing),
        cmocka_unit_test(test_only_those_that_map_without_end_lose_mappings),
        cmocka_unit_test(test_only_a_jit_that_names_without_end_loses_names),
        cmocka_unit_test(test_the_state_keeps_cgroups_and_the_arguments_of_the_last_exec),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
