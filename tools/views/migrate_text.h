/* What `migrate` prints for people. Intervals and details come as they happen, the rest at the end.
 */
#pragma once

#include "tools/analysis/migrate.h"

void gv_print_migration_heading(const struct gv_migrate *migrate);
void gv_print_migration_interval(const struct gv_migrate *migrate,
                                 const struct gv_migration_interval *interval);
/* `mover` is the task that ran where it was decided, or NULL. */
void gv_print_migration(const struct gv_migration *migration, const struct gv_task *mover);
void gv_print_migration_totals(const struct gv_migrate *migrate, size_t limit);
