tools_sources += files(
  'fetch.c',
  'functions.c',
  'handshake.c',
  'home.c',
  'input.c',
  'keyring.c',
  'link.c',
  'relay.c',
  'requests.c',
  'serial.c',
  'snapshots.c',
  'transport.c',
)
