#include "tools/views/delay_text.h"

#include <stdio.h>
#include <unistd.h>

#include "common/text.h"
#include "common/units.h"
#include "tools/formats/table.h"
#include "tools/formats/why_text.h"
#include "tools/symbols/blocking.h"

enum {
    WIDEST = 100,
    NARROWEST = 24,
    MARGIN = 35,
    INDENT = 2,
    MOST_INDENTS = 6,
    MOST_CAUSES = 5,
    LEAST_PERCENT = 2,
};

/* Prints `label`, and beside it `text`, broken at spaces. Only a terminal's lines are broken. */
static void print_beside(const char *label, int margin, const char *text)
{
    size_t width = gv_terminal_width(STDOUT_FILENO);
    size_t room =
        width ? (size_t)GV_MAX((int)GV_MIN(width, WIDEST) - margin - 1, NARROWEST) : SIZE_MAX;
    for (; *text; label = "") {
        size_t length = strlen(text);
        const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;
        if (length > room)
            length = space ? (size_t)(space - text) : strcspn(text, " ");
        gv_print_line("%-*s%.*s", margin, label, (int)length, text);
        text += length + strspn(text + length, " ");
    }
}

static void print_note(const char *title, struct gv_buffer *text)
{
    char label[MARGIN + 1];
    snprintf(label, sizeof(label), "%*s", MARGIN - 2, title);
    if (text->size)
        print_beside(label, MARGIN, (const char *)text->data);
    text->size = 0;
}

static void spell_stack(const struct gv_stack *stack, struct gv_buffer *out)
{
    size_t first = gv_blocking_call(stack);
    for (size_t i = first; i < stack->depth; i++)
        gv_buffer_printf(out, "%s%s", i > first ? " < " : "",
                         stack->frames[i].location->function->name);
}

static void print_cause(const struct gv_delay *delay, const struct gv_cause *cause, bool with_stack,
                        struct gv_buffer *text)
{
    char label[64];
    snprintf(label, sizeof(label), "  %10s %3.0f%%  %s", gv_format_time(cause->ns).text,
             100 * (double)cause->ns / (double)gv_delay_length(delay),
             gv_cause_reason(cause) ?: gv_cause_kind_name(cause->kind));
    gv_cause_describe(delay, cause, text);
    int hops = 0;
    GV_EACH_LINE (line, text) {
        print_beside(hops ? "" : label, MARGIN + INDENT * GV_MIN(hops, MOST_INDENTS), line);
        hops++;
    }
    text->size = 0;
    const struct gv_stack *stack = gv_cause_stack(cause);
    if (with_stack && stack && stack->depth > 1)
        spell_stack(stack, text);
    print_note("stack:", text);
    if (cause == delay->causes.items && gv_cause_cure(cause))
        gv_buffer_printf(text, "%s", gv_cause_cure(cause));
    print_note("cure:", text);
}

void gv_print_delay(const struct gv_delay *delay, bool whole)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    gv_buffer_printf(&text, "At %s, ", gv_format_timestamp(delay->from).text);
    gv_delay_describe(delay, &text);
    print_beside("", 0, (const char *)text.data);
    text.size = 0;
    uint64_t length = gv_delay_length(delay), left = length;
    size_t shown = 0;
    for (; shown < delay->causes.count; shown++) {
        const struct gv_cause *cause = &delay->causes.items[shown];
        bool small = shown == MOST_CAUSES || cause->ns < length / 100 * LEAST_PERCENT;
        if (!whole && shown && small)
            break;
        print_cause(delay, cause, whole || (!shown && !cause->stack), &text);
        left -= cause->ns;
    }
    if (shown < delay->causes.count)
        printf("  %10s %3.0f%%  in %zu smaller cause%s\n", gv_format_time(left).text,
               100 * (double)left / (double)length, delay->causes.count - shown,
               delay->causes.count - shown == 1 ? "" : "s");
}

void gv_print_summary(const struct gv_question *question)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    gv_question_summarise(question, &text);
    print_beside("", 0, (const char *)text.data);
}

void gv_print_lacks(unsigned lacks)
{
    if (!lacks)
        return;
    puts("\nThe capture lacks these, which --preset latency records where the board has them:");
    for (; lacks; lacks &= lacks - 1)
        print_beside("  -", 4, gv_lack_text(lacks & -lacks));
}
