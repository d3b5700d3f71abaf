rarely_run_sources += files(
  'folder.c',
  'mirror.c',
  'recorder.c',
  'recovery.c',
  'retention.c',
  'schedule.c',
  'settings.c',
  'shelf.c',
  'taking.c',
)
