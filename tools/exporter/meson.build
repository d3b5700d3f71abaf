tools_sources += files(
  'board_keys.c',
  'boards.c',
  'exporter.c',
  'follower.c',
  'latency.c',
  'meter.c',
  'polled.c',
  'profiler.c',
  'routes.c',
  'series.c',
  'span_times.c',
  'totals.c',
)
