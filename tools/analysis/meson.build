tools_sources += files(
  'call_tree.c',
  'hotspots.c',
  'ledger.c',
  'profile.c',
  'profile_hints.c',
  'report.c',
  'slices.c',
  'spans.c',
)
