/* Firings and snapshots as JSON. gv_firing_describe gives the sentence. */
#pragma once

#include "protocol/control.pb-c.h"
#include "protocol/firing.h"
#include "tools/formats/json.h"
#include "tools/model/firings.h"

/* null for NULL. */
json_t *gv_json_firing(const Gv__Firing *firing);
/* The answer to a request for the list: `recorder`, `folder` and `snapshots`. */
json_t *gv_json_snapshots(const Gv__SnapshotReply *reply);
