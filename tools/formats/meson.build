tools_sources += files(
  'event_format.c',
  'json.c',
  'results_json.c',
)
