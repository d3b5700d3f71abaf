daemon_sources += files(
  'door.c',
  'mark_ring.c',
  'markers.c',
  'poller.c',
  'sensors.c',
  'signals.c',
  'throttles.c',
)
