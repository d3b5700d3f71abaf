tools_sources += files(
  'ledger.c',
  'report.c',
  'slices.c',
  'spans.c',
)
