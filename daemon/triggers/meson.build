daemon_sources += files(
  'firing.c',
  'judge.c',
  'moves.c',
  'threads.c',
)
