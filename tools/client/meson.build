tools_sources += files(
  'fetch.c',
  'input.c',
  'link.c',
  'relay.c',
  'requests.c',
  'transport.c',
)
