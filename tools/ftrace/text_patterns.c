#include "tools/ftrace/text_patterns.h"

#include <fnmatch.h>
#include <stdio.h>
#include <xxhash.h>

#include "protocol/sample.h"

/* A longer line is none of these events. That also bounds the search for where texts end. */
#define LONGEST_TEXT 320

/* The second form of each is trace-cmd's, where its plugins print the event otherwise. */
static const struct gv_text_pattern patterns[] = {
    {" sched_switch ",
     {{"prev_comm", GV_TEXT_COMM},
      {"prev_pid"},
      {"prev_prio"},
      {"prev_state", GV_TEXT_STATE},
      {"next_comm", GV_TEXT_COMM},
      {"next_pid"},
      {"next_prio"}},
     {"prev_comm=%0 prev_pid=%1 prev_prio=%2 prev_state=%3 *next_comm=%4 next_pid=%5 next_prio=%6",
      "%0:%1 [%2] %3 ==> %4:%5 [%6]",
      "prev_comm=%0 prev_pid=%1 prev_prio=%2 prev_state=%3 *next_comm=%4 next_pid=%5 next_prio=%6 "
      "*"},
     "\"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s%s ==> next_comm=%s next_pid=%d "
     "next_prio=%d\", REC->prev_comm, REC->prev_pid, REC->prev_prio, REC->prev_state & STATES ? "
     "__print_flags(REC->prev_state & STATES, \"|\", FLAGS) : \"R\", REC->prev_state > STATES ? "
     "\"+\" : \"\", REC->next_comm, REC->next_pid, REC->next_prio"},
    {" sched_waking sched_wakeup sched_wakeup_new ",
     {{"comm", GV_TEXT_COMM}, {"pid"}, {"prio"}, {"target_cpu"}},
     {"comm=%0 pid=%1 prio=%2 *target_cpu=%3", "%0:%1 [%2]*CPU:%3",
      "comm=%0 pid=%1 prio=%2 *target_cpu=%3 *"},
     "\"comm=%s pid=%d prio=%d target_cpu=%03d\", REC->comm, REC->pid, REC->prio, REC->target_cpu"},
    {" sched_migrate_task ",
     {{"comm", GV_TEXT_COMM}, {"pid"}, {"prio"}, {"orig_cpu"}, {"dest_cpu"}},
     {"comm=%0 pid=%1 prio=%2 *orig_cpu=%3 dest_cpu=%4*"}},
    {" sched_process_fork ",
     {{"parent_comm", GV_TEXT_COMM}, {"parent_pid"}, {"child_comm", GV_TEXT_COMM}, {"child_pid"}},
     {"*comm=%0 *pid=%1 child_comm=%2 child_pid=%3"}},
    {" task_newtask ",
     {{"pid"}, {"comm", GV_TEXT_COMM}, {"clone_flags", GV_TEXT_HEX}, {"oom_score_adj"}},
     {"pid=%0 comm=%1 clone_flags=%2 oom_score_adj=%3"}},
    {" irq_handler_entry ", {{"irq"}, {"name", GV_TEXT_STRING}}, {"irq=%0 name=%1"}},
    {" irq_handler_exit ", {{"irq"}, {"ret", GV_TEXT_HANDLED}}, {"irq=%0 ret=%1"}},
    {" softirq_entry softirq_exit softirq_raise ", {{"vec"}}, {"vec=%0*"}},
    {" hrtimer_start ",
     {{"hrtimer", GV_TEXT_HEX},
      {"function", GV_TEXT_SYMBOL},
      {"expires", GV_TEXT_LONG},
      {"softexpires", GV_TEXT_LONG},
      {"mode", GV_TEXT_TIMER_MODE}},
     {"hrtimer=%0 function=%1 expires=%2 softexpires=%3 mode=%4*",
      "hrtimer=%0 function=%1 expires=%2 softexpires=%3"}},
    {" hrtimer_expire_entry ",
     {{"hrtimer", GV_TEXT_HEX}, {"now", GV_TEXT_LONG}, {"function", GV_TEXT_SYMBOL}},
     {"hrtimer=%0 function=%2 now=%1", "hrtimer=%0 now=%1 function=%2*"}},
    {" hrtimer_init hrtimer_cancel hrtimer_expire_exit ",
     {{"hrtimer", GV_TEXT_HEX}},
     {"hrtimer=%0*"}},
    {" sys_enter ", {{"id", GV_TEXT_LONG}, {"args", GV_TEXT_WORDS}}, {"NR %0 (%1)"}},
    {" sys_exit ", {{"id", GV_TEXT_LONG}, {"ret", GV_TEXT_LONG}}, {"NR %0 = %1", "id=%0 ret=%1"}},
    {" sys_enter_futex sys_enter_futex_time32 ",
     {{"uaddr", GV_TEXT_HEX}, {"op", GV_TEXT_HEX}, {"val", GV_TEXT_HEX}},
     {"*uaddr: %0, op: %1, val: %2,*"}},
    {" sys_exit_futex sys_exit_futex_time32 ", {{"ret", GV_TEXT_LONG}}, {"%0"}},
};

