tools_sources += files(
  'aim.c',
  'command.c',
  'dump.c',
  'info.c',
  'progress.c',
  'reading.c',
  'record.c',
  'report.c',
  'table.c',
)
