/* gavial annotate. docs/profiles.md lists the keys. */
#include <inttypes.h>
#include <sys/stat.h>

#include "common/memory.h"
#include "common/search.h"
#include "tools/analysis/annotation.h"
#include "tools/formats/table.h"
#include "tools/views/profiling.h"
#include "tools/views/source_files.h"

enum {
    LOOP_COLUMNS = 4,
};

struct annotate {
    struct gv_profiling profiling;
    const char *name;
    struct gv_source_files files;
    struct gv_annotation annotation;
};

static const struct gv_option options[] = {
    {"function", 0, "NAME", "the function, by its name or a glob", gv_set_string,
     offsetof(struct annotate, name)},
    {"event", 'e', "EVENT", "the samples of this event, not of the timer", gv_set_string,
     offsetof(struct gv_profiling, options.event)},
    {0},
};

static const struct gv_option command_options[] = {
    {"source-map", 0, "OLD=NEW", "source under the folder OLD is now under NEW; may repeat",
     gv_set_source_mapping, offsetof(struct annotate, files)},
    {0},
};

static int prepare(void *state, struct gv_error *error)
{
    struct annotate *view = state;
    if (view->name)
        return gv_profiling_prepare(&view->profiling, false, error);
    gv_fail_usage(error, "FUNCTION is missing");
    return gv_cure(error, "gavial top lists the functions that have samples");
}

static void warn_of_sources(struct annotate *view)
{
    struct gv_warnings *warnings = &view->profiling.run.warnings;
    const struct gv_annotation *annotation = &view->annotation;
    const struct gv_elf *debug = annotation->function->module->found.debug;
    struct stat built;
    bool dated = debug && stat(debug->path, &built) == 0, told_missing = false;
    const char *last = "";
    if (!annotation->lines.count)
        gv_warn(warnings, "build it with -g, and give --debug-dir the unstripped file",
                "%s has no source lines", annotation->function->name);
    GV_EACH (line, &annotation->lines) {
        if (!strcmp(line->file, last))
            continue;
        const struct gv_source_file *file = gv_source_file(&view->files, last = line->file);
        if (!file->modified && !told_missing)
            gv_warn(warnings, "--source-map OLD=NEW says where it is now", "cannot read %s",
                    file->path);
        told_missing |= !file->modified;
        if (dated && file->modified > built.st_mtime)
            gv_warn(warnings, "", "%s is newer than %s, so its lines may be others", file->path,
                    debug->path);
    }
}

static int finish(void *state, struct gv_error *error)
{
    struct annotate *view = state;
    struct gv_annotation *annotation = &view->annotation;
    gv_profiling_finish(&view->profiling);
    if (gv_annotation_make(annotation, &view->profiling.profile, view->name, error) < 0)
        return -1;
    if (annotation->others)
        gv_warn(&view->profiling.run.warnings, "give a whole name, as gavial top prints it",
                "%s fits %zu functions, of which this has the most samples", view->name,
                annotation->others + 1);
    warn_of_sources(view);
    return 0;
}

/* NULL if it cannot be read. */
static const char *source_text(struct annotate *view, const char *name, uint32_t line)
{
    const struct gv_source_file *file = gv_source_file(&view->files, name);
    return line && line <= file->lines.count ? file->lines.items[line - 1] : NULL;
}

static void write_json(void *state, struct gv_json_writer *out)
{
    struct annotate *view = state;
    const struct gv_annotation *annotation = &view->annotation;
    gv_json_put_members(out, json_pack("{s:o,s:o,s:o,s:o}", "function",
                                       gv_json_text(annotation->function->name), "library",
                                       gv_json_text(annotation->function->module->name), "samples",
                                       gv_json_u64(annotation->samples), "total_samples",
                                       gv_json_u64(view->profiling.profile.total.samples)));
    GV_JSON_LIST (out, "lines")
        GV_EACH (line, &annotation->lines)
            gv_json_put(out, NULL,
                        json_pack("{s:o,s:I,s:o,s:o}", "file", gv_json_text(line->file), "line",
                                  (json_int_t)line->line, "samples", gv_json_u64(line->samples),
                                  "text", gv_json_text(source_text(view, line->file, line->line))));
    GV_JSON_LIST (out, "instructions")
        GV_EACH (one, &annotation->instructions) {
            const struct gv_source_line *source = one->location.sources;
            gv_json_put(
                out, NULL,
                json_pack(
                    "{s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "address", gv_json_hex(one->address), "text",
                    gv_json_text(one->text), "file", gv_json_text(source->file), "line",
                    source->file ? json_integer(source->line) : json_null(), "samples",
                    gv_json_u64(gv_annotation_samples(annotation, one)), "inlined",
                    gv_json_text(one->location.source_count > 1 ? source->function->name : NULL),
                    "target", one->target ? gv_json_hex(one->target) : json_null()));
        }
}

