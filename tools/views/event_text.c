#include "tools/views/event_text.h"

#include "tools/formats/event_format.h"
#include "tools/formats/table.h"
#include "tools/views/stack_text.h"

struct gv_label gv_cpu_label(uint32_t cpu)
{
    struct gv_label label = {"all"};
    if (cpu != GV_NO_CPU)
        snprintf(label.text, sizeof(label.text), "%03u", cpu);
    return label;
}

void gv_print_event(struct gv_naming *naming, const struct gv_event *event)
{
    bool named = gv_event_type_has_addresses(event->type);
    const struct gv_stack *stack = named ? gv_naming_stack(naming, event) : NULL;
    const struct gv_task *task = gv_event_subject(event);
    char pid[16] = "-", tid[16] = "-";
    if (task)
        snprintf(tid, sizeof(tid), "%s%d", task->outside ? "^" : "", task->tid);
    if (task && (task->process || !task->tid))
        snprintf(pid, sizeof(pid), "%d", task->process ? task->process->pid : 0);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    gv_event_print_fields(event, &text);
    if (stack && !gv_event_type_has_stacks(event->type))
        gv_buffer_printf(&text, " function=%s", stack->frames[0].location->function->name);
    gv_print_line("%s [%s] %16s %7s/%-7s %s: %s", gv_format_timestamp(event->time).text,
                  gv_cpu_label(event->cpu).text, gv_event_comm(event).text, pid, tid,
                  event->type->name, (const char *)text.data);
    if (stack && gv_event_type_has_stacks(event->type))
        gv_print_stack(naming, stack);
}
