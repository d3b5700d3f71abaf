daemon_sources += files(
  'firing.c',
  'judge.c',
  'long_spans.c',
  'moves.c',
  'threads.c',
)