typedef char gutter[LOOP_COLUMNS + 1];

/* A loop is a branch backwards. Its bracket takes the first column that is free, from the right. */
static void draw_loops(const gv_disassembly *instructions, gutter *gutters)
{
    size_t free_from[LOOP_COLUMNS] = {0};
    for (size_t last = 0; last < instructions->count; last++) {
        const struct gv_listed_instruction *branch = &instructions->items[last];
        size_t first = GV_COUNT_UP_TO(instructions, address, branch->target);
        memcpy(gutters[last], "    ", sizeof(gutter));
        if (!first-- || first >= last || branch->calls ||
            instructions->items[first].address != branch->target)
            continue;
        int column = LOOP_COLUMNS - 1;
        while (column >= 0 && free_from[column] > first)
            column--;
        for (size_t i = first; column >= 0 && i <= last; i++)
            gutters[i][column] = "|/\\"[i == first ? 1 : i == last ? 2 : 0];
        if (column >= 0)
            free_from[column] = last + 1;
    }
}

static struct gv_label share_of(uint64_t samples, uint64_t all)
{
    struct gv_label label = {""};
    if (samples)
        snprintf(label.text, sizeof(label.text), "%.1f%%", 100.0 * (double)samples / (double)all);
    return label;
}

static void print_source(struct annotate *view, const struct gv_location *location,
                         const char *above)
{
    const struct gv_source_line *source = location->sources;
    const char *slash = strrchr(source->file, '/');
    bool inlined = location->source_count > 1;
    gutter through = "";
    for (size_t i = 0; i < LOOP_COLUMNS; i++)
        through[i] = above[i] == '|' || above[i] == '/' ? '|' : ' ';
    gv_print_line(
        "%6s %6s %s %s:%u%s%s%s  %s",
        share_of(gv_annotation_line_samples(&view->annotation, source), view->annotation.samples)
            .text,
        "", through, slash ? slash + 1 : source->file, source->line, inlined ? " (inlined " : "",
        inlined ? source->function->name : "", inlined ? ")" : "",
        source_text(view, source->file, source->line) ?: "");
}

static void print(void *state)
{
    struct annotate *view = state;
    const struct gv_annotation *annotation = &view->annotation;
    const gv_disassembly *instructions = &annotation->instructions;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer title = {0};
    GV_AUTO(free) gutter *gutters = gv_zalloc(instructions->count, sizeof(gutter));
    draw_loops(instructions, gutters);
    gv_describe_profile(&view->profiling.profile, &title);
    gv_print_line("%s, in %s, has %s of %s.", annotation->function->name,
                  annotation->function->module->name, gv_format_count(annotation->samples).text,
                  (const char *)title.data);
    puts("A sample usually lands just after the instruction that was slow.\n\n  Line Instr.");
    const struct gv_source_line *shown = NULL;
    for (size_t i = 0; i < instructions->count; i++) {
        const struct gv_listed_instruction *one = &instructions->items[i];
        const struct gv_source_line *source = one->location.sources;
        if (source->file &&
            (!shown || shown->line != source->line || shown->function != source->function))
            print_source(view, &one->location, i ? gutters[i - 1] : "    ");
        shown = source;
        gv_print_line("%6s %6s %s   %6" PRIx64 "  %s", "",
                      share_of(gv_annotation_samples(annotation, one), annotation->samples).text,
                      gutters[i], one->address, one->text);
    }
}

static void clear(void *state)
{
    struct annotate *view = state;
    gv_annotation_clear(&view->annotation);
    gv_source_files_clear(&view->files);
    gv_profiling_clear(&view->profiling);
}

const struct gv_view gv_annotate_view = {
    .name = "annotate",
    .summary = "Show a function's lines and instructions, with their samples",
    .usage = "SOURCE FUNCTION [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial annotate run.gav decode_frame\n"
                "  gavial annotate run.gav 'Decoder::*' --debug-dir build --source-map /src=.\n",
    .operand = "function",
    .names = true,
    .size = sizeof(struct annotate),
    .options = options,
    .command_options = command_options,
    .prepare = prepare,
    .begin = gv_profiling_begin,
    .finish = finish,
    .write_json = write_json,
    .print = print,
    .clear = clear,
};
