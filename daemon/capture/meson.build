daemon_sources += files(
  'capture.c',
  'cpus.c',
  'drain.c',
  'journal.c',
  'ledger.c',
  'log.c',
  'registry.c',
  'state.c',
  'survey.c',
  'watch.c',
)
