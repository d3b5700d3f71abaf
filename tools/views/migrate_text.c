#include "tools/views/migrate_text.h"

#include "common/clock.h"
#include "common/memory.h"
#include "common/units.h"
#include "tools/formats/table.h"

enum {
    /* A wider matrix fits no terminal, and its largest cells are listed instead. */
    MOST_MATRIX_CPUS = 16,
};

static const char *llc_title(const struct gv_migrate *migrate)
{
    return migrate->caches.basis == GV_BASIS_CLUSTERS ? "Same cluster" : "Same LLC";
}

static struct gv_label stayed(struct gv_stayed part, uint64_t total)
{
    struct gv_label label;
    if (part.known)
        snprintf(label.text, sizeof(label.text), "%s %5.1f%%", gv_format_count(part.same).text,
                 100.0 * (double)part.same / (double)part.known);
    else
        snprintf(label.text, sizeof(label.text), "%s", total ? "unknown" : "-");
    return label;
}

static void print_row(const char *title, const struct gv_migration_counts *counts, bool has_gap)
{
    printf("%12s  %10s  %17s  %17s%s\n", title, gv_format_count(counts->total).text,
           stayed(counts->l2, counts->total).text, stayed(counts->llc, counts->total).text,
           has_gap ? "  (a gap may hide more)" : "");
}

void gv_print_migration_heading(const struct gv_migrate *migrate)
{
    printf("%12s  %10s  %17s  %17s\n", "From", "Migrations", "Same L2", llc_title(migrate));
}

void gv_print_migration_interval(const struct gv_migrate *migrate,
                                 const struct gv_migration_interval *interval)
{
    char from[32];
    snprintf(from, sizeof(from), "+%.*f s", migrate->interval % GV_MILLISECOND ? 6 : 3,
             (double)(interval->from - migrate->model->start_time) / GV_SECOND);
    print_row(from, &interval->counts, interval->has_gap);
}

void gv_print_migration(const struct gv_migration *migration, const struct gv_task *mover)
{
    const char *by = gv_task_comm(mover, migration->time);
    gv_print_line("  %s %s/%d CPU %u -> %u%s%s", gv_format_timestamp(migration->time).text,
                  migration->comm.text, migration->task->tid, migration->from_cpu,
                  migration->to_cpu, *by ? ", while running " : "", by);
}

static void print_basis(const struct gv_migrate *migrate)
{
    const struct gv_migration_counts *counts = &migrate->counts;
    uint64_t unknown = counts->total - counts->llc.known;
    if (migrate->caches.basis == GV_BASIS_CLUSTERS)
        puts("The board lists no shared cache, so its clusters stand for the last-level cache.");
    if (migrate->caches.basis == GV_BASIS_UNKNOWN)
        puts("The board lists no shared cache and no clusters, so what its CPUs share is unknown.");
    else if (unknown)
        printf("The shares leave out %s, between CPUs whose topology is not in the capture.\n",
               gv_format_count(unknown).text);
}

static void print_tasks(const struct gv_migrate *migrate, size_t limit)
{
    const struct gv_table_column columns[] = {
        {"PID"}, {"TID"}, {"Name", true}, {"Migrations"}, {"Same L2"}, {llc_title(migrate)}, {0}};
    gv_print_heading("Tasks");
    GV_TABLE (table, columns)
        for (size_t i = 0; i < GV_MIN(migrate->tasks.count, limit); i++) {
            const struct gv_migration_task *row = &migrate->tasks.items[i];
            if (row->task->process)
                gv_table_cell(&table, "%d", row->task->process->pid);
            else
                gv_table_cell(&table, "-");
            gv_table_cell(&table, "%s%d", row->task->outside ? "^" : "", row->task->tid);
            gv_table_cell(&table, "%s", gv_task_comm(row->task, UINT64_MAX));
            gv_table_count(&table, row->counts.total);
            gv_table_cell(&table, "%s", stayed(row->counts.l2, row->counts.total).text);
            gv_table_cell(&table, "%s", stayed(row->counts.llc, row->counts.total).text);
        }
    gv_print_rest(migrate->tasks.count, limit);
}

static void print_matrix(const struct gv_migrate *migrate, const struct gv_cpuset *cpus)
{
    struct gv_table_column columns[MOST_MATRIX_CPUS + 2] = {{"From \\ to"}};
    char titles[MOST_MATRIX_CPUS][8];
    size_t count = 0;
    GV_EACH_CPU (cpu, cpus) {
        snprintf(titles[count], sizeof(*titles), "%d", cpu);
        columns[count + 1].title = titles[count];
        count++;
    }
    GV_TABLE (table, columns)
        GV_EACH_CPU (from, cpus) {
            gv_table_cell(&table, "%d", from);
            GV_EACH_CPU (to, cpus) {
                uint64_t moved = gv_migrate_between(migrate, (uint32_t)from, (uint32_t)to);
                gv_table_cell(&table, "%s",
                              from == to ? "-"
                              : moved    ? gv_format_count(moved).text
                                         : ".");
            }
        }
}

static int by_count(const void *left, const void *right)
{
    const struct gv_migration_pair *a = left, *b = right;
    return GV_COMPARE(b->count, a->count) ?: GV_COMPARE(a->from_cpu, b->from_cpu)
                                          ?: GV_COMPARE(a->to_cpu, b->to_cpu);
}

static void print_pairs(const struct gv_migrate *migrate, size_t limit)
{
    static const struct gv_table_column columns[] = {{"From"}, {"To"}, {"Migrations"}, {0}};
    size_t count = migrate->pairs.count;
    GV_AUTO(free) struct gv_migration_pair *pairs = gv_zalloc(count, sizeof(*pairs));
    for (size_t i = 0; i < count; i++)
        pairs[i] = *migrate->pairs.items[i];
    qsort(pairs, count, sizeof(*pairs), by_count);
    GV_TABLE (table, columns)
        for (size_t i = 0; i < GV_MIN(count, limit); i++) {
            gv_table_cell(&table, "%u", pairs[i].from_cpu);
            gv_table_cell(&table, "%u", pairs[i].to_cpu);
            gv_table_count(&table, pairs[i].count);
        }
    gv_print_rest(count, limit);
}

void gv_print_migration_totals(const struct gv_migrate *migrate, size_t limit)
{
    print_row("Total", &migrate->counts, false);
    print_basis(migrate);
    if (!migrate->counts.total)
        return;
    print_tasks(migrate, limit);
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset cpus = {0};
    GV_EACH (pair, &migrate->pairs) {
        gv_cpuset_add(&cpus, (*pair)->from_cpu);
        gv_cpuset_add(&cpus, (*pair)->to_cpu);
    }
    gv_print_heading("CPUs");
    if (gv_cpuset_count(&cpus) <= MOST_MATRIX_CPUS)
        print_matrix(migrate, &cpus);
    else
        print_pairs(migrate, limit);
}
