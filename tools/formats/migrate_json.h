/* Migrations as JSON. docs/migrate.md lists the keys. */
#pragma once

#include "tools/analysis/migrate.h"
#include "tools/formats/json_writer.h"

json_t *gv_json_migration(const struct gv_migration *migration);
void gv_write_migrate(struct gv_json_writer *out, const struct gv_migrate *migrate);
