tools_sources += files(
  'aim.c',
  'command.c',
  'export.c',
  'exporter.c',
  'key.c',
  'list.c',
  'mark.c',
  'progress.c',
  'record.c',
  'snapshot.c',
  'ui.c',
  'view_command.c',
)