const struct gv_text_pattern *gv_text_pattern_find(const char *name)
{
    char word[128];
    snprintf(word, sizeof(word), " %s ", name);
    for (size_t i = 0; i < GV_LENGTH(patterns); i++)
        if (strstr(patterns[i].names, word))
            return &patterns[i];
    return NULL;
}

const char *gv_text_system(const char *name)
{
    static const char *const systems[][2] = {
        {"sched_*", "sched"},          {"irq_handler_*", "irq"},
        {"softirq_*", "irq"},          {"tasklet_*", "irq"},
        {"hrtimer_*", "timer"},        {"timer_*", "timer"},
        {"cpu_idle*", "power"},        {"cpu_frequency*", "power"},
        {"task_newtask", "task"},      {"task_rename", "task"},
        {"signal_*", "signal"},        {"block_*", "block"},
        {"workqueue_*", "workqueue"},  {"ipi_*", "ipi"},
        {"sys_enter", "raw_syscalls"}, {"sys_exit", "raw_syscalls"},
        {"sys_enter_*", "syscalls"},   {"sys_exit_*", "syscalls"},
        {"function", "ftrace"},        {"kernel_stack", "ftrace"},
        {"user_stack", "ftrace"},
    };
    for (size_t i = 0; i < GV_LENGTH(systems); i++)
        if (fnmatch(systems[i][0], name, 0) == 0)
            return systems[i][1];
    return NULL;
}

static uint64_t timer_mode(struct gv_bytes text)
{
    static const char *const bits[] = {"REL", "PINNED", "SOFT", "HARD"};
    uint64_t mode = 0;
    for (size_t bit = 0; bit < GV_LENGTH(bits); bit++)
        mode |= memmem(text.data, text.size, bits[bit], strlen(bits[bit])) ? 1U << bit : 0;
    return mode;
}

/* Takes a field that ends by itself. */
static bool take_value(enum gv_text_field_kind kind, const char **at, struct gv_text_value *value)
{
    if (kind == GV_TEXT_INT || kind == GV_TEXT_LONG)
        return gv_line_take_number(at, 10, &value->number);
    if (kind == GV_TEXT_HEX)
        return gv_line_take_number(at, 16, &value->number);
    const char *start = *at;
    *value = (struct gv_text_value){.text = {(const uint8_t *)start, strcspn(start, " ")}};
    if (kind == GV_TEXT_SYMBOL)
        value->number = XXH3_64bits(start, strcspn(start, " /+"));
    else if (gv_line_take_number(at, 10, &value->number))
        value->text.size = 0;
    else if (kind != GV_TEXT_STATE)
        value->number = kind == GV_TEXT_HANDLED ? *start == 'h' : timer_mode(value->text);
    *at += value->text.size;
    return *at > start;
}

static bool match(const struct gv_text_pattern *pattern, const char *form, const char *at,
                  struct gv_text_value *values);

/* Tries ever longer texts, up to `most` bytes, until the rest of the form matches what follows. */
static bool match_text(const struct gv_text_pattern *pattern, const char *form, const char *at,
                       size_t most, struct gv_bytes *text, struct gv_text_value *values)
{
    for (size_t size = 0; size <= most; size++) {
        if (at[size] == *form && match(pattern, form, at + size, values)) {
            *text = (struct gv_bytes){(const uint8_t *)at, size};
            return true;
        }
        if (!at[size])
            break;
    }
    return false;
}

static bool match(const struct gv_text_pattern *pattern, const char *form, const char *at,
                  struct gv_text_value *values)
{
    for (; *form; form++) {
        if (*form == '*')
            return match_text(pattern, form + 1, at, LONGEST_TEXT, &(struct gv_bytes){0}, values);
        if (*form != '%') {
            if (*at++ != *form)
                return false;
            continue;
        }
        size_t index = (size_t)(*++form - '0');
        enum gv_text_field_kind kind = pattern->fields[index].kind;
        if (kind == GV_TEXT_COMM || kind == GV_TEXT_STRING || kind == GV_TEXT_WORDS)
            return match_text(pattern, form + 1, at,
                              kind == GV_TEXT_COMM ? GV_COMM_SIZE : LONGEST_TEXT,
                              &values[index].text, values);
        if (!take_value(kind, &at, &values[index]))
            return false;
    }
    return !*at;
}

bool gv_text_pattern_match(const struct gv_text_pattern *pattern, const char *text,
                           struct gv_text_value *values)
{
    if (strnlen(text, LONGEST_TEXT + 1) > LONGEST_TEXT)
        return false;
    for (const char *const *form = pattern->forms; *form; form++) {
        memset(values, 0, GV_LENGTH(pattern->fields) * sizeof(*values));
        if (match(pattern, *form, text, values))
            return true;
    }
    return false;
}
