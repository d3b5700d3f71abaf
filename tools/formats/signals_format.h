/* Polled values and markers, for people and for programs. */
#pragma once

#include "tools/formats/json.h"
#include "tools/model/signals.h"

/* null for what JSON cannot hold, such as the NaN of a failed read. */
json_t *gv_json_real(double value);

/* `name`, `kind` (frequency, temperature, power, memory, pressure or file), `unit`, `source` and
 * `cpus`, for each polled value of a capture. */
json_t *gv_json_sensors(const struct gv_model *model);

/* An event's fields. These are false, and do nothing, if it is neither a value nor a marker. */
bool gv_signal_print(const struct gv_event *event, struct gv_buffer *out);
bool gv_signal_json(const struct gv_event *event, json_t **fields);
