/* Migrations as JSON. docs/migrate.md lists the keys. */
#pragma once

#include "tools/analysis/migrate.h"
#include "tools/formats/json.h"

json_t *gv_json_migration(const struct gv_migration *migration);
json_t *gv_json_migrate(const struct gv_migrate *migrate);
