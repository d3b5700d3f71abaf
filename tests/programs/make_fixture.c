/* Writes the capture that tests/fixtures/format-1.gav holds, to standard output. */
#include <stdio.h>

#include "tests/support/builder.h"

#define MS 1000000ULL

static void add_sample_with_every_part(struct gv_builder *builder, uint16_t event, uint64_t time,
                                       uint64_t leaf)
{
    uint64_t stack[] = {(uint64_t)-512, leaf, 0x402200, 0x401100}, values[] = {time / 1000, 7};
    uint64_t registers[] = {2, leaf, 0x7ffc0000 - leaf % 3 * 4};
    struct gv_sample_extra extra = {
        {stack, 4}, {values, 2}, {registers, 3}, {(const uint8_t *)"user stack", 10}};
    gv_builder_sample(builder, &(struct gv_sample){GV_MADE_START + time,
                                                   leaf,
                                                   1000 + leaf % 7,
                                                   100,
                                                   101,
                                                   0,
                                                   event,
                                                   2,
                                                   {(const uint8_t *)"plain", 5},
                                                   &extra});
}

int main(void)
{
    GV_SCOPED(gv_builder_clear) struct gv_builder builder;
    gv_builder_init(&builder, 2, 8);
    Gv__EventType *rich =
        GV_MESSAGE_ADD(builder.attrs, events, &gv__event_type__descriptor, &builder.arena);
    if (!rich)
        return 1;
    rich->name = "every-part";
    rich->parts = GV_PARTS_KNOWN;
    rich->stack_pointer = 2;
    uint16_t every_part = (uint16_t)(builder.attrs->n_events - 1);
    gv_builder_open(&builder);

    gv_builder_task(&builder, GV__TASK_RECORD__KIND__FOUND, 0, 100, 100, "player");
    gv_builder_task(&builder, GV__TASK_RECORD__KIND__FOUND, 0, 100, 101, "audio");
    gv_builder_task(&builder, GV__TASK_RECORD__KIND__FOUND, 0, 200, 200, "caf\xc3\xa9 \xff\x1b[2J");
    gv_builder_switch(&builder, 1, 1 * MS, 0, GV_MADE_RUNNING, 200);
    for (uint64_t time = 0; time < 20 * MS; time += 2 * MS) {
        gv_builder_switch(&builder, 0, time + 123, 0, GV_MADE_RUNNING, 101);
        gv_builder_tick(&builder, 0, time + 200000, 100, 101);
        add_sample_with_every_part(&builder, every_part, time + 199999, 0x403000 + time / MS % 3);
        gv_builder_switch(&builder, 0, time + 500123, 101, GV_MADE_SLEEPING, 0);
        if (time == 4 * MS)
            gv_builder_round(&builder, 5 * MS);
        if (time == 8 * MS)
            gv_builder_epoch(&builder, 10 * MS);
    }
    gv_builder_task(&builder, GV__TASK_RECORD__KIND__FORK, 11 * MS, 300, 300, "shell");
    gv_builder_task(&builder, GV__TASK_RECORD__KIND__EXEC, 12 * MS + 5, 300, 300, "ls");
    gv_builder_switch(&builder, 1, 12 * MS, 200, GV_MADE_PREEMPTED, 300);
    gv_builder_task(&builder, GV__TASK_RECORD__KIND__EXIT, 13 * MS, 300, 300, NULL);
    gv_builder_switch(&builder, 1, 14 * MS, 300, GV_MADE_DEAD, 100);
    gv_builder_gap(&builder, 1, GV__GAP__REASON__LOST, 14 * MS, 16 * MS);
    gv_builder_account(&builder, 1, GV_MADE_SWITCH)->lost = 3;
    gv_builder_switch(&builder, 1, 17 * MS, 200, GV_MADE_UNINTERRUPTIBLE, 0);
    gv_builder_gap(&builder, 1, GV__GAP__REASON__OFFLINE, 18 * MS, 0);
    gv_builder_end(&builder, 20 * MS);
    return fwrite(builder.out.data, builder.out.size, 1, stdout) == 1 ? 0 : 1;
}
