daemon_sources += files(
  'capture.c',
  'counters.c',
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
