daemon_sources += files(
  'door.c',
  'mark_clock.c',
  'mark_ring.c',
  'markers.c',
  'open_spans.c',
  'poller.c',
  'ring_search.c',
  'sensors.c',
  'signals.c',
  'throttles.c',
)
