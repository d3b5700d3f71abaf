daemon_sources += files(
  'connection.c',
  'listener.c',
  'output.c',
  'service.c',
)
