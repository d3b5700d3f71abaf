daemon_sources += files(
  'connection.c',
  'lease.c',
  'listener.c',
  'output.c',
  'pulse.c',
  'requests.c',
  'resume.c',
  'serial.c',
  'service.c',
)
