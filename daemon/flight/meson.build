daemon_sources += files(
  'judge.c',
  'mirror.c',
  'moves.c',
  'recorder.c',
  'recovery.c',
  'settings.c',
  'shelf.c',
  'taking.c',
  'threads.c',
  'window.c',
)
