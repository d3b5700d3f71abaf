daemon_sources += files(
  'journal.c',
  'kept_names.c',
  'log.c',
  'mappings.c',
  'state.c',
  'window.c',
)
