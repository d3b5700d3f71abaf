tools_sources += files(
  'event_format.c',
  'json.c',
  'results_json.c',
  'signals_format.c',
)
